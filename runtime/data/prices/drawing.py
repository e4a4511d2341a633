"""One window of prices as a picture. Day d has the columns 3d, 3d + 1 and 3d + 2."""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image, ImageDraw

from dlfc.runtime.data.prices.prices import Prices

INK = 255
ROWS = {5: (25, 6), 20: (51, 12), 60: (76, 19)}  # of prices and of volume, by the number of days


def moving_average(close: np.ndarray, days: int) -> np.ndarray:
    """The mean of the known closes among each day and those just before it."""
    windows = sliding_window_view(np.concatenate([np.full(days - 1, np.nan), close]), days)
    with np.errstate(invalid="ignore"):  # 0 / 0, where none is known
        return np.asarray(np.nansum(windows, axis=1) / np.sum(~np.isnan(windows), axis=1))


def chart(window: Prices, average: np.ndarray) -> np.ndarray:
    price_rows, volume_rows = ROWS[len(window)]
    image = Image.new("L", (3 * len(window), price_rows + 1 + volume_rows))
    pen = ImageDraw.Draw(image)

    def line(*ends: float) -> None:
        """A missing price leaves its mark out."""
        if not np.isnan(sum(ends)):
            pen.line(list(map(int, ends)), INK)

    values = np.stack([window.open, window.high, window.low, window.close, average])
    opens, highs, lows, closes, averages = _rows(values, price_rows).tolist()
    bars = _rounded(volume_rows * window.volume / (np.nanmax([0, *window.volume]) or 1))
    centres = range(1, image.width, 3)
    for day, x in enumerate(centres):
        line(x - 1, opens[day], x - 1, opens[day])
        line(x, highs[day], x, lows[day])
        line(x + 1, closes[day], x + 1, closes[day])
        if bars[day] > 0:
            line(x, image.height - bars[day], x, image.height - 1)
    for start, end in pairwise(zip(centres, averages, strict=True)):
        line(*start, *end)
    return np.asarray(image)


def _rows(values: np.ndarray, rows: int) -> np.ndarray:
    """row = (highest − price) / (highest − lowest) × (rows − 1). A flat window is in the middle."""
    lowest, highest = np.nanmin(values), np.nanmax(values)
    if np.isclose(lowest, highest, rtol=1e-12, atol=0):  # an average of equal numbers is rounded
        return np.where(np.isnan(values), np.nan, rows // 2)
    return _rounded((highest - values) / (highest - lowest) * (rows - 1))


def _rounded(values: np.ndarray) -> np.ndarray:
    """Halves go up, even those that rounding has left a hair short."""
    return np.asarray(np.floor(values + 0.5 + 1e-9))
