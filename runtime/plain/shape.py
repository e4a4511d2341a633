"""The plain kernels of `compiler/ops/shape.py`."""

import numpy as np

from dlfc.compiler import ops
from dlfc.runtime.arrays import Array
from dlfc.runtime.plain.table import kernel
from dlfc.runtime.plain.window import padded


@kernel(ops.Reshape)
def reshape(op: ops.Reshape, x: Array) -> Array:
    return x.reshape(len(x), *op.shape)


@kernel(ops.Transpose)
def transpose(op: ops.Transpose, x: Array) -> Array:
    return x.transpose(0, *(axis + 1 for axis in op.axes))


@kernel(ops.Relayout)
def relayout(op: ops.Relayout, x: Array) -> Array:
    return x  # where a value lies in memory matters only to the scheduled path


@kernel(ops.Concat)
def concat(op: ops.Concat, *parts: Array) -> Array:
    return np.concatenate(parts, axis=1)


@kernel(ops.Pad)
def pad(op: ops.Pad, x: Array) -> Array:
    return padded(x, op.padding)


@kernel(ops.Crop)
def crop(op: ops.Crop, x: Array) -> Array:
    return x[:, :, *(slice(a, a + n) for a, n in zip(op.start, op.size, strict=True))]


@kernel(ops.Upsample)
def upsample(op: ops.Upsample, x: Array) -> Array:
    for axis, scale in enumerate(op.scale, start=2):
        x = x.repeat(scale, axis) if op.mode == "nearest" else _interpolate(x, axis, scale)
    return x


def _interpolate(x: Array, axis: int, scale: int) -> Array:
    last = x.shape[axis] - 1
    places = np.clip((np.arange(x.shape[axis] * scale) + 0.5) / scale - 0.5, 0, last)
    below = np.floor(places).astype(int)
    share = (places - below).astype(x.dtype).reshape(-1, *[1] * (x.ndim - axis - 1))
    above = np.minimum(below + 1, last)
    return np.asarray(x.take(below, axis) * (1 - share) + x.take(above, axis) * share)
