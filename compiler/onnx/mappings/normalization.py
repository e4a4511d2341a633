"""The ONNX mappings of `compiler/ops/normalization.py`."""

from dlfc.compiler import ops
from dlfc.compiler.onnx.writer import Writer, mapping


@mapping(ops.BatchNorm)
def batch_norm(writer: Writer, op: ops.BatchNorm, *inputs: str) -> str:
    # ONNX's momentum is the share of the old statistics, and ours that of the new batch.
    return writer.emit(
        "BatchNormalization", *inputs, epsilon=float(op.eps), momentum=1.0 - op.momentum
    )


@mapping(ops.LayerNorm)
def layer_norm(writer: Writer, op: ops.LayerNorm, *inputs: str) -> str:
    return writer.emit("LayerNormalization", *inputs, axis=-1, epsilon=float(op.eps))
