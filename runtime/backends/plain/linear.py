"""The plain kernels of `compiler/ops/linear.py`."""

from math import prod

import numpy as np

from dlfc.compiler import ops
from dlfc.compiler.ir import Shape
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.plain.table import kernel
from dlfc.runtime.backends.plain.window import padded, taps, unpadded


@kernel(ops.Dense)
def dense(op: ops.Dense, x: Array, weight: Array, bias: Array | None = None) -> Array:
    y: Array = x @ weight.T
    return y if bias is None else y + bias


@kernel(ops.Conv)
def conv(op: ops.Conv, x: Array, weight: Array, bias: Array | None = None) -> Array:
    """y[f, i] = Σ over taps t and channels c of W[f, c, t] · x[c, i·stride + t·dilation]"""
    positions = op.window.outputs(x.shape[2:])
    y = np.zeros((len(x), len(weight), *positions), x.dtype)
    for tap, cells in taps(op.window, padded(x, op.window.padding), positions):
        mixing = _at_tap(weight, tap, op.groups)
        y += _mix_channels(mixing, cells)
    return _with_bias(y, bias)


@kernel(ops.ConvTranspose)
def conv_transpose(
    op: ops.ConvTranspose, x: Array, weight: Array, bias: Array | None = None
) -> Array:
    """A convolution run backwards: each input cell adds to every cell that its window covers."""
    sizes = op.outputs(x.shape[2:])
    y = padded(np.zeros((len(x), weight.shape[1] * op.groups, *sizes), x.dtype), op.window.padding)
    for tap, cells in taps(op.window, y, x.shape[2:]):
        mixing = _at_tap(weight, tap, op.groups)
        cells += _mix_channels(mixing.transpose(0, 2, 1), x)
    return _with_bias(unpadded(y, op.window.padding), bias)


def _at_tap(weight: Array, tap: Shape, groups: int) -> Array:
    """One tap's weights, as a matrix for each group."""
    return np.asarray(np.moveaxis(weight, (0, 1), (-2, -1))[tap]).reshape(
        groups, -1, weight.shape[1]
    )


def _mix_channels(mixing: Array, x: Array) -> Array:
    """At every cell, multiply each group of channels by its own outputs×inputs matrix."""
    groups, outputs, inputs = mixing.shape
    columns = x.reshape(len(x), groups, inputs, prod(x.shape[2:]))
    mixed: Array = np.ascontiguousarray(mixing) @ columns
    return mixed.reshape(len(x), groups * outputs, *x.shape[2:])


def _with_bias(y: Array, bias: Array | None) -> Array:
    return y if bias is None else y + bias.reshape(-1, *[1] * (y.ndim - 2))
