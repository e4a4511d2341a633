"""Weights by name: reading them, checking them against a program, and saving them."""

import os
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dlfc.compiler.base import limits
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import PathLike
from dlfc.compiler.base.notation import listed
from dlfc.compiler.base.spelling import did_you_mean
from dlfc.compiler.ir.program import Program
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.weights.data_names import DataNames
from dlfc.runtime.weights.mismatches import checked_names, layer_of
from dlfc.runtime.weights.tensor_files import open_tensors, write_tensors

WeightSource = PathLike | Mapping[str, ArrayLike]

FLOAT_TYPES = ("F16", "BF16", "F32", "F64")


def check_size(program: Program) -> None:
    limits.WEIGHT_BYTES.check(4 * sum(weight.size for weight in program.weights.values()))


def load_weights(
    program: Program, source: WeightSource, without: Collection[str] = ()
) -> dict[str, Array]:
    """The program's own read-only float32 copy of every weight that it declares. The layers of the
    weights in `without` are left out, whatever the source has for them."""
    check_size(program)
    skipped = {layer_of(name) for name in without}
    if isinstance(source, str | os.PathLike):
        with open_tensors(Path(source)) as tensors:
            return _read_tensors(program, tensors, Path(source), skipped)
    if not isinstance(source, Mapping):
        raise Error(f"weights must be a path or a dict of arrays, not a {type(source).__name__}")
    arrays = {str(name): np.asarray(value) for name, value in source.items()}
    shapes = {name: array.shape for name, array in arrays.items()}
    wanted = checked_names(program, shapes, "the given dict", skipped)
    return {name: _as_float32(name, arrays[name], copy=True) for name in wanted}


def stored_names(source: WeightSource | None) -> DataNames:
    """The names that training left in a weights file."""
    if not isinstance(source, str | os.PathLike):
        return DataNames()
    with open_tensors(Path(source)) as tensors:
        return DataNames.from_metadata(tensors.metadata() or {}, str(source))


def save_weights(weights: Mapping[str, ArrayLike], path: PathLike, names: DataNames) -> None:
    write_tensors(path, weights, names.metadata())


def _read_tensors(
    program: Program, tensors: Any, path: Path, skipped: Collection[str]
) -> dict[str, Array]:
    headers = {name: tensors.get_slice(name) for name in tensors.keys()}  # noqa: SIM118
    shapes = {name: tuple(header.get_shape()) for name, header in headers.items()}
    wanted = checked_names(program, shapes, str(path), skipped)
    for name in wanted:
        if (kind := headers[name].get_dtype()) not in FLOAT_TYPES:
            raise Error(
                f"`{name}` in {path} holds {kind} values, and not {listed(FLOAT_TYPES, 'or')}",
                help="quantized weights need their scales applied first: save them as float32",
            )
        if kind == "BF16":
            import ml_dtypes  # noqa: F401  (it teaches NumPy the type, and is slow to load)
    return {name: _as_float32(name, tensors.get_tensor(name)) for name in wanted}


def _as_float32(name: str, array: np.ndarray, copy: bool = False) -> Array:
    if array.dtype.kind not in "fiu" and array.dtype.name != "bfloat16":
        raise Error(f"the weight `{name}` holds {array.dtype} values, and not real numbers")
    with np.errstate(over="ignore"):
        converted = array.astype(np.float32, order="C", copy=copy)
    if not np.isfinite(converted).all():
        raise Error(
            f"the weight `{name}` holds NaN or infinite values",
            help="the training that made it diverged, or the file is damaged",
        )
    converted.flags.writeable = False
    return converted


def weights_named(program: Program, patterns: Iterable[str]) -> set[str]:
    """The weights of these layers, blocks and groups. A `*` stands for anything: `layer*`."""
    found: set[str] = set()
    for pattern in patterns:
        matching = {
            weight.name
            for layer in program.layers.values()
            if fnmatchcase(layer.name, pattern) or fnmatchcase(layer.name, f"{pattern}.*")
            for weight in layer.weights
        }
        if not matching:
            owners = list(dict.fromkeys(w.owner.split(".")[0] for w in program.weights.values()))
            raise Error(
                f"{program.name} has no layer `{pattern}` with weights",
                help=did_you_mean(pattern, owners) or f"it has {listed(owners) or 'none'}",
            )
        found |= matching
    return found
