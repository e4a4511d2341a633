"""The plain kernels of `compiler/ops/shape.py`."""

import numpy as np

from dlfc.compiler import ops
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.plain.table import kernel
from dlfc.runtime.backends.plain.window import padded


@kernel(ops.Reshape)
def reshape(op: ops.Reshape, x: Array) -> Array:
    return x.reshape(len(x), *op.shape)


@kernel(ops.Transpose)
def transpose(op: ops.Transpose, x: Array) -> Array:
    return x.transpose(0, *(axis + 1 for axis in op.axes))


@kernel(ops.Reverse)
def reverse(op: ops.Reverse, x: Array) -> Array:
    return x[..., ::-1]


@kernel(ops.Relayout)
def relayout(op: ops.Relayout, x: Array) -> Array:
    return x  # where a value lies in memory matters only to the scheduled path


@kernel(ops.Concat)
def concat(op: ops.Concat, *parts: Array) -> Array:
    return np.concatenate(parts, axis=1)


@kernel(ops.Slice)
def part(op: ops.Slice, x: Array) -> Array:
    return x[:, op.start : op.start + op.size]


@kernel(ops.Pad)
def pad(op: ops.Pad, x: Array) -> Array:
    return padded(x, op.padding)


@kernel(ops.Crop)
def crop(op: ops.Crop, x: Array) -> Array:
    return x[:, :, *(slice(a, a + n) for a, n in zip(op.start, op.size, strict=True))]


@kernel(ops.Upsample)
def upsample(op: ops.Upsample, x: Array) -> Array:
    for axis, scale in enumerate(op.scale, start=2):
        coarse = np.moveaxis(x, axis, -1)
        terms = interpolation(x.shape[axis], scale, op.mode)
        fine = sum(coarse[..., sources] * shares.astype(x.dtype) for sources, shares in terms)
        x = np.moveaxis(np.asarray(fine), -1, axis)
    return x


def interpolation(size: int, scale: int, mode: str) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each new cell along an axis, the old cells that it is made from, with their shares."""
    cells = np.arange(size * scale)
    if mode == "nearest":
        return [(cells // scale, np.ones(len(cells)))]
    places = np.clip((cells + 0.5) / scale - 0.5, 0, size - 1)
    below = np.floor(places).astype(int)
    return [(below, 1 - (places - below)), (np.minimum(below + 1, size - 1), places - below)]
