"""Weights by name: reading them, checking them against a program, and saving them."""

import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike

from dlfc.compiler import limits
from dlfc.compiler.diagnostics import Diagnostic, Error
from dlfc.compiler.files import PathLike
from dlfc.compiler.ir import Shape
from dlfc.compiler.notation import counted, listed, times
from dlfc.compiler.program import Program
from dlfc.compiler.spelling import closest
from dlfc.runtime.arrays import Array
from dlfc.runtime.class_names import DataNames
from dlfc.runtime.tensor_files import open_tensors, write_tensors

WeightSource = PathLike | Mapping[str, ArrayLike]

IGNORED_SUFFIX = "num_batches_tracked"  # PyTorch's counter, which no result depends on
FLOAT_TYPES = ("F16", "BF16", "F32", "F64")
MOST_MISMATCHES = 5  # of each kind; the rest are counted


def check_size(program: Program) -> None:
    limits.WEIGHT_BYTES.check(4 * sum(weight.size for weight in program.weights.values()))


def load_weights(
    program: Program, source: WeightSource, without: Collection[str] = ()
) -> dict[str, Array]:
    """The program's own read-only float32 copy of every weight that it declares. The layers of the
    weights in `without` are left out, whatever the source has for them."""
    check_size(program)
    skipped = {_layer_of(name) for name in without}
    if isinstance(source, str | os.PathLike):
        with open_tensors(Path(source)) as tensors:
            return _read_tensors(program, tensors, Path(source), skipped)
    if not isinstance(source, Mapping):
        raise Error(f"weights must be a path or a dict of arrays, not a {type(source).__name__}")
    arrays = {str(name): np.asarray(value) for name, value in source.items()}
    shapes = {name: array.shape for name, array in arrays.items()}
    wanted = _checked_names(program, shapes, "the given dict", skipped)
    return {name: _as_float32(name, arrays[name], copy=True) for name in wanted}


def stored_names(source: WeightSource | None) -> DataNames:
    """The names that training left in a weights file."""
    if not isinstance(source, str | os.PathLike):
        return DataNames()
    with open_tensors(Path(source)) as tensors:
        return DataNames.from_metadata(tensors.metadata() or {}, str(source))


def save_weights(weights: Mapping[str, ArrayLike], path: PathLike, names: DataNames) -> None:
    write_tensors(path, weights, names.metadata())


def _layer_of(name: str) -> str:
    return name.rpartition(".")[0]


def _read_tensors(
    program: Program, tensors: Any, path: Path, skipped: Collection[str]
) -> dict[str, Array]:
    headers = {name: tensors.get_slice(name) for name in tensors.keys()}  # noqa: SIM118
    shapes = {name: tuple(header.get_shape()) for name, header in headers.items()}
    wanted = _checked_names(program, shapes, str(path), skipped)
    for name in wanted:
        if (kind := headers[name].get_dtype()) not in FLOAT_TYPES:
            raise Error(
                f"`{name}` in {path} holds {kind} values, and not {listed(FLOAT_TYPES, 'or')}",
                help="quantized weights need their scales applied first: save them as float32",
            )
    return {name: _as_float32(name, tensors.get_tensor(name)) for name in wanted}


def _as_float32(name: str, array: np.ndarray, copy: bool = False) -> Array:
    if array.dtype.kind not in "fiu" and array.dtype != ml_dtypes.bfloat16:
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


def _checked_names(
    program: Program, shapes: Mapping[str, Shape], source: str, skipped: Collection[str]
) -> list[str]:
    """The names to load, if the source has just those, in the right shapes."""
    wanted = [name for name in program.weights if _layer_of(name) not in skipped]
    shapes = {name: shape for name, shape in shapes.items() if _layer_of(name) not in skipped}
    surplus = [n for n in shapes if n not in program.weights and not n.endswith(IGNORED_SUFFIX)]
    missing = [name for name in wanted if name not in shapes]
    misshapen = [n for n, w in program.weights.items() if shapes.get(n, w.shape) != w.shape]
    found = [
        *(_missing(program, name, surplus, source) for name in missing[:MOST_MISMATCHES]),
        *(_misshapen(program, name, shapes[name], source) for name in misshapen[:MOST_MISMATCHES]),
        *(_surplus(program, name, source) for name in surplus[:MOST_MISMATCHES]),
        *_the_rest({"missing": missing, "of another shape": misshapen, "surplus": surplus}),
    ]
    if found:
        raise Error.of(found)
    return wanted


def _missing(program: Program, name: str, surplus: list[str], source: str) -> Diagnostic:
    weight = program.weights[name]
    prefixed = next((other for other in surplus if other.endswith(f".{name}")), None)
    similar = prefixed or closest(name, surplus)
    return Diagnostic(
        f"{source} has no tensor `{name}`, of shape {times(weight.shape)}",
        program.layers[weight.owner].span,
        help=f"it has `{similar}`: a layer's label decides the names of its weights"
        if similar
        else None,
    )


def _misshapen(program: Program, name: str, shape: Shape, source: str) -> Diagnostic:
    weight = program.weights[name]
    reordered = sorted(shape) == sorted(weight.shape)
    return Diagnostic(
        f"`{name}` is {times(shape) or 'a scalar'} in {source}, "
        f"but {weight.owner} needs {times(weight.shape)}",
        program.layers[weight.owner].span,
        help="its axes are in another order: dlfc uses PyTorch's layouts"
        if reordered
        else f"to train a resized layer afresh, use `dlfc train --reset {weight.owner}`",
    )


def _surplus(program: Program, name: str, source: str) -> Diagnostic:
    layer = program.layers.get(_layer_of(name))
    if layer is None:
        return Diagnostic(f"{source} has a tensor `{name}` that belongs to no layer")
    unbiased = name.endswith(".bias") and layer.arguments.get("bias") is False
    return Diagnostic(
        f"{source} has a tensor `{name}` that {layer.name} does not use",
        layer.span,
        help="remove bias=false" if unbiased else None,
    )


def _the_rest(kinds: Mapping[str, list[str]]) -> Iterator[Diagnostic]:
    for kind, names in kinds.items():
        if rest := names[MOST_MISMATCHES:]:
            yield Diagnostic(f"{counted(len(rest), 'more tensor')} {kind}: {listed(rest, most=4)}")
