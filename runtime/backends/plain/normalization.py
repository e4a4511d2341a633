"""The plain kernels of `compiler/ops/normalization.py`."""

import numpy as np

from dlfc.compiler import ops
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.plain.pooling import avg_pool
from dlfc.runtime.backends.plain.table import kernel


@kernel(ops.BatchNorm)
def batch_norm(op: ops.BatchNorm, x: Array, *vectors: Array) -> Array:
    gamma, beta, mean, variance = (v.reshape(-1, *[1] * (x.ndim - 2)) for v in vectors)
    return _standardized(x, mean, variance, op.eps) * gamma + beta


@kernel(ops.TrainingBatchNorm)
def training_batch_norm(
    op: ops.TrainingBatchNorm, x: Array, centred: Array, *vectors: Array
) -> Array:
    gamma, beta, variance = (v.reshape(-1, *[1] * (x.ndim - 2)) for v in vectors)
    return np.asarray(centred / np.sqrt(variance + op.eps) * gamma + beta)


@kernel(ops.LayerNorm)
def layer_norm(op: ops.LayerNorm, x: Array, gamma: Array, beta: Array) -> Array:
    return standardize(op, x) * gamma + beta


@kernel(ops.Standardize)
def standardize(op: ops.Standardize | ops.LayerNorm, x: Array) -> Array:
    return _standardized(x, x.mean(-1, keepdims=True), x.var(-1, keepdims=True), op.eps)


@kernel(ops.LocalResponseNorm)
def local_response_norm(op: ops.LocalResponseNorm, x: Array) -> Array:
    means = avg_pool(op.neighbours, np.square(x).reshape(len(x), 1, x.shape[1], -1))
    return np.asarray(x / (op.k + op.alpha * means.reshape(x.shape)) ** op.beta)


def _standardized(x: Array, mean: Array, variance: Array, eps: float) -> Array:
    return np.asarray((x - mean) / np.sqrt(variance + eps))
