"""The graph of one training step: inputs and targets in; the loss and every gradient out."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from dlfc.compiler import ops
from dlfc.compiler.autodiff.backward import backward
from dlfc.compiler.autodiff.objective import LOSS, SCORES, TARGET, Objective
from dlfc.compiler.autodiff.training_mode import training_mode
from dlfc.compiler.ir import Graph
from dlfc.compiler.ir.graph import verify
from dlfc.compiler.ir.program import Program
from dlfc.compiler.passes import BEFORE_AUTODIFF, optimized
from dlfc.compiler.passes.rewriter import Rewriter


@dataclass(frozen=True)
class TrainingGraph:
    """Its outputs are the loss, the scores, the gradients, and the next running statistics."""

    graph: Graph
    gradients: Mapping[str, str]  # the output for each weight that the loss depends on
    statistics: tuple[str, ...]  # each is the name of a buffer, and of the output that replaces it
    dropout_rates: Mapping[str, float]  # by the name of the mask's input


def training_graph(
    program: Program,
    objective: Objective,
    frozen: Collection[str] = (),
    *,
    optimize: bool = False,
) -> TrainingGraph:
    trainable = {n for n, weight in program.weights.items() if weight.trainable and n not in frozen}
    forward = objective.forward(program.graph)
    mode = training_mode(optimized(forward, BEFORE_AUTODIFF) if optimize else forward, trainable)

    rewriter = Rewriter(mode.graph)
    outputs = rewriter.apply(lambda node: None)  # a plain copy, to which the rest is appended
    loss = objective.emit(rewriter, outputs[SCORES], outputs.pop(TARGET, None))
    statistics = tuple(name for name in outputs if name != SCORES)
    weights = {
        node: node.op.key
        for node in rewriter.nodes
        if isinstance(node.op, ops.Weight) and node.op.key in trainable
    }
    found = {weights[weight]: node for weight, node in backward(rewriter, loss, weights).items()}
    output_names = {name: f"∇{name}" for name in found}
    gradients = {output_names[name]: node for name, node in found.items()}
    graph = rewriter.finish({LOSS: loss, **outputs, **gradients})
    verify(graph, "differentiation")
    return TrainingGraph(graph, output_names, statistics, mode.dropout_rates)
