"""Arithmetic with constants, and between branches."""

from collections.abc import Sequence
from math import prod

import numpy as np

from dlfc.compiler.importer.onnx.call import Call, operator
from dlfc.compiler.importer.onnx.steps import AFFINE, Step, demand, layer_step, per_axis
from dlfc.compiler.importer.onnx.values import Flowing, Known, reshaped
from dlfc.compiler.ir import Shape


@operator("Add", "Sub", "Mul", "Div", "Sum", "Mean")
def arithmetic(call: Call) -> Flowing:
    """The computed operands are merged, and then the constants applied. a − x is a + (−x)."""
    op_type = {"Sum": "Add", "Mean": "Add"}.get(call.node.op_type, call.node.op_type)
    constants = [i for i, value in enumerate(call.inputs) if isinstance(value, Known)]
    operands = [call.flowing(i) for i in range(len(call.inputs)) if i not in constants]
    demand(op_type != "Div" or constants == [1], "it divides by a computed value")
    if op_type == "Sub" and constants != [1]:
        operands[-1], op_type = operands[-1].then("rescale", factor=-1), "Add"
    x = merged("mul" if op_type == "Mul" else "add", operands) if operands[1:] else operands[0]
    for index in constants:
        x = affine(x, op_type, call.constant(index))
    return x.then("rescale", factor=1 / len(call.inputs)) if call.node.op_type == "Mean" else x


@operator("Neg")
def negative(call: Call) -> Flowing:
    return call.x.then("rescale", factor=-1)


@operator("Pow")
def power(call: Call) -> Flowing:
    x, exponent = call.x, call.constant(1)
    demand(not varying_axes(x, exponent) and exponent.item() in (2, 3), "it is no square or cube")
    return x.then("mul", *[x.step] * (int(exponent.item()) - 1))


def merged(kind: str, operands: Sequence[Flowing]) -> Flowing:
    """Laid out like the largest; of equals, like one that a convolution has laid out."""
    demand(len({len(x.axes) for x in operands}) == 1, "its operands' batch axes do not line up")
    model = max(
        operands, key=lambda x: (prod(x.shape), x.step.kind != "reshape", x != Flowing.of(x.step))
    )
    pairs = (pair for x in operands for pair in zip(x.shape, model.shape, strict=True))
    demand(all(size in (1, full) for size, full in pairs), "no operand has the result's shape")
    steps = [x.like(model) for x in operands]
    if kind == "add":
        steps = [_stretched(step, model.step.shape) for step in steps]
    return Flowing(layer_step(kind, steps), model.axes)


def _stretched(step: Step, shape: Shape) -> Step:
    """`add` does not broadcast, but repeating a cell is what `upsample` does."""
    if step.shape == shape or step.shape[0] != shape[0]:
        return step
    scales = [full // size for full, size in zip(shape[1:], step.shape[1:], strict=True)]
    return layer_step("upsample", [step], scale=per_axis(scales))


def varying_axes(x: Flowing, constant: np.ndarray) -> list[int]:
    """The axes along which a constant operand is not stretched."""
    rank = len(x.axes) + 1
    demand(constant.ndim <= rank, "a constant moves the batch axis")
    batch, *sizes = (1,) * (rank - constant.ndim) + constant.shape
    demand(batch == 1, "a constant differs along the batch axis")
    demand(
        all(size in (1, full) for size, full in zip(sizes, x.shape, strict=True)),
        "a constant enlarges it",
    )
    return [axis for axis, size in enumerate(sizes) if size > 1]


def affine(x: Flowing, op_type: str, constant: np.ndarray) -> Flowing:
    """x + c, x − c, x·c or x / c. `scalings.py` decides later what c becomes."""
    axes = varying_axes(x, constant)
    demand(np.isfinite(constant).all(), "a constant is not finite")
    demand(op_type != "Div" or constant.all(), "it divides by zero")
    if len(axes) > 1:  # a number for each cell: on the flattened value, each cell is a channel
        cells = np.broadcast_to(constant, (1, *x.shape)).reshape(1, -1)
        flat = affine(Flowing.of(reshaped(x.settled(), (cells.size,))), op_type, cells)
        return Flowing.of(reshaped(flat.step, x.shape))
    arguments = {
        "parts": [(op_type, constant.astype(np.float32).ravel())],
        "axis": x.axes[axes[0]] if axes else None,
        "is_scalar": constant.ndim == 0,
    }
    return Flowing(Step(AFFINE, arguments, [x.step], x.step.shape), x.axes)
