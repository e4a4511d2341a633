"""The operations of the graph, a file to a family.

An op's shape rule and cost stand in its class. Its plain kernel (`runtime/plain/`) and its ONNX
mapping (`compiler/onnx/mappings/`) stand in files named like its own.
"""

from dlfc.compiler.ops.activations import (
    Activation,
    AlongAxis,
    Clip,
    Elu,
    Gelu,
    HardSigmoid,
    HardSwish,
    LeakyRelu,
    LogSoftmax,
    Relu,
    Sigmoid,
    Silu,
    Softmax,
    Tanh,
)
from dlfc.compiler.ops.elementwise import Add, Div, Dropout, Elementwise, Identity, Mul, Sqrt, Sub
from dlfc.compiler.ops.fused import Fused
from dlfc.compiler.ops.linear import Conv, ConvTranspose, Dense, Linear
from dlfc.compiler.ops.normalization import BatchNorm, LayerNorm
from dlfc.compiler.ops.pooling import (
    AvgPool,
    GlobalAvgPool,
    GlobalMaxPool,
    GlobalPool,
    MaxPool,
    Pool,
)
from dlfc.compiler.ops.reduction import Sum
from dlfc.compiler.ops.shape import Concat, Crop, Pad, Relayout, Reshape, Transpose, Upsample
from dlfc.compiler.ops.sources import Constant, Input, Weight
from dlfc.compiler.ops.window import Padding, Slide, Window

__all__ = [
    "Activation",
    "Add",
    "AlongAxis",
    "AvgPool",
    "BatchNorm",
    "Clip",
    "Concat",
    "Constant",
    "Conv",
    "ConvTranspose",
    "Crop",
    "Dense",
    "Div",
    "Dropout",
    "Elementwise",
    "Elu",
    "Fused",
    "Gelu",
    "GlobalAvgPool",
    "GlobalMaxPool",
    "GlobalPool",
    "HardSigmoid",
    "HardSwish",
    "Identity",
    "Input",
    "LayerNorm",
    "LeakyRelu",
    "Linear",
    "LogSoftmax",
    "MaxPool",
    "Mul",
    "Pad",
    "Padding",
    "Pool",
    "Relayout",
    "Relu",
    "Reshape",
    "Sigmoid",
    "Silu",
    "Slide",
    "Softmax",
    "Sqrt",
    "Sub",
    "Sum",
    "Tanh",
    "Transpose",
    "Upsample",
    "Weight",
    "Window",
]
