"""A price history as labelled pictures, as Jiang, Kelly and Xiu draw them."""

from dataclasses import dataclass
from io import BytesIO

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import counted
from dlfc.runtime.data.arrays import CLASSES, SPANS, TARGETS
from dlfc.runtime.data.notes import Tell
from dlfc.runtime.data.prices.drawing import chart, moving_average
from dlfc.runtime.data.prices.prices import Prices
from dlfc.runtime.data.source import SAMPLES

LABELS = ("down", "up")
LONGEST_BREAK = np.timedelta64(14, "D")  # longer than any holiday


@dataclass(frozen=True)
class Charts:
    images: np.ndarray  # N×1×H×W
    rises: np.ndarray
    days: np.ndarray  # the last that each shows
    spans: np.ndarray  # the first day that its average reads, and the day that decides its label

    def as_npz(self) -> bytes:
        arrays = {SAMPLES: self.images, TARGETS: self.rises, SPANS: self.spans}
        content = BytesIO()
        np.savez_compressed(content, allow_pickle=False, **arrays, **{CLASSES: np.array(LABELS)})
        return content.getvalue()


def charts_of(prices: Prices, days: int, horizon: int, tell: Tell) -> Charts:
    """One for each day with enough history behind it, and a close `horizon` days ahead."""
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
    return Charts(
        np.stack([chart(prices[window], average[window]) for window in windows])[:, np.newaxis],
        (prices.close[ends + horizon] > prices.close[ends]).astype(np.int64),
        prices.dates[ends],
        prices.dates[np.stack([ends - history, ends + horizon], axis=1)],
    )
