"""The plain kernels of `compiler/ops/elementwise.py`."""

import numpy as np

from dlfc.compiler import ops
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.plain.table import kernel


@kernel(ops.Add)
def add(op: ops.Add, a: Array, b: Array) -> Array:
    return a + b


@kernel(ops.Sub)
def sub(op: ops.Sub, a: Array, b: Array) -> Array:
    return a - b


@kernel(ops.Mul)
def mul(op: ops.Mul, a: Array, b: Array) -> Array:
    return a * b


@kernel(ops.Div)
def div(op: ops.Div, a: Array, b: Array) -> Array:
    return a / b


@kernel(ops.Sqrt)
def sqrt(op: ops.Sqrt, x: Array) -> Array:
    return np.sqrt(x)


@kernel(ops.Identity, ops.Dropout)
def unchanged(op: ops.Elementwise, x: Array) -> Array:
    return x
