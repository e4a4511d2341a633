"""The plain kernels of `compiler/ops/activations.py`."""

import numpy as np

from dlfc.compiler import ops
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.plain.table import kernel


@kernel(ops.Relu)
def relu(op: ops.Relu, x: Array) -> Array:
    return np.maximum(x, 0)


@kernel(ops.Clip)
def clip(op: ops.Clip, x: Array) -> Array:
    return np.clip(x, op.low, op.high)


@kernel(ops.LeakyRelu)
def leaky_relu(op: ops.LeakyRelu, x: Array) -> Array:
    return np.where(x > 0, x, op.slope * x)


@kernel(ops.PRelu)
def prelu(op: ops.PRelu, x: Array, slope: Array) -> Array:
    return np.where(x > 0, x, slope * x)


@kernel(ops.Elu)
def elu(op: ops.Elu, x: Array) -> Array:
    return np.where(x > 0, x, op.alpha * np.expm1(x))


@kernel(ops.Sigmoid)
def sigmoid(op: ops.Activation, x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


@kernel(ops.Tanh)
def tanh(op: ops.Tanh, x: Array) -> Array:
    return np.tanh(x)


@kernel(ops.Softplus)
def softplus(op: ops.Softplus, x: Array) -> Array:
    return np.asarray(np.logaddexp(x, 0))


@kernel(ops.NormalCdf)
def normal_cdf(op: ops.Elementwise, x: Array) -> Array:
    from scipy.special import ndtr  # Φ, which NumPy lacks

    return np.asarray(ndtr(x))


@kernel(ops.Gelu)
def gelu(op: ops.Gelu, x: Array) -> Array:
    return x * normal_cdf(op, x)


@kernel(ops.Silu)
def silu(op: ops.Silu, x: Array) -> Array:
    return x * sigmoid(op, x)


@kernel(ops.HardSigmoid)
def hard_sigmoid(op: ops.Activation, x: Array) -> Array:
    return np.clip(x / 6 + 0.5, 0, 1)


@kernel(ops.HardSwish)
def hard_swish(op: ops.HardSwish, x: Array) -> Array:
    return x * hard_sigmoid(op, x)


@kernel(ops.Softmax)
def softmax(op: ops.Softmax, x: Array) -> Array:
    return np.exp(log_softmax(op, x))


@kernel(ops.LogSoftmax)
def log_softmax(op: ops.AlongAxis, x: Array) -> Array:
    axis = op.axis + 1
    shifted = x - x.max(axis, keepdims=True)  # changes nothing, and keeps exp from overflowing
    result: Array = shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))
    return result
