"""Refusing targets that a network cannot learn, and saying what to change."""

from collections.abc import Sequence

import numpy as np

from dlfc.compiler.autodiff import Objective
from dlfc.compiler.autodiff.objective import (
    last_computing_layer,
)
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import counted, listed, times
from dlfc.compiler.ir import Shape
from dlfc.compiler.ir.program import Program


def check_values(program: Program, objective: Objective, targets: np.ndarray) -> None:
    shapes = {_squeezed(objective.shape), _squeezed(objective.output.shape)}
    if len(given := _squeezed(targets.shape[1:])) > 1 and given not in shapes:
        raise _misshapen(objective, targets)
    if objective.loss == "cross_entropy" and objective.shape[objective.class_axis] == 1:
        raise Error(
            f"cross_entropy compares classes, but {program.name} has one output",
            help="use binary_cross_entropy, or give each class its own unit",
        )
    low, high = targets.min(), targets.max()
    if objective.loss != "squared_error" and (low < 0 or high > 1):
        from_one = (low, high) == (1, 2)
        raise Error(
            f"{objective.loss} needs targets from 0 to 1, but they run from {low:g} to {high:g}",
            last_computing_layer(program).span,
            help="classes are numbered from 0: subtract 1 from the labels"
            if from_one
            else "for classes, give each its own unit; for values, end without an activation",
        )


def check_numbers(
    program: Program, objective: Objective, targets: np.ndarray, names: Sequence[str] | None
) -> None:
    shape, axis = objective.shape, objective.class_axis
    if _squeezed(targets.shape[1:]) != _squeezed((*shape[:axis], *shape[axis + 1 :])):
        raise _misshapen(objective, targets)
    if len(broken := targets[targets != np.round(targets)]):
        raise Error(
            f"{program.name} has {counted(shape[axis], 'output')}, so the targets should be class "
            f"numbers, but one is {broken[0]:g}",
            objective.scores.span,
            help="to predict one value, end the network with dense(1)",
        )
    low, high = int(targets.min()), int(targets.max())
    if low < 0 or (not names and (low, high) == (1, shape[axis])):
        raise Error(
            f"the labels run from {low} to {high}, but {counted(shape[axis], 'class', 'classes')} "
            f"are numbered from 0 to {shape[axis] - 1}",
            help="subtract 1 from the labels" if low == 1 else "number the classes from 0",
        )
    if high >= shape[axis] or (names and len(names) != shape[axis]):
        raise wrong_class_count(program, objective, len(names) if names else high + 1, names)


def wrong_class_count(
    program: Program, objective: Objective, count: int, names: Sequence[str] | None = None
) -> Error:
    layer = objective.scores
    while not layer.weights and layer.sources:
        layer = layer.sources[0]
    outputs = objective.shape[objective.class_axis]
    return Error(
        f"the data has {counted(count, 'class', 'classes')}, "
        f"but {program.name} has {counted(outputs, 'output')}",
        layer.span,
        notes=[f"they are {listed(names)}" if names else f"the largest label is {count - 1}"],
        help=f"give {layer.name} {counted(count, 'unit')}",
    )


def _misshapen(objective: Objective, targets: np.ndarray) -> Error:
    return Error(
        f"the targets are {times(targets.shape)}, but the output is N×{times(objective.shape)}",
        objective.output.span,
        help="give values in the shape of the output, or class numbers without its axis of classes",
    )


def _squeezed(shape: Shape) -> Shape:
    return tuple(size for size in shape if size > 1)
