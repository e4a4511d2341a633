"""The plain kernels of `compiler/ops/gradients.py`."""

import numpy as np

from dlfc.compiler import ops
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.plain.pooling import window_sizes
from dlfc.runtime.backends.plain.shape import interpolation
from dlfc.runtime.backends.plain.table import kernel
from dlfc.runtime.backends.plain.window import padded, taps, unpadded


@kernel(ops.PassBetween)
def pass_between(op: ops.PassBetween, dy: Array, x: Array) -> Array:
    return dy * ((op.low < x) & (x < op.high))


@kernel(ops.Equal)
def equal(op: ops.Equal, a: Array, b: Array) -> Array:
    return np.asarray(a == b, a.dtype)


@kernel(ops.Stretch)
def stretch(op: ops.Stretch, a: Array, b: Array) -> Array:
    return np.broadcast_to(a, b.shape)


@kernel(ops.Exp)
def exp(op: ops.Exp, x: Array) -> Array:
    return np.exp(x)


@kernel(ops.Power)
def power(op: ops.Power, x: Array) -> Array:
    return np.asarray(x**op.exponent)


@kernel(ops.DenseWeightGradient)
def dense_weight_gradient(op: ops.DenseWeightGradient, dy: Array, x: Array) -> Array:
    return dy.reshape(-1, dy.shape[-1]).T @ x.reshape(-1, x.shape[-1])


@kernel(ops.ConvWeightGradient)
def conv_weight_gradient(op: ops.ConvWeightGradient, dy: Array, x: Array) -> Array:
    def by_channel(value: Array) -> Array:
        """groups × channels of a group × every cell of every sample"""
        return value.swapaxes(0, 1).reshape(op.groups, value.shape[1] // op.groups, -1)

    gradient = np.empty((*op.window.kernel, dy.shape[1], x.shape[1] // op.groups), x.dtype)
    rows = by_channel(dy)
    for tap, cells in taps(op.window, padded(x, op.window.padding), dy.shape[2:]):
        gradient[tap] = (rows @ by_channel(cells).mT).reshape(dy.shape[1], -1)
    return np.moveaxis(gradient, (-2, -1), (0, 1))


@kernel(ops.MaxPoolGradient)
def max_pool_gradient(op: ops.MaxPoolGradient, dy: Array, x: Array, y: Array) -> Array:
    candidates = padded(x, op.window.padding, fill=np.nan)  # which equals nothing
    dx, unclaimed = np.zeros_like(candidates), dy
    for (_, cells), (_, shares) in zip(
        taps(op.window, candidates, y.shape[2:]), taps(op.window, dx, y.shape[2:]), strict=True
    ):
        claimed = unclaimed * (cells == y)
        shares += claimed
        unclaimed = unclaimed - claimed
    return unpadded(dx, op.window.padding)


@kernel(ops.AvgPoolGradient)
def avg_pool_gradient(op: ops.AvgPoolGradient, dy: Array, x: Array) -> Array:
    window = op.pool.window
    dx, share = padded(np.zeros_like(x), window.padding), dy / window_sizes(op.pool, x)
    for _, cells in taps(window, dx, dy.shape[2:]):
        cells += share
    return unpadded(dx, window.padding)


@kernel(ops.UpsampleGradient)
def upsample_gradient(op: ops.UpsampleGradient, dy: Array, x: Array) -> Array:
    for axis, scale in enumerate(op.upsample.scale, start=2):
        fine, size = np.moveaxis(dy, axis, -1), x.shape[axis]
        coarse = np.zeros((*fine.shape[:-1], size), dy.dtype)
        for sources, shares in interpolation(size, scale, op.upsample.mode):
            np.add.at(coarse.T, sources, (fine * shares.astype(dy.dtype)).T)
        dy = np.moveaxis(coarse, -1, axis)
    return dy
