"""Holding out a test split where a source has none."""

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import counted
from dlfc.runtime.data.dataset import Dataset
from dlfc.runtime.data.labels import is_one_hot
from dlfc.runtime.data.lots import lots_of
from dlfc.runtime.data.source import Source

TEST_SHARE = 0.2


def as_dataset(name: str, source: Source) -> Dataset:
    if source.test is not None:
        return Dataset(name, source.train, source.test, source.classes, columns=source.columns)
    whole = source.train
    if len(whole) < 2:
        raise Error(f"{name} has {counted(len(whole), 'sample')}, too few to train and test on")
    if whole.spans is None:
        held = _held_out(_strata(source), lots_of(source.as_read or whole))
        train, test = whole.part(~held), whole.part(held)
    else:
        train, test = whole.divided(TEST_SHARE, seed=0)
    if not len(train):
        raise Error(
            f"every sample of {name} shares a day with the latest ones, which are for testing",
            help="give a longer history",
        )
    return Dataset(name, train, test, source.classes, held_out=True, columns=source.columns)


def _strata(source: Source) -> np.ndarray:
    """Each sample's class, or all zeros where the targets are not classes."""
    targets, count = source.train.targets, len(source.train)
    if targets is not None and targets.size == count:
        labels = targets.ravel()
    elif targets is not None and is_one_hot(targets):
        labels = targets.argmax(axis=1)
    else:
        return np.zeros(count, int)
    values, strata = np.unique(labels, return_inverse=True)
    repeated_whole_numbers = 2 * len(values) <= count and (values % 1 == 0).all()
    return strata if source.classes or repeated_whole_numbers else np.zeros(count, int)


def _held_out(strata: np.ndarray, lots: np.ndarray) -> np.ndarray:
    """Queue each class by its samples' lots, and take those nearest the front of their own.

    Each class then gives its share as nearly as it can, and a class of one is the last to give.
    """
    shuffled = np.argsort(lots, kind="stable")
    queued = shuffled[np.argsort(strata[shuffled], kind="stable")]
    sizes = np.bincount(strata)
    starts = np.cumsum(sizes) - sizes
    place = np.empty(len(strata))
    place[queued] = (np.arange(len(strata)) - starts[strata[queued]] + 0.5) / sizes[strata[queued]]
    order = shuffled[np.argsort(place[shuffled], kind="stable")]
    held = np.zeros(len(strata), bool)
    held[order[: max(1, round(TEST_SHARE * len(strata)))]] = True
    return held
