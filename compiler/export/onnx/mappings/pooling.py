"""The ONNX mappings of `compiler/ops/pooling.py`."""

from dlfc.compiler import ops
from dlfc.compiler.export.onnx.mappings.shape import pad
from dlfc.compiler.export.onnx.writer import Writer, mapping, onnx_pads

# No pool uses `ceil_mode`: at this opset, ONNX's shape inference keeps a last window that PyTorch
# and ONNX Runtime drop. Lowering has turned the overhang into padding already.


@mapping(ops.MaxPool)
def max_pool(writer: Writer, op: ops.MaxPool, x: str) -> str:
    return _pool(writer, "MaxPool", x, op.window, op.window.padding)


@mapping(ops.AvgPool)
def avg_pool(writer: Writer, op: ops.AvgPool, x: str) -> str:
    if not any(map(any, op.uncounted)):
        return _pool(writer, "AveragePool", x, op.window, op.counted, count_include_pad=1)
    # AveragePool counts all of its padding or none, so the counted part becomes real zeros.
    if any(map(any, op.counted)):
        x = pad(writer, ops.Pad(op.counted), x)
    return _pool(writer, "AveragePool", x, op.window, op.uncounted, count_include_pad=0)


def _pool(
    writer: Writer, op_type: str, x: str, window: ops.Window, padding: ops.Padding, **more: int
) -> str:
    return writer.emit(
        op_type,
        x,
        kernel_shape=window.kernel,
        strides=window.stride,
        pads=onnx_pads(padding),
        **more,
    )


@mapping(ops.GlobalAvgPool)
def global_avg_pool(writer: Writer, op: ops.GlobalAvgPool, x: str) -> str:
    return writer.emit("GlobalAveragePool", x)


@mapping(ops.GlobalMaxPool)
def global_max_pool(writer: Writer, op: ops.GlobalMaxPool, x: str) -> str:
    return writer.emit("GlobalMaxPool", x)
