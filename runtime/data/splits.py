"""Dividing samples into those for training, for validation and for testing.

The test split is chosen by a *split hash*: a random number that depends on one sample alone. If it
were chosen by position, removing one file after training would move every later sample, and `eval`
would score the network on images that it had learned.
"""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from hashlib import blake2b
from pathlib import PurePath

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import counted, listed
from dlfc.runtime.data.dataset import Dataset, Split
from dlfc.runtime.data.formats.photos import Photos
from dlfc.runtime.data.labels import class_name, is_one_hot

TEST_FRACTION = 0.2
PARTS = ("test", "train", "all")
# These do not follow the user's seed, so runs with different seeds still see the same samples.
VALIDATION_SEED, LIMIT_SEED = 1, 2


def with_test_split(data: Dataset) -> Dataset:
    """Hold out a test split, unless the files have their own."""
    if data.test:
        return data
    whole = data.train
    if len(whole) < 2:
        amount = counted(len(whole), "sample")
        raise Error(f"{data.name} has {amount}, too few to train and test on")
    if whole.spans is None:
        train, test = _stratified(whole, _strata(data))
    else:
        train, test = _by_time(whole, whole.spans, TEST_FRACTION)
    if not train:
        raise Error(
            f"every sample of {data.name} shares a day with the latest ones, which are for testing",
            help="give a longer history",
        )
    return replace(data, train=train, test=test, held_out=True)


def with_validation(split: Split, fraction: float) -> tuple[Split, Split | None]:
    """The samples to train on, and those that are set aside to judge the training."""
    if not isinstance(fraction, int | float) or not 0 <= fraction < 1:
        raise Error(f"validation must be a fraction from 0 to below 1, but it is {fraction!r}")
    if not fraction:
        return split, None
    if split.spans is None:
        train, validation = _at_random(split, fraction, VALIDATION_SEED)
    else:
        train, validation = _by_time(split, split.spans, fraction)
    if not train:
        raise Error(
            f"a validation fraction of {fraction:g} leaves no sample to train on",
            help="give more data, or a smaller fraction such as --validation 0",
        )
    return train, validation


def usual_validation(split: Split) -> float:
    """A tenth. Of a very small set, that would be too few samples to say anything."""
    return 0.1 if len(split) >= 50 else 0


def limited(split: Split, most: int | None) -> Split:
    """A random few, since the first few of a sorted file would all be of one class."""
    if most is not None and (not isinstance(most, int) or most < 1):
        raise Error(f"limit must be a positive whole number, but it is {most!r}")
    if most is None or most >= len(split):
        return split
    return _at_random(split, most / len(split), LIMIT_SEED)[1]


def part_named(data: Dataset, part: str) -> Split:
    if part not in PARTS:
        raise Error(f"there is no split {part!r}", help=f"choose {listed(PARTS, 'or')}")
    if part != "all":
        return data.test if part == "test" else data.train
    if len(data.splits) == 1:
        return data.train
    targets = [split.targets for split in data.splits if split.targets is not None]
    inputs = {name: _Joined(name, data.train, data.test) for name in data.train.inputs}
    return Split.of(inputs, np.concatenate(targets) if targets else None)


def _at_random(split: Split, fraction: float, seed: int) -> tuple[Split, Split]:
    """The rest, and a random fraction of at least one sample. Each keeps its order."""
    order = np.random.default_rng(seed).permutation(len(split))
    count = max(1, round(fraction * len(split)))
    return split.part(np.sort(order[count:])), split.part(np.sort(order[:count]))


def _by_time(split: Split, spans: np.ndarray, fraction: float) -> tuple[Split, Split]:
    """The earlier samples of a time series, and the latest fraction.

    Neighbouring windows are nearly the same, and the label of one is in the picture of the next.
    So the earlier part keeps only the samples that end before any of the latest begins.
    """
    first, last = spans.T
    border = np.sort(first)[-max(1, round(fraction * len(split)))]
    return split.part(last < border), split.part(first >= border)


def _stratified(split: Split, strata: np.ndarray) -> tuple[Split, Split]:
    """Sort each class by its samples' hashes, and hold out those that come first in their class.

    Each class then gives the same fraction as nearly as it can, and a class of one gives last.
    """
    shuffled = np.argsort(_split_hashes(split), kind="stable")
    by_class = shuffled[np.argsort(strata[shuffled], kind="stable")]
    sizes = np.bincount(strata)
    starts, own = np.cumsum(sizes) - sizes, strata[by_class]
    place = np.empty(len(split))  # from 0 to 1, within the sample's class
    place[by_class] = (np.arange(len(split)) - starts[own] + 0.5) / sizes[own]
    order = shuffled[np.argsort(place[shuffled], kind="stable")]
    held = np.zeros(len(split), bool)
    held[order[: max(1, round(TEST_FRACTION * len(split)))]] = True
    return split.part(~held), split.part(held)


def _strata(data: Dataset) -> np.ndarray:
    """Each sample's class, or all zeros where the targets are not classes."""
    targets, count = data.train.targets, len(data.train)
    if targets is not None and targets.size == count:
        labels = targets.ravel()
    elif targets is not None and is_one_hot(targets):
        labels = targets.argmax(axis=1)
    else:
        return np.zeros(count, int)
    values, strata = np.unique(labels, return_inverse=True)
    repeated_whole_numbers = 2 * len(values) <= count and (values % 1 == 0).all()
    return strata if data.classes or repeated_whole_numbers else np.zeros(count, int)


def _split_hashes(split: Split) -> np.ndarray:
    """Equal samples get different hashes, or a table of few distinct rows would lose some kinds."""
    seen: Counter[bytes] = Counter()
    hashes = bytearray()
    for identity in _identities(split):
        digest = blake2b(identity, digest_size=8).digest()
        hashes += blake2b(b"%b%d" % (digest, seen[digest]), digest_size=8).digest()
        seen[digest] += 1
    return np.frombuffer(hashes, ">u8")


def _identities(split: Split) -> Iterator[bytes]:
    """A photo's path within the data, or else the sample's values."""
    first = next(iter(split.inputs.values()))
    if isinstance(first, Photos):
        root = len(PurePath(os.path.commonpath(first.paths)).parts)
        names = (class_name("/".join(PurePath(path).parts[root:])) for path in first.paths)
        return (name.encode(errors="replace") for name in names)
    rows = zip(*map(np.asarray, split.inputs.values()), strict=True)
    return (b"".join(np.asarray(part, "<f4").tobytes() for part in row) for row in rows)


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
