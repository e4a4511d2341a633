"""Users' files as batches: photos, folders of them, arrays and tables."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dlfc.compiler.diagnostics import Error
from dlfc.compiler.files import file_errors
from dlfc.compiler.notation import counted, listed
from dlfc.compiler.program import Layer, Program
from dlfc.runtime.inputs.arrays import read_npy, read_npz
from dlfc.runtime.inputs.photos import photos_in, read_photo
from dlfc.runtime.inputs.tables import read_table

PHOTOS_AT_ONCE = 64
Tell = Callable[[str], None]  # hears how a file was fitted to the input


@dataclass(frozen=True)
class Batch:
    names: list[str]  # one for each sample
    arrays: dict[str, np.ndarray]  # by input


def read_batches(program: Program, paths: Sequence[Path], tell: Tell) -> Iterator[Batch]:
    """Photos are read a few at a time, so that a large folder fits in memory."""
    for path in paths:
        with file_errors("read", path):
            path.stat()
    if all(path.suffix.lower() == ".npz" for path in paths):
        for path in paths:
            yield _numbered(path, read_npz(program, path, tell))
    elif len(program.inputs) == 1:
        yield from _for_one_input(program, next(iter(program.inputs.values())), paths, tell)
    else:
        yield _one_path_for_each_input(program, paths, tell)


def _for_one_input(
    program: Program, layer: Layer, paths: Sequence[Path], tell: Tell
) -> Iterator[Batch]:
    photos: list[Path] = []  # those that are waiting to be read
    for path in paths:
        suffix = "" if path.is_dir() else path.suffix.lower()
        if suffix not in (".npz", *READERS):
            photos += photos_in(path, tell) if path.is_dir() else [path]
            continue
        yield from _photo_batches(layer, photos, tell)
        photos = []
        if suffix == ".npz":
            yield _numbered(path, read_npz(program, path, tell))
        else:
            yield _numbered(path, {layer.name: READERS[suffix](layer, path, tell)})
    yield from _photo_batches(layer, photos, tell)


READERS = {".npy": read_npy, ".csv": read_table, ".tsv": read_table}


def _photo_batches(layer: Layer, paths: Sequence[Path], tell: Tell) -> Iterator[Batch]:
    for start in range(0, len(paths), PHOTOS_AT_ONCE):
        some = paths[start : start + PHOTOS_AT_ONCE]
        pixels = np.stack([read_photo(layer, path, tell) for path in some])
        yield Batch(list(map(str, some)), {layer.name: pixels})


def _numbered(path: Path, arrays: dict[str, np.ndarray]) -> Batch:
    count = len(next(iter(arrays.values())))
    if not count:
        raise Error(f"{path} holds no samples")
    return Batch([f"{path}[{i}]" for i in range(count)] if count > 1 else [str(path)], arrays)


def _one_path_for_each_input(program: Program, paths: Sequence[Path], tell: Tell) -> Batch:
    if len(paths) != len(program.inputs) or any(path.suffix.lower() == ".npz" for path in paths):
        raise Error(
            f"{program.name} has the inputs {listed(program.inputs)}, "
            f"but was given {counted(len(paths), 'file')}",
            help="give one file for each, in that order, or an .npz file with an array for each",
        )
    names, arrays = [], {}
    for layer, path in zip(program.inputs.values(), paths, strict=True):
        tell(f"{path} goes to the input `{layer.name}`")
        batches = list(_for_one_input(program, layer, [path], tell))
        names.append([name for batch in batches for name in batch.names])
        arrays[layer.name] = np.concatenate([batch.arrays[layer.name] for batch in batches])
    return Batch([", ".join(each) for each in zip(*names, strict=False)], arrays)
