"""The files that `dlfc run` is given, as batches in which each sample has a name."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import file_errors
from dlfc.compiler.base.notation import counted, listed
from dlfc.compiler.ir.program import Layer
from dlfc.runtime.data.dataset import SAMPLES, Dataset, ReadOptions, split_of
from dlfc.runtime.data.formats import read_path
from dlfc.runtime.data.formats.photos import Photos
from dlfc.runtime.data.preparation import layers_by_key, prepared_inputs

PHOTOS_AT_ONCE = 64  # so that a large folder fits in memory


@dataclass(frozen=True)
class Batch:
    names: list[str]  # one for each sample
    arrays: dict[str, np.ndarray]  # by input


def batches_of(paths: Sequence[Path], options: ReadOptions, pixels: str | None) -> Iterator[Batch]:
    assert options.program
    program, archives = options.program, [path.suffix.lower() == ".npz" for path in paths]
    for path in paths:  # a missing file is reported before any work is done
        with file_errors("read", path):
            path.stat()
    if len(program.inputs) == 1 or all(archives):
        for data in _read(paths, options):
            yield from _batches(data, layers_by_key(data, program), options, pixels)
    elif len(paths) == len(program.inputs) and not any(archives):
        yield _side_by_side(dict(zip(program.inputs.values(), paths, strict=True)), options, pixels)
    else:
        raise Error(
            f"{program.name} has the inputs {listed(program.inputs)}, "
            f"but was given {counted(len(paths), 'file')}",
            help="give one file for each, in that order, or an .npz file with them all",
        )


def _read(paths: Sequence[Path], options: ReadOptions) -> Iterator[Dataset]:
    """Photos that follow each other are joined, so that they run in batches and not one by one."""
    files = (replace(read_path(path, options), name=str(path)) for path in paths)
    for are_photos, group in groupby(files, key=lambda data: bool(_photo_paths(data))):
        if are_photos:
            found = list(group)
            photos = Photos([path for data in found for path in _photo_paths(data)])
            yield Dataset.of(split_of(photos), name=found[0].name)
        else:
            yield from group


def _photo_paths(data: Dataset) -> Sequence[str]:
    samples = data.train.inputs.get(SAMPLES)
    return samples.paths if isinstance(samples, Photos) else ()


def _batches(
    data: Dataset, layers: Mapping[str, Layer], options: ReadOptions, pixels: str | None
) -> Iterator[Batch]:
    done = 0
    for split in data.splits:
        inputs = prepared_inputs(data, split, layers, options, pixels)
        name, first = next(iter(inputs.items()))
        if isinstance(first, Photos):
            for start in range(0, len(first), PHOTOS_AT_ONCE):
                rows = np.arange(start, min(start + PHOTOS_AT_ONCE, len(first)))
                paths = list(first.paths[start : start + PHOTOS_AT_ONCE])
                yield Batch(paths, {name: first.read_once(rows, options.tell)})
        else:
            names = [f"{data.name}[{done + row}]" for row in range(len(first))]
            arrays = {name: np.asarray(samples) for name, samples in inputs.items()}
            done += len(first)
            yield Batch([data.name] if done == len(data.splits) == 1 else names, arrays)


def _side_by_side(paths: Mapping[Layer, Path], options: ReadOptions, pixels: str | None) -> Batch:
    """One batch from a file for each input."""
    names, arrays = [], {}
    for layer, path in paths.items():
        options.tell(f"{path} goes to the input `{layer.name}`")
        (data,) = _read([path], options)
        batches = list(_batches(data, {SAMPLES: layer}, options, pixels))
        names.append([name for batch in batches for name in batch.names])
        arrays[layer.name] = np.concatenate([batch.arrays[layer.name] for batch in batches])
    return Batch([", ".join(each) for each in zip(*names, strict=False)], arrays)
