"""The gradients of `compiler/ops/shape.py`: each cell's gradient goes back where it came from."""

from itertools import accumulate
from math import prod

from dlfc.compiler import ops
from dlfc.compiler.autodiff.rules.table import Shares, rule
from dlfc.compiler.autodiff.terms import Term


@rule(ops.Reshape)
def reshape(op: ops.Reshape, dy: Term, y: Term, x: Term) -> Shares:
    return [dy.reshaped(x.shape)]


@rule(ops.Transpose)
def transpose(op: ops.Transpose, dy: Term, y: Term, x: Term) -> Shares:
    inverse = tuple(op.axes.index(axis) for axis in range(len(op.axes)))
    return [dy.apply(ops.Transpose(inverse))]


@rule(ops.Concat)
def concat(op: ops.Concat, dy: Term, y: Term, *parts: Term) -> Shares:
    sizes = [part.shape[0] for part in parts]
    ends = accumulate(sizes)
    return [dy.apply(ops.Slice(end - size, size)) for end, size in zip(ends, sizes, strict=True)]


@rule(ops.Slice)
def part(op: ops.Slice, dy: Term, y: Term, x: Term) -> Shares:
    """Zeros for the other channels, which are padded in as the rows of one image."""
    rows = dy.reshaped((1, op.size, prod(x.shape[1:])))
    padding = ((op.start, x.shape[0] - op.start - op.size), (0, 0))
    return [rows.apply(ops.Pad(padding)).reshaped(x.shape)]


@rule(ops.Pad)
def pad(op: ops.Pad, dy: Term, y: Term, x: Term) -> Shares:
    return [dy.apply(ops.Crop(tuple(before for before, _ in op.padding), x.shape[1:]))]


@rule(ops.Crop)
def crop(op: ops.Crop, dy: Term, y: Term, x: Term) -> Shares:
    axes = zip(op.start, op.size, x.shape[1:], strict=True)
    return [dy.apply(ops.Pad(tuple((start, whole - start - size) for start, size, whole in axes)))]


@rule(ops.Upsample)
def upsample(op: ops.Upsample, dy: Term, y: Term, x: Term) -> Shares:
    return [dy.apply(ops.UpsampleGradient(op), x)]
