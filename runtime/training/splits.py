"""Making splits: from a caller's arrays, and from parts of other splits."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import counted
from dlfc.compiler.ir.program import Program
from dlfc.runtime.data.dataset import Split
from dlfc.runtime.data.feeds import Feed, checked_feeds, real_numbers

# Not the user's seed: runs that differ in that still see the same samples, and are judged alike.
VALIDATION_SEED, LIMIT_SEED = 1, 2


def checked_split(program: Program, x: Feed, labels: ArrayLike | None) -> Split:
    targets = None if labels is None else np.atleast_1d(real_numbers(labels, "`labels`"))
    split = Split.of(checked_feeds(program, x), targets)
    if not len(split):
        raise Error("there are no samples")
    if targets is not None and len(targets) != len(split):
        raise Error(
            f"there are {counted(len(split), 'sample')} but {counted(len(targets), 'label')}"
        )
    if targets is not None and not targets.size:
        raise Error("`labels` holds no values")
    if targets is not None and not np.isfinite(targets).all():
        raise Error("`labels` holds NaN or infinite values")
    return split


def limited(split: Split, most: int | None) -> Split:
    """A random few, since the first few of a sorted file would all be of one class."""
    if most is None or most >= len(split):
        return split
    return split.drawn(most / len(split), LIMIT_SEED)[1]


def joined(first: Split, second: Split) -> Split:
    if first is second:
        return first
    targets = [split.targets for split in (first, second) if split.targets is not None]
    inputs = {name: _Joined(name, first, second) for name in first.inputs}
    return Split.of(inputs, np.concatenate(targets) if targets else None)


@dataclass(frozen=True)
class _Joined:
    """One input's samples from two splits, the first's before the second's."""

    name: str
    first: Split
    second: Split

    def __len__(self) -> int:
        return len(self.first) + len(self.second)

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        early = rows < len(self.first)
        parts = self.first.part(rows[early]), self.second.part(rows[~early] - len(self.first))
        grouped = np.concatenate([part.inputs[self.name][part.rows] for part in parts if len(part)])
        return grouped[np.argsort(np.argsort(~early, kind="stable"))]


def usual_validation(split: Split) -> float:
    """A tenth, unless that is too few to judge by and too many to spare."""
    return 0.1 if len(split) >= 50 else 0


def with_validation(split: Split, share: float) -> tuple[Split, Split | None]:
    """The samples to train on, and those that are set aside to judge the training."""
    if not isinstance(share, int | float) or not 0 <= share < 1:
        raise Error(f"validation must be a share from 0 to below 1, but it is {share!r}")
    if not share:
        return split, None
    train, validation = split.divided(share, VALIDATION_SEED)
    if not len(train):
        raise Error(
            f"a validation share of {share:g} leaves no sample to train on",
            help="give more data, or a smaller share such as --validation 0",
        )
    return train, validation
