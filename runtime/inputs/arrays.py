"""`.npy` and `.npz` files. Neither is ever unpickled."""

import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError

import numpy as np

from dlfc.compiler.diagnostics import Error
from dlfc.compiler.files import file_errors
from dlfc.compiler.notation import listed, times
from dlfc.compiler.program import Layer, Program
from dlfc.runtime.feeds import as_batch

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


def read_npy(layer: Layer, path: Path, tell: Callable[[str], None]) -> np.ndarray:
    with _array_errors(path):
        array = np.lib.format.open_memmap(path, mode="r")  # so a false header allocates nothing
    if layer.kind == "image" and len(set(layer.shape)) == 1 and array.shape[-3:] == layer.shape:
        raise Error(
            f"{path} is {times(array.shape)} and `{layer.name}` takes N×{times(layer.shape)}, "
            "so its channels could be first or last",
            help=f"save it channels first as `{layer.name}` in an .npz file",
        )
    return _fitted(layer, array, str(path), tell)


def read_npz(program: Program, path: Path, tell: Callable[[str], None]) -> dict[str, np.ndarray]:
    with _array_errors(path), path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        keys = {name: name for name in program.inputs}
        if len(keys) == len(archive.files) == 1:
            keys = dict.fromkeys(keys, archive.files[0])  # whatever it is called
        if missing := [key for key in keys.values() if key not in archive.files]:
            raise Error(
                f"{path} has no array for the input `{missing[0]}`",
                notes=[f"it has {listed(archive.files) or 'no arrays'}"],
            )
        arrays = {name: archive[key] for name, key in keys.items()}
    return {
        name: _fitted(program.inputs[name], array, f"`{keys[name]}` in {path}", tell)
        for name, array in arrays.items()
    }


def _fitted(
    layer: Layer, array: np.ndarray, source: str, tell: Callable[[str], None]
) -> np.ndarray:
    batch, how = as_batch(layer, array, source, from_file=True)
    if how:
        tell(f"{source} is {times(array.shape)}: read as {how}")
    if batch.dtype.kind == "f" and batch.size:
        if not np.isfinite([low := batch.min(), high := batch.max()]).all():
            tell(f"{source} holds NaN or infinite values, which will spoil their samples' results")
        elif layer.kind == "image" and low >= 0 and 0 < high <= 1:
            tell(f"{source} has values from 0 to 1 only, but an image's pixels are 0–255")
    return batch
