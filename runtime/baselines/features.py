"""Samples as points: their own values, or what a layer makes of them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dlfc.compiler.autodiff.objective import first_output
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.ir.program import Layer, Program
from dlfc.compiler.ops import PADDING
from dlfc.runtime.data.dataset import SAMPLES, Dataset, Split
from dlfc.runtime.data.formats.photos import Photos, natural_shape
from dlfc.runtime.data.labels import is_one_hot

BATCH_VALUES = 2**22  # of the samples, or of their features

LONGEST_SIDE = 64
EXAMINED_PHOTOS = 16


@dataclass(frozen=True)
class Features:
    description: str
    of_batch: Callable[[Mapping[str, np.ndarray]], np.ndarray]

    def size(self, split: Split) -> int:
        return self.of_batch(split.part(slice(1)).arrays()).size

    def matrix(self, split: Split) -> np.ndarray:
        """A row for each sample. Only a batch of the samples is ever in memory."""
        own = sum(array.size for array in split.part(slice(1)).arrays().values())
        points = np.empty((len(split), self.size(split)), np.float32)
        for rows in slices(len(split), BATCH_VALUES // max(own, points.shape[1])):
            points[rows] = self.of_batch(split.part(rows).arrays()).reshape(points[rows].shape)
            if not np.isfinite(points[rows]).all():
                raise Error(f"{self.description} overflow: some are NaN or infinite")
        return points


OWN_VALUES = Features("the samples' own values", lambda batch: next(iter(batch.values())))


def slices(count: int, size: int) -> Iterator[slice]:
    return (slice(start, start + max(size, 1)) for start in range(0, count, max(size, 1)))


def usual_layer(program: Program) -> Layer:
    """What the last layer with weights reads: the network's own description of a sample."""
    weighted = [layer for layer in program.layers.values() if layer.weights]
    return weighted[-1].sources[0].computed_by if weighted else first_output(program)


def mean_of_steps(values: np.ndarray, tokens: Mapping[int, np.ndarray]) -> np.ndarray:
    """Texts of different lengths become points of one size. `tokens` has the padded ids that
    each axis of steps comes from, and the values are 0 past the end of each sample."""
    if not tokens:
        return values
    sums = values.sum(axis=tuple(axis + 1 for axis in tokens)).reshape(len(values), -1)
    steps = np.prod([np.count_nonzero(ids != PADDING, axis=1) for ids in tokens.values()], axis=0)
    return np.asarray(sums / steps[:, np.newaxis])


def with_small_photos(data: Dataset) -> Dataset:
    """All in the proportions of the first, and in colour if any of a few from across them is."""
    photos = data.train.inputs.get(SAMPLES)
    if not isinstance(photos, Photos):
        return data
    some = photos.paths[:: -(-len(photos) // EXAMINED_PHOTOS)]
    channels = max(natural_shape(Path(path))[0] for path in some)
    scale = min(1, LONGEST_SIDE / max(photos.shape[1:]))
    shape = (channels, *(max(1, round(scale * side)) for side in photos.shape[1:]))

    def resized(split: Split) -> Split:
        originals = split.inputs[SAMPLES]
        assert isinstance(originals, Photos)
        return replace(split, inputs={SAMPLES: Photos(originals.paths, shape)})

    return data.changed(resized)


def with_class_numbers(data: Dataset) -> Dataset:
    """Whole numbers and one-hot rows become classes from 0. Other targets are dropped."""
    targets = [split.targets for split in data.splits if split.targets is not None]
    if not targets or data.classes:
        return data
    every = _labels(np.concatenate([each.reshape(len(each), -1) for each in targets]))
    if every is None:
        return data.changed(lambda split: replace(split, targets=None))
    values, numbers = np.unique(every, return_inverse=True)
    parts = iter(np.split(numbers, [len(data.train)]))
    named = replace(data, classes=tuple(str(int(value)) for value in values))
    return named.changed(lambda split: replace(split, targets=next(parts)))


def _labels(rows: np.ndarray) -> np.ndarray | None:
    if rows.shape[1] > 1:
        return rows.argmax(axis=1) if is_one_hot(rows) else None
    return rows[:, 0] if (rows.astype(float) % 1 == 0).all() else None


def as_images(samples: np.ndarray) -> np.ndarray | None:
    """N×C×H×W with one channel or three, if they can be shown so."""
    if samples.ndim == 3:
        return samples[:, np.newaxis]
    if samples.ndim == 4 and samples.shape[1] not in (1, 3) and samples.shape[3] <= 4:
        samples = np.moveaxis(samples, 3, 1)
    return samples[:, : 3 if samples.shape[1] >= 3 else 1] if samples.ndim == 4 else None


def sample_names(data: Dataset) -> list[str]:
    """A photo's path; or else the number from 0, after `train` or `test` if there are both."""
    names: list[str] = []
    for part, split in zip(("train", "test"), data.splits, strict=False):
        samples, prefix = split.inputs.get(SAMPLES), f"{part} " if data.splits[1:] else ""
        rows = range(split.rows.max() + 1)  # with those of a table that have no target
        names += samples.paths if isinstance(samples, Photos) else (f"{prefix}{r}" for r in rows)
    return names
