"""The windows of a time series and their targets, cut only when a batch asks for them.

Neighbouring windows share nearly all their rows. Copied out, a million windows of 96 rows would
take 96 times the memory of their table.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from dlfc.runtime.data.dataset import Split
from dlfc.runtime.data.forecast import Forecast


@dataclass(frozen=True, eq=False)
class Windows:
    """The samples of a series, each of them length × features."""

    features: np.ndarray  # rows × features, in time order
    targets: np.ndarray  # rows × target columns, with NaN for a gap
    ends: np.ndarray  # the last row of each window
    forecast: Forecast
    output_shape: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, chosen: np.ndarray) -> np.ndarray:
        return self.ending_at(self.ends[chosen])

    def ending_at(self, ends: np.ndarray) -> np.ndarray:
        offsets = np.arange(1 - self.forecast.length, 1)
        return np.asarray(self.features.take(ends[:, np.newaxis] + offsets, axis=0))

    def split(self, name: str) -> Split:
        """Every window, as the samples of the input `name`."""
        targets = Futures(self, self.ends).as_targets()
        return Split(
            {name: self}, targets, np.arange(len(self)), spans_of(self.ends, self.forecast)
        )


def spans_of(ends: np.ndarray, forecast: Forecast) -> np.ndarray:
    """The rows after each window, up to its horizon. Parts that are split by these spans never
    read or forecast a row that a later part forecasts. A later part may read any earlier row, as
    it could in real use."""
    return np.column_stack([ends + 1, ends + forecast.horizon])


@dataclass(frozen=True, eq=False)
class Futures:
    """What follows some windows. It stands in for a split's array of targets: taking a part of it
    copies nothing, and `np.asarray` gives the values, in the shape of the network's output."""

    windows: Windows
    ends: np.ndarray
    scale: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None  # of (values, last rows)

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Futures":
        return replace(self, ends=self.ends[chosen])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        values = self.values()
        if self.scale:
            values = self.scale(values, self.windows.features[self.ends])
        return np.asarray(values.reshape(len(self), *self.windows.output_shape), dtype)

    def values(self) -> np.ndarray:
        """N × steps × target columns, in the table's own units."""
        rows = self.ends[:, np.newaxis] + np.array(self.windows.forecast.ahead)
        return np.asarray(self.windows.targets.take(rows, axis=0))

    def as_targets(self) -> np.ndarray:
        return cast(np.ndarray, self)


def futures_of(split: Split) -> Futures | None:
    """Its targets, if it is a part of a series."""
    targets: object = split.targets
    return targets if isinstance(targets, Futures) else None
