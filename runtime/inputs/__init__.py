"""Users' files as batches: photos, folders of them, arrays and tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import file_errors
from dlfc.compiler.base.notation import counted, listed
from dlfc.compiler.ir.program import Layer, Program
from dlfc.runtime.data.notes import Tell
from dlfc.runtime.inputs.arrays import read_npy, read_npz
from dlfc.runtime.inputs.photo_folders import photos_in
from dlfc.runtime.inputs.photos import read_photo
from dlfc.runtime.inputs.tables import read_table

PHOTOS_AT_ONCE = 64


@dataclass(frozen=True)
class Batch:
    names: list[str]  # one for each sample
    arrays: dict[str, np.ndarray]  # by input


@dataclass(frozen=True)
class Reader:
    program: Program
    tell: Tell
    columns: Sequence[str] = ()  # the headings that the weights were trained on
    pixels: str | None = None  # how a `tensor` input wants a photo scaled

    def batches(self, paths: Sequence[Path]) -> Iterator[Batch]:
        """Photos are read a few at a time, so that a large folder fits in memory."""
        for path in paths:
            with file_errors("read", path):
                path.stat()
        if all(path.suffix.lower() == ".npz" for path in paths):
            for path in paths:
                yield _numbered(path, read_npz(self.program, path, self.tell))
        elif len(self.program.inputs) == 1:
            yield from self._for_one_input(next(iter(self.program.inputs.values())), paths)
        else:
            yield self._one_path_for_each_input(paths)

    def _for_one_input(self, layer: Layer, paths: Sequence[Path]) -> Iterator[Batch]:
        photos: list[Path] = []  # those that are waiting to be read
        for path in paths:
            if path.is_dir() or path.suffix.lower() not in (".npz", ".npy", ".csv", ".tsv"):
                photos += photos_in(path, self.tell) if path.is_dir() else [path]
                continue
            yield from self._photo_batches(layer, photos)
            photos = []
            yield _numbered(path, self._arrays(layer, path))
        yield from self._photo_batches(layer, photos)

    def _arrays(self, layer: Layer, path: Path) -> dict[str, np.ndarray]:
        match path.suffix.lower():
            case ".npz":
                return read_npz(self.program, path, self.tell)
            case ".npy":
                return {layer.name: read_npy(layer, path, self.tell)}
        return {layer.name: read_table(layer, path, self.tell, self.columns)}

    def _photo_batches(self, layer: Layer, paths: Sequence[Path]) -> Iterator[Batch]:
        for start in range(0, len(paths), PHOTOS_AT_ONCE):
            some = paths[start : start + PHOTOS_AT_ONCE]
            pixels = np.stack([read_photo(layer, path, self.tell, self.pixels) for path in some])
            yield Batch(list(map(str, some)), {layer.name: pixels})

    def _one_path_for_each_input(self, paths: Sequence[Path]) -> Batch:
        program = self.program
        if len(paths) != len(program.inputs) or any(
            path.suffix.lower() == ".npz" for path in paths
        ):
            raise Error(
                f"{program.name} has the inputs {listed(program.inputs)}, "
                f"but was given {counted(len(paths), 'file')}",
                help="give one file for each, in that order, or an .npz file with them all",
            )
        names, arrays = [], {}
        for layer, path in zip(program.inputs.values(), paths, strict=True):
            self.tell(f"{path} goes to the input `{layer.name}`")
            batches = list(self._for_one_input(layer, [path]))
            names.append([name for batch in batches for name in batch.names])
            arrays[layer.name] = np.concatenate([batch.arrays[layer.name] for batch in batches])
        return Batch([", ".join(each) for each in zip(*names, strict=False)], arrays)


def _numbered(path: Path, arrays: dict[str, np.ndarray]) -> Batch:
    count = len(next(iter(arrays.values())))
    if not count:
        raise Error(f"{path} holds no samples")
    return Batch([f"{path}[{i}]" for i in range(count)] if count > 1 else [str(path)], arrays)
