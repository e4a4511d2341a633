"""The arrays that a caller of the Python API passes, as training data."""

import numpy as np
from numpy.typing import ArrayLike

from dlfc.compiler.diagnostics import Error
from dlfc.compiler.notation import counted
from dlfc.compiler.program import Program
from dlfc.runtime.data.dataset import Split
from dlfc.runtime.feeds import Feed, checked_feeds, real_numbers

VALIDATION_SEED = 1  # not the user's seed: runs that differ in that are still judged alike


def split_of(program: Program, x: Feed, labels: ArrayLike | None) -> Split:
    targets = None if labels is None else np.atleast_1d(real_numbers(labels, "`labels`"))
    split = Split.of(checked_feeds(program, x), targets)
    if not len(split):
        raise Error("there are no samples")
    if targets is not None and len(targets) != len(split):
        raise Error(
            f"there are {counted(len(split), 'sample')} but {counted(len(targets), 'label')}"
        )
    if targets is not None and not np.isfinite(targets).all():
        raise Error("`labels` holds NaN or infinite values")
    return split


def with_validation(split: Split, share: float) -> tuple[Split, Split | None]:
    """The samples to train on, and those that are set aside to judge the training."""
    if not isinstance(share, int | float) or not 0 <= share < 1:
        raise Error(f"validation must be a share from 0 to below 1, but it is {share!r}")
    if not share:
        return split, None
    train, validation = split.divided(share, VALIDATION_SEED)
    if not len(train):
        raise Error(f"a validation share of {share:g} leaves no sample to train on")
    return train, validation
