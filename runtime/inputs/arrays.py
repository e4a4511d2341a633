"""`.npy` and `.npz` files. Neither is ever unpickled."""

import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import file_errors
from dlfc.compiler.base.notation import byte_size, listed, times
from dlfc.compiler.ir.program import Layer, Program
from dlfc.runtime.data.feeds import as_batch
from dlfc.runtime.data.notes import Tell

_DAMAGE = (ValueError, EOFError, SyntaxError, TokenError, OverflowError, RuntimeError)


@contextmanager
def _array_errors(path: Path) -> Iterator[None]:
    with file_errors("read", path):
        try:
            yield
        except (*_DAMAGE, zipfile.BadZipFile, zlib.error) as error:
            raise Error(
                f"{path} is truncated, damaged or not a NumPy file of numbers", notes=[str(error)]
            ) from None


class Archive:
    """An open `.npz` file."""

    def __init__(self, path: Path, members: zipfile.ZipFile) -> None:
        self._path = path
        self._members = members
        self.keys = [name[:-4] for name in members.namelist() if name.endswith(".npy")]

    def __getitem__(self, key: str) -> np.ndarray:
        source = f"`{key}` in {self._path}"
        entry = self._members.getinfo(f"{key}.npy")
        with self._members.open(entry) as file:
            _check_header(file, entry.file_size, source)
            file.seek(0)
            try:
                array = np.lib.format.read_array(file, allow_pickle=False)
            except MemoryError:
                size = byte_size(entry.file_size)
                raise Error(f"{source} takes {size}, which does not fit in memory") from None
        if array.dtype.kind == "U" and array.size and array.itemsize:
            letters = np.frombuffer(array.tobytes(), f"{array.dtype.byteorder}u4")
            if letters.max() > sys.maxunicode:
                raise Error(f"{source} is damaged: its text is not Unicode")
        return array


def _check_header(file: IO[bytes], size: int, source: str) -> None:
    """NumPy would allocate whatever the header claims before it read any of it."""
    if np.lib.format.read_magic(file) == (1, 0):
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(file)
    if dtype.hasobject:
        raise Error(
            f"{source} holds Python objects, and dlfc never unpickles a file",
            help="convert it with .astype(float), or labels with .astype(str), before saving it",
        )
    if prod(shape) * max(1, dtype.itemsize) > size:
        raise Error(
            f"{source} is truncated or damaged",
            notes=[f"its header claims {times(shape)} values, but it holds {byte_size(size)}"],
        )


@contextmanager
def open_npz(path: Path) -> Iterator[Archive]:
    with _array_errors(path), zipfile.ZipFile(path) as members:
        yield Archive(path, members)


def open_npy(path: Path) -> np.ndarray:
    with _array_errors(path):  # mapped, so a false header allocates nothing
        array: np.ndarray = np.lib.format.open_memmap(path, mode="r")
    return array


def read_npy(layer: Layer, path: Path, tell: Tell) -> np.ndarray:
    array = open_npy(path)
    if layer.kind == "image" and len(set(layer.shape)) == 1 and array.shape[-3:] == layer.shape:
        raise Error(
            f"{path} is {times(array.shape)} and `{layer.name}` takes N×{times(layer.shape)}, "
            "so its channels could be first or last",
            help=f"save it channels first as `{layer.name}` in an .npz file",
        )
    return _fitted(layer, array, str(path), tell)


def read_npz(program: Program, path: Path, tell: Tell) -> dict[str, np.ndarray]:
    with open_npz(path) as archive:
        keys = program.input_keys(archive.keys)
        if len(keys) == len(archive.keys) == 1:
            keys = dict.fromkeys(keys, archive.keys[0])  # whatever it is called
        if missing := [key for key in keys.values() if key not in archive.keys]:
            raise Error(
                f"{path} has no array for the input `{missing[0]}`",
                notes=[f"it has {listed(archive.keys) or 'no arrays'}"],
            )
        arrays = {name: archive[key] for name, key in keys.items()}
    return {
        name: _fitted(program.inputs[name], array, f"`{keys[name]}` in {path}", tell)
        for name, array in arrays.items()
    }


def _fitted(layer: Layer, array: np.ndarray, source: str, tell: Tell) -> np.ndarray:
    batch, how = as_batch(layer, array, source, from_file=True)
    if how:
        tell(f"{source} is {times(array.shape)}: read as {how}")
    if batch.dtype.kind == "f" and batch.size and not np.isfinite([batch.min(), batch.max()]).all():
        tell(f"{source} holds NaN or infinite values, which will spoil their samples' results")
    tell_if_unscaled(layer, batch, source, tell)
    return batch


def tell_if_unscaled(layer: Layer, batch: np.ndarray, source: str, tell: Tell) -> None:
    float_pixels = layer.kind == "image" and batch.dtype.kind == "f" and batch.size
    if float_pixels and batch.min() >= 0 and 0 < batch.max() <= 1:
        tell(f"{source} has values from 0 to 1 only, but an image's pixels are 0–255")
