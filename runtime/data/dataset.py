"""What every source of training data becomes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np


class Samples(Protocol):
    """An array, or something that reads its samples only when it is asked for them."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: np.ndarray, /) -> np.ndarray: ...


@dataclass(frozen=True)
class Split:
    """Some samples with their targets. Taking a part of it copies no sample."""

    inputs: Mapping[str, Samples]  # by the name of the network's input, in that input's shape
    targets: np.ndarray | None  # class numbers or values, one entry for each of `rows`
    rows: np.ndarray  # which of the inputs' samples belong to it
    spans: np.ndarray | None = None  # in a time series, the first and last day that each reads

    @staticmethod
    def of(inputs: Mapping[str, Samples], targets: np.ndarray | None) -> "Split":
        return Split(inputs, targets, np.arange(len(next(iter(inputs.values())))))

    def __len__(self) -> int:
        return len(self.rows)

    def part(self, chosen: np.ndarray | slice) -> "Split":
        targets = None if self.targets is None else self.targets[chosen]
        spans = None if self.spans is None else self.spans[chosen]
        return Split(self.inputs, targets, self.rows[chosen], spans)

    def arrays(self) -> dict[str, np.ndarray]:
        """Its samples in memory, so call it on a part the size of a batch."""
        return {name: samples[self.rows] for name, samples in self.inputs.items()}

    def divided(self, share: float, seed: int) -> tuple["Split", "Split"]:
        """The rest, and a share to judge by: at random, or the latest of a time series.

        Neighbouring windows are nearly the same, and one's label is in the next one's picture. So
        the rest keeps only samples that end before any of the share begins.
        """
        if self.spans is None:
            return self.drawn(share, seed)
        first, last = self.spans.T
        border = np.sort(first)[-max(1, round(share * len(self)))]
        return self.part(last < border), self.part(first >= border)

    def drawn(self, share: float, seed: int) -> tuple["Split", "Split"]:
        """The rest, and a random share of at least one sample. Each keeps its order."""
        order = np.random.default_rng(seed).permutation(len(self))
        count = max(1, round(share * len(self)))
        return self.part(np.sort(order[count:])), self.part(np.sort(order[:count]))


@dataclass(frozen=True)
class Dataset:
    name: str  # as the user wrote it
    train: Split
    test: Split
    classes: tuple[str, ...] | None = None  # the name of each class number, where they have names
    held_out: bool = False  # the source had no test split, so a fixed part of it stands as one
    columns: tuple[str, ...] | None = None  # the names of a vector's values, where they have names
