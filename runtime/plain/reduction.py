"""The plain kernels of `compiler/ops/reduction.py`."""

import numpy as np

from dlfc.compiler import ops
from dlfc.runtime.arrays import Array
from dlfc.runtime.plain.table import kernel


@kernel(ops.Sum)
def total(op: ops.Sum, x: Array) -> Array:
    return np.asarray(x.sum(op.axis + 1))
