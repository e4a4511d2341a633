"""The ONNX mappings of `compiler/ops/linear.py`."""

from dataclasses import replace
from typing import Any

from dlfc.compiler import ops
from dlfc.compiler.export.onnx.mappings.shape import pad
from dlfc.compiler.export.onnx.writer import Writer, mapping, onnx_pads


@mapping(ops.Dense)
def dense(writer: Writer, op: ops.Dense, x: str, weight: str, *bias: str) -> str:
    if writer.node.type.rank == 1:
        return writer.emit("Gemm", x, weight, *bias, transB=1)
    product = writer.emit("MatMul", x, writer.emit("Transpose", weight))  # Gemm takes matrices only
    return writer.emit("Add", product, *bias) if bias else product


@mapping(ops.Conv)
def conv(writer: Writer, op: ops.Conv, *inputs: str) -> str:
    return writer.emit("Conv", *inputs, **_attributes(op.window, op.groups))


@mapping(ops.ConvTranspose)
def conv_transpose(writer: Writer, op: ops.ConvTranspose, x: str, weight: str, *bias: str) -> str:
    if any(extra >= step for extra, step in zip(op.output_padding, op.window.stride, strict=True)):
        return _with_long_output_padding(writer, op, x, weight, *bias)
    attributes = _attributes(op.window, op.groups) | {"output_padding": op.output_padding}
    return writer.emit("ConvTranspose", x, weight, *bias, **attributes)


def _with_long_output_padding(
    writer: Writer, op: ops.ConvTranspose, x: str, weight: str, *bias: str
) -> str:
    """With dilation, PyTorch allows more output padding than ONNX Runtime does. It first gives back
    what the padding cut from the end. No stamp reaches beyond that, so the rest is zeros."""
    axes, zeros = [], []
    for axis, extra in zip(op.window.axes, op.output_padding, strict=True):
        axes.append(replace(axis, after=max(axis.after - extra, 0)))
        zeros.append((0, max(extra - axis.after, 0)))
    y = writer.emit("ConvTranspose", x, weight, **_attributes(ops.Window(tuple(axes)), op.groups))
    y = pad(writer, ops.Pad(tuple(zeros)), y)
    if not bias:
        return y
    column = writer.integers("column", [-1, *[1] * len(axes)])
    return writer.emit("Add", y, writer.emit("Reshape", *bias, column))


def _attributes(window: ops.Window, groups: int) -> dict[str, Any]:
    return {
        "kernel_shape": window.kernel,
        "strides": window.stride,
        "dilations": window.dilation,
        "pads": onnx_pads(window.padding),
        "group": groups,
    }
