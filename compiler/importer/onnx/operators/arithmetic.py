"""Arithmetic with constants and between branches, and products with a matrix."""

import re
from collections.abc import Sequence
from math import prod

import numpy as np

from dlfc.compiler.importer.onnx.call import KnownTensor, OnnxCall, layer_name, operator
from dlfc.compiler.importer.printer.labels import dotted
from dlfc.compiler.importer.steps import (
    AFFINE,
    ImportedStep,
    Role,
    TensorView,
    expect,
    layer_step,
    per_axis,
)
from dlfc.compiler.ir import Shape


@operator("Add", "Sub", "Mul", "Div", "Sum", "Mean")
def arithmetic(call: OnnxCall) -> TensorView:
    """The computed operands are merged, and then the constants applied. a − x is a + (−x)."""
    op_type = {"Sum": "Add", "Mean": "Add"}.get(call.node.op_type, call.node.op_type)
    constants = [i for i, value in enumerate(call.inputs) if isinstance(value, KnownTensor)]
    operands = [call.computed(i) for i in range(len(call.inputs)) if i not in constants]
    expect(op_type != "Div" or constants == [1], "it divides by a computed value")
    if op_type == "Sub" and constants != [1]:
        operands[-1], op_type = operands[-1].then("rescale", factor=-1), "Add"
    x = merged("mul" if op_type == "Mul" else "add", operands) if operands[1:] else operands[0]
    for index in constants:
        x = affine(x, op_type, call.constant(index), call.known(index))
    return x.then("rescale", factor=1 / len(call.inputs)) if call.node.op_type == "Mean" else x


@operator("Neg")
def negative(call: OnnxCall) -> TensorView:
    return call.x.then("rescale", factor=-1)


@operator("Pow")
def power(call: OnnxCall) -> TensorView:
    x, exponent = call.x, call.constant(1)
    expect(not varying_axes(x, exponent) and exponent.item() in (2, 3), "it is no square or cube")
    return x.then("mul", *[x.step] * (int(exponent.item()) - 1))


def merged(kind: str, operands: Sequence[TensorView]) -> TensorView:
    """The result has the axis order of the largest operand. In a tie, a transposed one wins."""
    expect(len({len(x.axes) for x in operands}) == 1, "its operands' batch axes do not line up")
    model = max(
        operands,
        key=lambda x: (prod(x.shape), x.step.kind != "reshape", x != TensorView.of(x.step)),
    )
    pairs = (pair for x in operands for pair in zip(x.shape, model.shape, strict=True))
    expect(all(size in (1, full) for size, full in pairs), "no operand has the result's shape")
    steps = [x.like(model) for x in operands]
    if kind == "add":
        steps = [_broadcast(step, model.step.shape) for step in steps]
    return TensorView(layer_step(kind, steps), model.axes)


def _broadcast(step: ImportedStep, shape: Shape) -> ImportedStep:
    """`add` does not broadcast, but repeating a cell is what `upsample` does."""
    if step.shape == shape or step.shape[0] != shape[0]:
        return step
    scales = [full // size for full, size in zip(shape[1:], step.shape[1:], strict=True)]
    return layer_step("upsample", [step], scale=per_axis(scales))


def varying_axes(x: TensorView, constant: np.ndarray) -> list[int]:
    """The axes along which a constant operand is not broadcast."""
    rank = len(x.axes) + 1
    expect(constant.ndim <= rank, "a constant moves the batch axis")
    batch, *sizes = (1,) * (rank - constant.ndim) + constant.shape
    expect(batch == 1, "a constant differs along the batch axis")
    expect(
        all(size in (1, full) for size, full in zip(sizes, x.shape, strict=True)),
        "a constant enlarges it",
    )
    return [axis for axis, size in enumerate(sizes) if size > 1]


def affine(
    x: TensorView, op_type: str, constant: np.ndarray, origin: KnownTensor | None = None
) -> TensorView:
    """x + c, x − c, x·c or x / c, where c holds the numbers of `origin`. `constants.py` decides
    later what c becomes."""
    axes = varying_axes(x, constant)
    expect(np.isfinite(constant).all(), "a constant is not finite")
    expect(op_type != "Div" or constant.all(), "it divides by zero")
    order = [x.axes.index(place) for place in range(len(x.step.shape)) if place in x.axes]
    order = [axis for axis in order if axis in axes]  # as the step has them
    numbers = constant.reshape([x.shape[axis] for axis in axes]).astype(np.float32)
    numbers = numbers.transpose([axes.index(axis) for axis in order])
    varying = [x.axes[axis] for axis in order]
    arguments = {
        "parts": [(op_type, numbers.ravel())],
        "axis": varying[0] if varying else None,
        "shape": tuple(size if i in varying else 1 for i, size in enumerate(x.step.shape)),
        "is_scalar": constant.ndim == 0,
        "role": origin.role if origin else Role.LITERAL,
    }
    step = ImportedStep(AFFINE, arguments, [x.step], x.step.shape, is_sequence=x.step.is_sequence)
    if origin:
        step.stored_as, step.name = origin.stored_as, _constant_name(origin)
    return TensorView(step, x.axes)


def _constant_name(constant: KnownTensor) -> str:
    """`head` from `head.bias`. A parameter or a buffer may also have a name of its own: `gamma`."""
    name = layer_name(re.sub(r"\.bias$", ".weight", constant.stored_as), "")
    is_named = constant.role >= Role.BUFFER and re.fullmatch(r"[\w.]+", constant.stored_as)
    return name or (dotted(constant.stored_as) if is_named else "")


@operator("Gemm")
def gemm(call: OnnxCall) -> TensorView:
    """α·A·B + β·C"""
    expect(not call.get("transA"), "transA works across the batch axis")
    expect(call.x.axes, "it works across the batch axis")
    matrix, alpha, beta = call.constant(1), call.get("alpha", 1.0), call.get("beta", 1.0)
    weight = matrix if call.get("transB") else matrix.T
    y = call.named(_dense(call.x, weight if alpha == 1 else weight * np.float32(alpha)), 1)
    if not call.has(2) or not beta:
        return y
    if isinstance(call.inputs[2], TensorView):
        other = call.computed(2)
        return merged("add", [y, other if beta == 1 else other.then("rescale", factor=beta)])
    bias = call.weight(2, neutral=0)
    return affine(y, "Add", bias.array * np.float32(beta), bias) if bias else y


@operator("MatMul")
def matmul(call: OnnxCall) -> TensorView:
    if isinstance(call.inputs[0], KnownTensor):  # W·x is (xᵀ·Wᵀ)ᵀ
        x = call.computed(1)
        expect(len(x.axes) >= 2, "it works across the batch axis")
        swap = [*range(len(x.axes) - 2), len(x.axes) - 1, len(x.axes) - 2]
        return call.named(_dense(x.transposed(swap), call.constant(0)), 0).transposed(swap)
    expect(call.x.axes, "it works across the batch axis")
    matrix = call.constant(1)
    y = call.named(_dense(call.x, np.atleast_2d(matrix.T)), 1)
    return y if matrix.ndim > 1 else y.transposed(range(len(y.axes) - 1))


def _dense(x: TensorView, weight: np.ndarray) -> TensorView:
    """A dense layer along the last axis. On an image, that is a 1×1 convolution."""
    expect(weight.ndim == 2, "its weights are not one matrix")
    last = len(x.axes) - 1
    is_rows = len(x.axes) <= 2 and x.axes[last] != len(x.step.shape) - 1
    if x.axes[last] is None or is_rows or len(x.step.shape) > len(x.axes):
        x = TensorView.of(x.materialized())
    if len(x.step.shape) <= 2:
        return x.then("dense", weights={"weight": weight}, units=len(weight), bias=False)
    kernels = {"weight": weight[..., np.newaxis, np.newaxis]}
    return x.leading(last).then("conv", weights=kernels, filters=len(weight), kernel=1, bias=False)
