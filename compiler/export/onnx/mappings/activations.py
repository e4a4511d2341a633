"""The ONNX mappings of `compiler/ops/activations.py`."""

from math import sqrt

from dlfc.compiler import ops
from dlfc.compiler.export.onnx.mappings.elementwise import same_name
from dlfc.compiler.export.onnx.writer import Writer, mapping

mapping(ops.Relu, ops.PRelu, ops.Sigmoid, ops.Softplus, ops.Tanh)(same_name)


@mapping(ops.Clip)
def clip(writer: Writer, op: ops.Clip, x: str) -> str:
    return writer.emit("Clip", x, writer.number("min", op.low), writer.number("max", op.high))


@mapping(ops.LeakyRelu)
def leaky_relu(writer: Writer, op: ops.LeakyRelu, x: str) -> str:
    return writer.emit("LeakyRelu", x, alpha=op.slope)


@mapping(ops.Elu)
def elu(writer: Writer, op: ops.Elu, x: str) -> str:
    return writer.emit("Elu", x, alpha=op.alpha)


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
