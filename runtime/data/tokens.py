"""Token ids as a caller gives them, checked, and padded into one array."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import counted
from dlfc.compiler.ir.program import Category, Layer, Program
from dlfc.compiler.layers.inputs import vocabulary_of
from dlfc.compiler.ops import PADDING


def checked_tokens(program: Program, layer: Layer, samples: Any) -> np.ndarray:
    """An N×T array, or a list of lists of any lengths, as N × the longest."""
    return padded_tokens(program, layer, _rows(layer, samples))


def padded_tokens(program: Program, layer: Layer, rows: Sequence[np.ndarray]) -> np.ndarray:
    if not len(rows):
        return np.zeros((0, *layer.shape), np.int64)
    lengths = np.array([len(row) for row in rows], int)
    _check_lengths(program, layer, lengths)
    _check_ids(layer, np.concatenate(rows), lengths)
    return padded(rows, PADDING)


def padded(rows: Sequence[np.ndarray], padding: int) -> np.ndarray:
    lengths = np.array([len(row) for row in rows], int)
    array = np.full((len(rows), lengths.max()), padding, np.int64)
    array[np.arange(array.shape[1]) < lengths[:, np.newaxis]] = np.concatenate(rows)
    return array


def unpadded(program: Program, arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """A split's arrays as a model takes them from its caller, with each sample's own tokens."""
    tokens = {name: [row[row != PADDING] for row in arrays[name]] for name in program.token_inputs}
    return {**arrays, **tokens}


def _rows(layer: Layer, samples: Any) -> Sequence[np.ndarray]:
    help = (
        "give an N×T array of whole numbers, or a list of lists or of strings; one sample is [ids]"
    )
    try:
        rows = [
            np.asarray(row)
            for row in (samples.to_numpy() if hasattr(samples, "to_numpy") else samples)
        ]
    except (TypeError, ValueError, RuntimeError):
        raise Error(f"`{layer.name}` takes token ids", help=help) from None
    if any(row.ndim != 1 or row.dtype.kind not in "iuf" for row in rows):
        raise Error(f"`{layer.name}` takes a row of token ids for each sample", help=help)
    return rows


def _check_lengths(program: Program, layer: Layer, lengths: np.ndarray) -> None:
    (most,), fixing = layer.shape, program.fixed_inputs.get(layer.name)
    wrong = np.flatnonzero((lengths < (most if fixing else 1)) | (lengths > most))
    if not len(wrong):
        return
    found = f"the sample at index {wrong[0]} has {counted(int(lengths[wrong[0]]), 'token')}"
    if not fixing:
        raise Error(f"{found}, but `{layer.name}` takes from 1 to {most:,}", layer.span)
    raise Error(
        f"{found}, but `{layer.name}` takes exactly {most:,}, since {fixing.name} needs them all",
        fixing.span,
        help=_how_to_take_any_length(fixing),
    )


def _how_to_take_any_length(layer: Layer) -> str:
    stride = layer.arguments.get("stride") or layer.arguments.get("size")
    if "padding" in layer.arguments and stride in (1, (1,)):
        return "with padding=same it would keep the length, and take any"
    if layer.category is Category.NORMALIZATION:
        return "`layernorm` in its place would take any length"
    return "a global pool or `take` gives one vector for any length"


def _check_ids(layer: Layer, ids: np.ndarray, lengths: np.ndarray) -> None:
    size = vocabulary_of(layer)
    with np.errstate(invalid="ignore"):
        wrong = np.flatnonzero((ids < 0) | (ids >= size) | (ids % 1 != 0))
    if len(wrong):
        sample = int(np.searchsorted(np.cumsum(lengths), wrong[0], side="right"))
        raise Error(
            f"the sample at index {sample} has the id {ids[wrong[0]]}, "
            f"but those of `{layer.name}` are whole numbers from 0 to {size - 1:,}",
            layer.span,
            help="short samples need no padding: give a list of lists"
            if ids[wrong[0]] < 0
            else None,
        )
