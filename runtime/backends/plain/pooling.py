"""The plain kernels of `compiler/ops/pooling.py`."""

from functools import reduce

import numpy as np

from dlfc.compiler import ops
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.plain.table import kernel
from dlfc.runtime.backends.plain.window import padded, taps


@kernel(ops.MaxPool)
def max_pool(op: ops.MaxPool, x: Array) -> Array:
    return _combine(np.maximum, op.window, x, padded(x, op.window.padding, fill=-np.inf))


@kernel(ops.AvgPool)
def avg_pool(op: ops.AvgPool, x: Array) -> Array:
    return _combine(np.add, op.window, x, padded(x, op.window.padding)) / window_sizes(op, x)


def window_sizes(op: ops.AvgPool, x: Array) -> Array:
    """Each window's divisor: its sum over a mask of the cells that count."""
    counts = padded(np.ones((1, 1, *x.shape[2:]), x.dtype), op.counted, fill=1.0)
    return _combine(np.add, op.window, x, padded(counts, op.uncounted))


def _combine(function: np.ufunc, window: ops.Window, x: Array, with_padding: Array) -> Array:
    positions = window.outputs(x.shape[2:])
    return reduce(function, (cells for _, cells in taps(window, with_padding, positions)))


@kernel(ops.GlobalAvgPool)
def global_avg_pool(op: ops.GlobalAvgPool, x: Array) -> Array:
    means = x.mean(tuple(range(2, x.ndim)), np.float64, keepdims=True)
    return np.asarray(means, x.dtype)


@kernel(ops.GlobalMaxPool)
def global_max_pool(op: ops.GlobalMaxPool, x: Array) -> Array:
    return np.asarray(x.max(tuple(range(2, x.ndim)), keepdims=True))
