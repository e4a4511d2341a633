"""The ONNX mappings of `compiler/ops/reduction.py`."""

from dlfc.compiler import ops
from dlfc.compiler.onnx.writer import Writer, mapping


@mapping(ops.Sum)
def total(writer: Writer, op: ops.Sum, x: str) -> str:
    return writer.emit("ReduceSum", x, writer.integers("axes", [axis + 1 for axis in op.axes]))
