"""The ONNX mappings of `compiler/ops/elementwise.py`."""

from dlfc.compiler import ops
from dlfc.compiler.export.onnx.writer import Writer, mapping


@mapping(ops.Add, ops.Sub, ops.Mul, ops.Div, ops.Identity)
def same_name(writer: Writer, op: ops.Elementwise, *inputs: str) -> str:
    return writer.emit(type(op).__name__, *inputs)


@mapping(ops.Dropout)
def dropout(writer: Writer, op: ops.Dropout, x: str) -> str:
    return writer.emit("Identity", x)  # an export is for inference
