"""Prices as labelled pictures. Day d of a picture has the columns 3d, 3d + 1 and 3d + 2."""

from dataclasses import dataclass
from io import BytesIO
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image, ImageDraw

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import counted, listed
from dlfc.runtime.data.dataset import SAMPLES
from dlfc.runtime.data.formats.arrays import CLASSES, SPANS, TARGETS
from dlfc.runtime.data.notes import Tell
from dlfc.runtime.data.prices.reading import Prices

INK = 255
ROWS = {5: (25, 6), 20: (51, 12), 60: (76, 19)}  # of prices and of volume, by the number of days
LABELS = ("down", "up")
LONGEST_BREAK = np.timedelta64(14, "D")  # longer than any holiday


@dataclass(frozen=True)
class LabelledCharts:
    images: np.ndarray  # N×1×H×W
    rises: np.ndarray
    days: np.ndarray  # the last that each shows
    spans: np.ndarray  # the first day that its average reads, and the day that decides its label

    def as_npz(self) -> bytes:
        arrays = {SAMPLES: self.images, TARGETS: self.rises, SPANS: self.spans}
        content = BytesIO()
        np.savez_compressed(content, allow_pickle=False, **arrays, **{CLASSES: np.array(LABELS)})
        return content.getvalue()


def charts_of(prices: Prices, days: int, horizon: int, tell: Tell) -> LabelledCharts:
    """One for each day with enough history behind it, and a close `horizon` days ahead."""
    if days not in ROWS:
        raise Error(f"days must be {listed(map(str, ROWS), 'or')}, but it is {days!r}")
    if not isinstance(horizon, int) or horizon < 1:
        raise Error(f"horizon must be a positive whole number, but it is {horizon!r}")
    history = 2 * (days - 1)  # the chart's first day has an average of `days` days too
    ends = np.arange(history, max(len(prices) - horizon, 0))
    breaks = np.cumsum(np.diff(prices.dates, prepend=prices.dates[0]) > LONGEST_BREAK)
    usable = {
        f"span a break of over {LONGEST_BREAK}": breaks[ends - history] == breaks[ends + horizon],
        "lack a close for the label": ~np.isnan(prices.close[ends] + prices.close[ends + horizon]),
    }
    for reason, kept in usable.items():
        if not kept.all():
            tell(f"left out {counted(int((~kept).sum()), 'chart')} that would {reason}")
    ends = ends[np.all(list(usable.values()), axis=0)]
    if not len(ends):
        raise Error(
            f"the {counted(len(prices), 'day')} of prices make no {days}-day chart",
            notes=[
                f"one with its average and its label takes {history + 1 + horizon} days in a row"
            ],
        )
    average = moving_average(prices.close, days)
    windows = (slice(end - days + 1, end + 1) for end in ends)
    return LabelledCharts(
        np.stack([chart(prices[window], average[window]) for window in windows])[:, np.newaxis],
        (prices.close[ends + horizon] > prices.close[ends]).astype(np.int64),
        prices.dates[ends],
        prices.dates[np.stack([ends - history, ends + horizon], axis=1)],
    )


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
