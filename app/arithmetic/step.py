"""One step of gradient descent on one sample, with every value and every gradient kept."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from dlfc.compiler import ops
from dlfc.compiler.autodiff.backward import backward
from dlfc.compiler.autodiff.objective import (
    STEP_WEIGHTS,
    TARGET,
    Objective,
    first_output,
    natural_loss,
    objective_for,
)
from dlfc.compiler.base import limits
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import counted, listed, times
from dlfc.compiler.ir import Builder, DType, Graph, Node, Shape
from dlfc.compiler.ir.program import Program
from dlfc.runtime.backends.plain.interpreter import evaluate
from dlfc.runtime.data.feeds import checked_feeds, real_numbers

Sample = ArrayLike | Mapping[str, ArrayLike]


@dataclass(frozen=True)
class Step:
    """No array has a batch axis. Without a target, there is only the forward pass."""

    graph: Graph  # the forward one
    output: Node
    values: Mapping[Node, np.ndarray]
    deltas: Mapping[Node, np.ndarray]  # ∂loss/∂value, for the trained weights too
    through_time: Mapping[Node, np.ndarray]  # for a plain recurrent cell, δ inside its tanh
    objective: Objective | None
    target: np.ndarray
    loss: float | None


def check_size(program: Program) -> None:
    """It reads only shapes, so a large network is refused before it has any weights."""
    limits.TRACED_NUMBERS.check(sum(node.type.size for node in program.graph.nodes))


def run_step(
    program: Program,
    weights: Mapping[str, np.ndarray],
    x: Sample,
    target: ArrayLike | None,
    loss: str | None,
) -> Step:
    output = first_output(program).result
    graph = program.graph.with_outputs({"output": output}).pruned()
    feeds, builder = _feeds(program, x), Builder()
    builder.nodes += graph.nodes
    objective, total, gradients, wanted = None, None, {}, np.zeros(0)
    if target is not None:
        objective = objective_for(program, loss or natural_loss(program) or "squared_error")
        wanted = _target(objective, target)
        feeds[TARGET] = wanted[np.newaxis]
        feeds[STEP_WEIGHTS] = np.ones((1, objective.shape[0], 1))  # no step is padding
        total = objective.emit(builder, objective.scores.result, None)
        trained = [
            node
            for node in graph.nodes
            if isinstance(node.op, ops.Weight) and program.weights[node.op.key].trainable
        ]
        gradients = backward(builder, total, graph.depending_on(trained))
    elif loss is not None:
        raise Error("a loss needs a target", help="give --target")
    cells = {
        node.inputs[1]: node
        for node in builder.nodes
        if isinstance(node.op, ops.RecurrentGradient) and node.op.forward.cell == "rnn"
    }
    kept = {*graph.nodes, *gradients.values(), *cells.values(), *([total] if total else [])}
    nodes = Graph(tuple(builder.nodes), {}, {}).needed_for(kept)
    arrays = evaluate(nodes, kept, {n: _as_written(w) for n, w in weights.items()}, feeds, float)
    values = {node: np.reshape(arrays[node], node.shape) for node in kept}
    if not all(np.isfinite(each).all() for each in values.values()):
        raise Error("a value overflows or is undefined", help="use smaller inputs or weights")
    deltas = {node: values[gradient] for node, gradient in gradients.items()}
    value = values[total].item() if total else None
    through_time = {h: values[gradient][:, : h.shape[1]] for h, gradient in cells.items()}
    return Step(graph, output, values, deltas, through_time, objective, wanted, value)


def _as_written(array: np.ndarray) -> np.ndarray:
    """Float32 keeps 0.15 as 0.150000006. Its shortest decimal is the number that was meant."""
    return (array.astype(str) if array.dtype == np.float32 else array).astype(np.float64)


def _shaped(given: ArrayLike, shape: Shape, what: str) -> np.ndarray:
    array = _as_written(real_numbers(given, what))
    if array.size != prod(shape) or array.squeeze().shape not in (
        tuple(size for size in shape if size > 1),
        (array.size,),
    ):
        raise Error(
            f"{what} must be one sample of {counted(prod(shape), 'number')}, in a row or as "
            f"{times(shape)}, but it is {times(array.shape) or 'one number'}"
        )
    if not np.isfinite(array).all():
        raise Error(f"{what} holds a value that is not a finite number")
    return array.reshape(shape)


def _feeds(program: Program, x: Sample) -> dict[str, np.ndarray]:
    inputs = program.graph.inputs
    given = x if isinstance(x, Mapping) else {next(iter(inputs)): x}
    if set(given) != set(inputs):
        raise Error(f"the network needs numbers for {listed(inputs)}, and for nothing else")
    feeds = {}
    for name, node in inputs.items():
        array = _shaped(given[name], node.shape, "the input")[np.newaxis]
        if node.type.dtype is DType.INT64:
            if (array % 1).any() or (array < 0).any():
                raise Error("tokens must be whole numbers from 0")
            array = array.astype(np.int64)
        feeds[name] = array
    return dict(checked_feeds(program, feeds))


def _target(objective: Objective, given: ArrayLike) -> np.ndarray:
    """A class number becomes 1 for that class and 0 for the others."""
    shape, axis = objective.shape, objective.class_axis
    array, classes = real_numbers(given, "the target"), shape[axis]
    is_classes = objective.loss == "cross_entropy"
    if is_classes and classes > 1 and array.size * classes == prod(shape):
        if not np.isin(array, range(classes)).all():
            raise Error(f"a class number must be a whole number from 0 to {classes - 1}")
        numbers = array.astype(int).reshape(shape[:axis] + shape[axis + 1 :])
        return np.asarray(np.moveaxis(np.eye(classes)[numbers], -1, axis))
    target = _shaped(array, shape, "the target")
    if objective.loss != "squared_error" and ((target < 0) | (target > 1)).any():
        raise Error(f"{objective.loss} needs targets from 0 to 1", help="try --loss squared_error")
    if is_classes and not np.allclose(target.sum(axis), 1, rtol=0, atol=1e-9):
        raise Error("cross_entropy needs a class number, or probabilities that add up to 1")
    return target
