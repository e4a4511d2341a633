"""Weights by name: reading them, checking them against a program, and saving them."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dlfc.compiler.base import limits
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import PathLike
from dlfc.compiler.base.notation import listed
from dlfc.compiler.base.spelling import did_you_mean
from dlfc.compiler.ir import Shape
from dlfc.compiler.ir.program import Program
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.data.feeds import real_numbers
from dlfc.runtime.weights.mismatches import checked_names, layer_of
from dlfc.runtime.weights.record import Record
from dlfc.runtime.weights.tensor_files import open_tensors, write_tensors

WeightSource = PathLike | Mapping[str, ArrayLike]

SUFFIX = ".safetensors"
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
            shapes = {n: tuple(tensors.get_slice(n).get_shape()) for n in tensors.keys()}  # noqa: SIM118
            return _checked(program, shapes, partial(_read, tensors, source), str(source), skipped)
    if not isinstance(source, Mapping):
        raise Error(f"weights must be a path or a dict of arrays, not a {type(source).__name__}")
    arrays = {str(n): real_numbers(value, f"the weight `{n}`") for n, value in source.items()}
    shapes = {name: array.shape for name, array in arrays.items()}

    def copy(name: str) -> Array:
        return _as_float32(name, arrays[name], copy=True)

    return _checked(program, shapes, copy, "the given dict", skipped)


def _checked(
    program: Program,
    shapes: Mapping[str, Shape],
    read: Callable[[str], Array],
    source: str,
    skipped: Collection[str],
) -> dict[str, Array]:
    """PyTorch lists a tied weight under each layer that uses it. Such copies must be equal."""
    ties = {
        f"{layer.name}.{weight.name.rpartition('.')[2]}": weight.name
        for layer in program.layers.values()
        for weight in layer.weights
        if weight.owner != layer.name
    }
    own = {name: shape for name, shape in shapes.items() if name not in ties}
    weights = {name: read(name) for name in checked_names(program, own, source, skipped)}
    for copy, name in ties.items():
        if copy in shapes and name in weights and not np.array_equal(read(copy), weights[name]):
            raise Error(
                f"`{copy}` and `{name}` differ in {source}, but {program.name} shares one tensor",
                program.layers[layer_of(copy)].span,
                help="write the layer out in place of `reuse`, so that it has its own weights",
            )
    return weights


def stored_record(source: WeightSource | None) -> Record:
    """What a weights file remembers. A dict of arrays remembers nothing."""
    if not isinstance(source, str | os.PathLike):
        return Record()
    with open_tensors(Path(source)) as tensors:
        return Record.from_metadata(tensors.metadata() or {}, str(source))


def holds_untrained_weights(path: Path) -> bool:
    """False also for a file of which we cannot tell."""
    try:
        return stored_record(path).untrained
    except Error:
        return False


def save_weights(weights: Mapping[str, ArrayLike], path: PathLike, record: Record) -> None:
    write_tensors(path, weights, record.metadata())


def _read(tensors: Any, path: PathLike, name: str) -> Array:
    if (kind := tensors.get_slice(name).get_dtype()) not in FLOAT_TYPES:
        raise Error(
            f"`{name}` in {path} holds {kind} values, and not {listed(FLOAT_TYPES, 'or')}",
            help="quantized weights need their scales applied first: save them as float32",
        )
    if kind == "BF16":
        import ml_dtypes  # noqa: F401  (it teaches NumPy the type, and is slow to load)
    return _as_float32(name, tensors.get_tensor(name))


def _as_float32(name: str, array: np.ndarray, copy: bool = False) -> Array:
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
