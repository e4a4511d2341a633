"""Standardizing: z = (x − μ)/σ, so that every column is about as large as every other.

Untrained weights and the learning rate suit values of about size 1. Without this, a column of
prices drowns a column of fractions, and a network needs thousands of steps to reach a price at all.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dlfc.runtime.data.dataset import Samples, Split

VALUES_AT_ONCE = 2**20
FEWEST_PIXELS = 64  # a shorter vector is taken for a table's row


@dataclass(frozen=True)
class Scaling:
    mean: tuple[float, ...]  # μ of each value of a sample
    std: tuple[float, ...]  # and its σ

    @staticmethod
    def of_table(split: Split, is_numeric: np.ndarray) -> "Scaling":
        """From these samples alone. One-hot columns stay 0 and 1."""
        (samples,) = split.inputs.values()
        mean, variance, largest = _moments(samples, split.rows)
        if is_numeric.all() and _are_pixels(samples[split.rows[:1]], largest):
            # Pixels share one scale. A corner's own σ is tiny, and would make its noise enormous.
            variance = np.full_like(variance, variance.mean() + mean.var())
            mean = np.full_like(mean, mean.mean())
        return _scaling(np.where(is_numeric, mean, 0), np.where(is_numeric, variance, 1))

    @staticmethod
    def of_targets(targets: np.ndarray, *, centred: bool) -> "Scaling":
        """If they are not centred, they keep their signs."""
        mean, variance, _ = _moments(targets, np.arange(len(targets)))
        return _scaling(mean if centred else np.zeros_like(mean), variance)

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> "Scaling":
        mean, std = (tuple(map(float, stored[key])) for key in ("mean", "std"))
        if len(mean) != len(std) or not np.isfinite([mean, std]).all() or min(std) <= 0:
            raise ValueError
        return Scaling(mean, std)

    @cached_property
    def _arrays(self) -> np.ndarray:
        return np.array([self.mean, self.std], np.float32)

    def apply(self, x: np.ndarray) -> np.ndarray:
        mean, std = self._arrays
        rows = x.reshape(len(x), -1).astype(np.float32, copy=False)
        return np.asarray((rows - mean) / std).reshape(x.shape)


def standardized(split: Split, inputs: Scaling | None, targets: Scaling | None = None) -> Split:
    if inputs:
        split = replace(split, inputs={n: _Scaled(x, inputs) for n, x in split.inputs.items()})
    if targets and split.targets is not None:
        split = replace(split, targets=targets.apply(split.targets))
    return split


@dataclass(frozen=True)
class _Scaled:
    """It scales batch by batch, so a table of bytes need not be held as floats too."""

    samples: Samples
    scaling: Scaling

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return self.scaling.apply(self.samples[rows])


def _moments(samples: Samples, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each value's mean, variance and maximum. They are measured from the first sample, since
    mean(x²) − μ² would cancel badly where μ is large."""
    first = samples[rows[:1]].ravel().astype(float)
    sums, squares, largest = np.zeros((3, len(first)))
    for some in np.array_split(rows, min(len(rows), 1 + len(rows) * len(first) // VALUES_AT_ONCE)):
        offsets = samples[some].reshape(len(some), -1) - first
        sums, squares = sums + offsets.sum(axis=0), squares + np.square(offsets).sum(axis=0)
        largest = np.maximum(largest, offsets.max(axis=0))
    shift = sums / len(rows)
    return first + shift, np.maximum(0, squares / len(rows) - shift**2), first + largest


def _are_pixels(sample: np.ndarray, largest: np.ndarray) -> bool:
    """Many columns of bytes, most of which reach about equally high."""
    reach_high = largest >= largest.max() / 2
    return sample.dtype == np.uint8 and sample.size >= FEWEST_PIXELS and reach_high.mean() > 0.5


def _scaling(mean: np.ndarray, variance: np.ndarray) -> Scaling:
    """A constant column has σ = 0, and is only centred."""
    std = np.sqrt(variance).astype(np.float32)
    std[std < np.finfo(np.float32).tiny] = 1
    return Scaling(*(tuple(float(str(x)) for x in each) for each in (mean.astype(np.float32), std)))
