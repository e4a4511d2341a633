"""The plain kernels of `compiler/ops/reduction.py`."""

import numpy as np

from dlfc.compiler import ops
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.plain.table import kernel


@kernel(ops.Sum)
def total(op: ops.Sum, x: Array) -> Array:
    return np.asarray(x.sum(tuple(axis + 1 for axis in op.axes), keepdims=True))


@kernel(ops.BatchSum)
def batch_sum(op: ops.BatchSum, a: Array, b: Array | float = 1.0) -> Array:
    axes = tuple(axis for axis in range(a.ndim) if axis - 1 != op.kept)
    return np.asarray((a * b).sum(axes, np.float64), a.dtype)
