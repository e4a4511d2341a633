"""Each op as ONNX operators, all of which have CUDA kernels in ONNX Runtime at our opset."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from math import sqrt
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper

from dlfc.compiler import ops
from dlfc.compiler.ir import Node, Op, Shape
from dlfc.compiler.ir.op import OpTable

# A mapping takes (writer, op, the names of the inputs…) and returns the name of the result.
MAPPINGS: OpTable[str] = OpTable("ONNX mapping")
mapping = MAPPINGS.register
TensorMaker = Callable[[np.ndarray, str], TensorProto]  # from an array and its name


class Names:
    """Gives out `name`, and then `name_2`, `name_3` and so on."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._taken = set(reserved)
        self._repeats: dict[str, int] = {}

    def unique(self, name: str) -> str:
        chosen = name
        while chosen in self._taken:
            self._repeats[name] = self._repeats.get(name, 1) + 1
            chosen = f"{name}_{self._repeats[name]}"
        self._taken.add(chosen)
        return chosen


@dataclass
class Writer:
    """It collects the ONNX nodes and arrays that the mappings write."""

    value_names: Names
    tensor_of: TensorMaker
    node_names: Names = field(default_factory=Names)
    node: Node = field(init=False)  # the one being mapped
    layer_name: str = field(init=False)  # what its ONNX nodes are named after
    nodes: list[NodeProto] = field(default_factory=list)
    initializers: list[TensorProto] = field(default_factory=list)

    def emit(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        """Nodes and values are named apart in ONNX, so a node keeps its layer's name even where
        that is also the name of an output."""
        name = self.node_names.unique(self.layer_name)
        result = self.value_names.unique(name)
        self.nodes.append(helper.make_node(op_type, inputs, [result], name=name, **attributes))
        return result

    def store(self, name: str, array: np.ndarray) -> str:
        self.initializers.append(self.tensor_of(array, self.value_names.unique(name)))
        return self.initializers[-1].name

    def constant(self, role: str, array: np.ndarray) -> str:
        return self.store(f"{self.layer_name}.{role}", array)

    def number(self, role: str, value: float) -> str:
        return self.constant(role, np.array(value, np.float32))

    def integers(self, role: str, values: Iterable[int]) -> str:
        return self.constant(role, np.array(list(values), np.int64))


def onnx_pads(padding: ops.Padding) -> list[int]:
    """ONNX lists all the starts and then all the ends."""
    return [before for before, _ in padding] + [after for _, after in padding]


@mapping(ops.Add, ops.Sub, ops.Mul, ops.Div, ops.Identity)
@mapping(ops.Relu, ops.PRelu, ops.Elu, ops.Sigmoid, ops.Softplus, ops.Tanh, ops.GlobalMaxPool)
def same_name(writer: Writer, op: Op, *inputs: str) -> str:
    """ONNX has these ops, and their attributes, under our names."""
    return writer.emit(type(op).__name__, *inputs, **vars(op))


@mapping(ops.Dropout)
def dropout(writer: Writer, op: ops.Dropout, x: str) -> str:
    return writer.emit("Identity", x)  # an export is for inference


@mapping(ops.Clip)
def clip(writer: Writer, op: ops.Clip, x: str) -> str:
    return writer.emit("Clip", x, writer.number("min", op.low), writer.number("max", op.high))


@mapping(ops.LeakyRelu)
def leaky_relu(writer: Writer, op: ops.LeakyRelu, x: str) -> str:
    return writer.emit("LeakyRelu", x, alpha=op.slope)


@mapping(ops.Gelu)
def gelu(writer: Writer, op: ops.Gelu, x: str) -> str:
    """x·(1 + erf(x/√2))·½, in the order that ONNX Runtime recognizes and fuses."""
    erf = writer.emit("Erf", writer.emit("Div", x, writer.number("sqrt2", sqrt(2))))
    doubled = writer.emit("Mul", x, writer.emit("Add", erf, writer.number("one", 1)))
    return writer.emit("Mul", doubled, writer.number("half", 0.5))


@mapping(ops.Silu)
def silu(writer: Writer, op: ops.Silu, x: str) -> str:
    return writer.emit("Mul", x, writer.emit("Sigmoid", x))


@mapping(ops.HardSigmoid)
def hard_sigmoid(writer: Writer, op: ops.Activation, x: str) -> str:
    return writer.emit("HardSigmoid", x, alpha=1 / 6, beta=0.5)  # ONNX's default alpha is 0.2


@mapping(ops.HardSwish)
def hard_swish(writer: Writer, op: ops.HardSwish, x: str) -> str:
    return writer.emit("Mul", x, hard_sigmoid(writer, op, x))


@mapping(ops.Softmax, ops.LogSoftmax)
def softmax(writer: Writer, op: ops.AlongAxis, x: str) -> str:
    return writer.emit(type(op).__name__, x, axis=op.axis + 1)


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
    what the padding cut from the end. No kernel reaches beyond that, so the rest is zeros."""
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
    pads = onnx_pads(padding)
    return writer.emit(
        op_type, x, kernel_shape=window.kernel, strides=window.stride, pads=pads, **more
    )


@mapping(ops.GlobalAvgPool)
def global_avg_pool(writer: Writer, op: ops.GlobalAvgPool, x: str) -> str:
    return writer.emit("GlobalAveragePool", x)


@mapping(ops.BatchNorm)
def batch_norm(writer: Writer, op: ops.BatchNorm, x: str, *vectors: str) -> str:
    """ONNX normalizes the axis after the batch, so any other is swapped there and back."""
    order = list(range(writer.node.type.rank + 1))
    order[1], order[op.axis + 1] = op.axis + 1, 1
    if op.axis:
        x = writer.emit("Transpose", x, perm=order)
    momentum = 1.0 - op.momentum  # ONNX's weights the old statistics, and ours the new batch
    y = writer.emit("BatchNormalization", x, *vectors, epsilon=float(op.eps), momentum=momentum)
    return writer.emit("Transpose", y, perm=order) if op.axis else y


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


@mapping(ops.Reshape)
def reshape(writer: Writer, op: ops.Reshape, x: str) -> str:
    if len(op.shape) == 1:
        return writer.emit("Flatten", x, axis=1)
    return writer.emit("Reshape", x, writer.integers("shape", [0, *op.shape]))  # 0 keeps the batch


@mapping(ops.Transpose)
def transpose(writer: Writer, op: ops.Transpose, x: str) -> str:
    return writer.emit("Transpose", x, perm=[0, *(axis + 1 for axis in op.axes)])


@mapping(ops.Concat)
def concat(writer: Writer, op: ops.Concat, *parts: str) -> str:
    return writer.emit("Concat", *parts, axis=op.axis + 1)


@mapping(ops.Gather)
def gather(writer: Writer, op: ops.Gather, x: str, indices: str) -> str:
    return writer.emit("GatherElements", x, indices, axis=op.axis + 1)


@mapping(ops.Pad)
def pad(writer: Writer, op: ops.Pad, x: str) -> str:
    return writer.emit("Pad", x, writer.integers("pads", onnx_pads(((0, 0), (0, 0), *op.padding))))


@mapping(ops.Slice)
def part(writer: Writer, op: ops.Slice, x: str) -> str:
    return _slice(writer, x, op.axis + 1, (op.start,), (op.size,))


@mapping(ops.Crop)
def crop(writer: Writer, op: ops.Crop, x: str) -> str:
    return _slice(writer, x, 2, op.start, op.size)


def _slice(writer: Writer, x: str, first_axis: int, starts: Shape, sizes: Shape) -> str:
    return writer.emit(
        "Slice",
        x,
        writer.integers("starts", starts),
        writer.integers("ends", map(sum, zip(starts, sizes, strict=True))),
        writer.integers("axes", range(first_axis, first_axis + len(sizes))),
    )


@mapping(ops.Upsample)
def upsample(writer: Writer, op: ops.Upsample, x: str) -> str:
    scales = writer.constant("scales", np.array([1, 1, *op.scale], np.float32))
    resize = partial(writer.emit, "Resize", x, "", scales)
    if op.mode == "bilinear":
        return resize(mode="linear", coordinate_transformation_mode="half_pixel")
    return resize(mode="nearest", coordinate_transformation_mode="asymmetric", nearest_mode="floor")
