"""What a reader gives: samples in the shape that their files have, and perhaps no test split."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from dlfc.runtime.data.dataset import Samples, Split

SAMPLES = "x"  # the key of a source's samples, unless it has an array for each of several inputs


@dataclass(frozen=True)
class Source:
    train: Split
    test: Split | None = None
    classes: tuple[str, ...] | None = None
    columns: tuple[str, ...] | None = None
    advice: str | None = None  # what to try if its rows are too long for the network
    as_read: Split | None = None  # `train` before any change, so that no network sways its split

    @property
    def splits(self) -> list[Split]:
        """XOR is tested on its own four samples, so it has only one."""
        if self.test is None or self.test is self.train:
            return [self.train]
        return [self.train, self.test]

    def changed(self, change: Callable[[Split], Split]) -> "Source":
        changed = list(map(change, self.splits))
        test = None if self.test is None else changed[-1]
        return replace(self, train=changed[0], test=test, as_read=self.as_read or self.train)


def split_of(samples: Samples, targets: np.ndarray | None) -> Split:
    return Split.of({SAMPLES: samples}, targets)


def from_halves(train: Split | None, test: Split | None, classes: tuple[str, ...] | None) -> Source:
    """A test half on its own is all the data that there is."""
    if train is None:
        assert test is not None
        return Source(test, None, classes)
    return Source(train, test, classes)
