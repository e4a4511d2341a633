"""Weights by name: reading them, checking them against a program, and saving them."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import ArrayLike

from dlfc.compiler import limits
from dlfc.compiler.diagnostics import Diagnostic, Error
from dlfc.compiler.files import PathLike, file_errors, write_whole
from dlfc.compiler.ir import Shape
from dlfc.compiler.notation import counted, listed, times
from dlfc.compiler.program import Program
from dlfc.compiler.spelling import closest
from dlfc.runtime.arrays import Array

WeightSource = PathLike | Mapping[str, ArrayLike]

FORMAT_KEY, FORMAT_VERSION = "dlfc.format", "1"
IGNORED_SUFFIX = "num_batches_tracked"  # PyTorch's counter, which no result depends on
FLOAT_TYPES = ("F16", "BF16", "F32", "F64")
MOST_MISMATCHES = 5  # of each kind; the rest are counted


def check_size(program: Program) -> None:
    limits.WEIGHT_BYTES.check(4 * sum(weight.size for weight in program.weights.values()))


def load_weights(program: Program, source: WeightSource) -> dict[str, Array]:
    """The program's own read-only float32 copy of every weight that it declares."""
    check_size(program)
    if isinstance(source, str | os.PathLike):
        return _read_file(program, Path(source))
    if not isinstance(source, Mapping):
        raise Error(f"weights must be a path or a dict of arrays, not a {type(source).__name__}")
    arrays = {str(name): np.asarray(value) for name, value in source.items()}
    _check_names(program, {name: array.shape for name, array in arrays.items()}, "the given dict")
    return {name: _as_float32(name, arrays[name], copy=True) for name in program.weights}


def save_weights(weights: Mapping[str, Array], path: PathLike) -> None:
    # safetensors writes the bytes as they lie, so a transposed view would come out scrambled.
    arrays = {name: np.ascontiguousarray(array) for name, array in weights.items()}
    write_whole(path, safetensors.numpy.save(arrays, {FORMAT_KEY: FORMAT_VERSION}))


def _read_file(program: Program, path: Path) -> dict[str, Array]:
    with file_errors("read", path):
        with path.open("rb") as file:
            start = file.read(64)
        try:
            with safetensors.safe_open(path, framework="numpy") as tensors:
                return _read_tensors(program, tensors, path)
        except safetensors.SafetensorError as error:
            raise _not_safetensors(path, start, error) from None


def _read_tensors(program: Program, tensors: Any, path: Path) -> dict[str, Array]:
    version = (tensors.metadata() or {}).get(FORMAT_KEY, FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise Error(f"{path} is in format {version}, from a newer dlfc", help="upgrade dlfc")
    headers = {name: tensors.get_slice(name) for name in tensors.keys()}  # noqa: SIM118
    _check_names(program, {name: tuple(h.get_shape()) for name, h in headers.items()}, str(path))
    for name in program.weights:
        if (kind := headers[name].get_dtype()) not in FLOAT_TYPES:
            raise Error(
                f"`{name}` in {path} holds {kind} values, and not {listed(FLOAT_TYPES, 'or')}",
                help="quantized weights need their scales applied first: save them as float32",
            )
    return {name: _as_float32(name, tensors.get_tensor(name)) for name in program.weights}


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


def _not_safetensors(path: Path, start: bytes, cause: Exception) -> Error:
    if start.startswith(b"version https://git-lfs"):
        return Error(f"{path} is a Git LFS pointer, and not the weights", help="run `git lfs pull`")
    if start.startswith((b"PK\x03\x04", b"\x80")):
        return Error(
            f"{path} is a zip or pickle file, and not safetensors",
            notes=["dlfc never unpickles, because a pickle can run any code"],
            help='in PyTorch: safetensors.torch.save_file(model.state_dict(), "net.safetensors")',
        )
    return Error(f"{path} is truncated, damaged or not a safetensors file", notes=[str(cause)])


def _check_names(program: Program, shapes: Mapping[str, Shape], source: str) -> None:
    surplus = [n for n in shapes if n not in program.weights and not n.endswith(IGNORED_SUFFIX)]
    missing = [name for name in program.weights if name not in shapes]
    misshapen = [n for n, w in program.weights.items() if shapes.get(n, w.shape) != w.shape]
    found = [
        *(_missing(program, name, surplus, source) for name in missing[:MOST_MISMATCHES]),
        *(_misshapen(program, name, shapes[name], source) for name in misshapen[:MOST_MISMATCHES]),
        *(_surplus(program, name, source) for name in surplus[:MOST_MISMATCHES]),
        *_the_rest({"missing": missing, "of another shape": misshapen, "surplus": surplus}),
    ]
    if found:
        raise Error.of(found)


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
        help="its axes are in another order: dlfc uses PyTorch's layouts" if reordered else None,
    )


def _surplus(program: Program, name: str, source: str) -> Diagnostic:
    layer = program.layers.get(name.rpartition(".")[0])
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
