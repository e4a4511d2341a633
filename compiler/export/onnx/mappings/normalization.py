"""The ONNX mappings of `compiler/ops/normalization.py`."""

import numpy as np

from dlfc.compiler import ops
from dlfc.compiler.export.onnx.writer import Writer, mapping


@mapping(ops.BatchNorm)
def batch_norm(writer: Writer, op: ops.BatchNorm, *inputs: str) -> str:
    # ONNX's momentum is the share of the old statistics, and ours that of the new batch.
    return writer.emit(
        "BatchNormalization", *inputs, epsilon=float(op.eps), momentum=1.0 - op.momentum
    )


@mapping(ops.LayerNorm)
def layer_norm(writer: Writer, op: ops.LayerNorm, *inputs: str) -> str:
    return writer.emit("LayerNormalization", *inputs, axis=-1, epsilon=float(op.eps))


@mapping(ops.Standardize)
def standardize(writer: Writer, op: ops.Standardize, x: str) -> str:
    """As PyTorch writes a group norm: each row is a channel, neither scaled nor shifted."""
    ones = np.ones(writer.node.shape[0], np.float32)
    scale, shift = writer.constant("ones", ones), writer.constant("zeros", np.zeros_like(ones))
    return writer.emit("InstanceNormalization", x, scale, shift, epsilon=float(op.eps))


@mapping(ops.LocalResponseNorm)
def local_response_norm(writer: Writer, op: ops.LocalResponseNorm, x: str) -> str:
    return writer.emit("LRN", x, size=op.size, alpha=op.alpha, beta=op.beta, bias=op.k)
