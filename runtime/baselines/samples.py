"""Data as the baselines need it: photos of a modest size, and targets that are classes."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from dlfc.runtime.data.dataset import Split
from dlfc.runtime.data.labels import is_one_hot
from dlfc.runtime.data.photos import Photos
from dlfc.runtime.data.source import SAMPLES, Source
from dlfc.runtime.inputs.photo_pixels import natural_shape

LONGEST_SIDE = 64
EXAMINED_PHOTOS = 16


def with_small_photos(source: Source) -> Source:
    """All in the proportions of the first, and in colour if any of a few from across them is."""
    photos = source.train.inputs.get(SAMPLES)
    if not isinstance(photos, Photos):
        return source
    some = photos.paths[:: -(-len(photos) // EXAMINED_PHOTOS)]
    channels = max(natural_shape(Path(path))[0] for path in some)
    scale = min(1, LONGEST_SIDE / max(photos.shape[1:]))
    shape = (channels, *(max(1, round(scale * side)) for side in photos.shape[1:]))

    def resized(split: Split) -> Split:
        originals = split.inputs[SAMPLES]
        assert isinstance(originals, Photos)
        return replace(split, inputs={SAMPLES: Photos(originals.paths, shape)})

    return source.changed(resized)


def with_class_numbers(source: Source) -> Source:
    """Whole numbers and one-hot rows become classes from 0. Other targets are dropped."""
    targets = [split.targets for split in source.splits if split.targets is not None]
    if not targets or source.classes:
        return source
    every = _labels(np.concatenate([each.reshape(len(each), -1) for each in targets]))
    if every is None:
        return source.changed(lambda split: replace(split, targets=None))
    values, numbers = np.unique(every, return_inverse=True)
    parts = iter(np.split(numbers, [len(source.train)]))
    named = replace(source, classes=tuple(str(int(value)) for value in values))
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


def sample_names(source: Source) -> list[str]:
    """A photo's path; or else the number from 0, after `train` or `test` if there are both."""
    names: list[str] = []
    for part, split in zip(("train", "test"), source.splits, strict=False):
        samples, prefix = split.inputs.get(SAMPLES), f"{part} " * (len(source.splits) > 1)
        names += (
            samples.paths
            if isinstance(samples, Photos)
            else (f"{prefix}{row}" for row in split.rows)
        )
    return names
