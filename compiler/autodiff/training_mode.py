"""Make dropout and batch norm act as they do in training.

before:  a = dropout(x);            y = batch_norm(a, γ, β, running μ, running σ²)
after:   a = x · mask · 1/(1 − p);  c = a − mean(a);  y = training_batch_norm(a, c, γ, β, mean(c²))

Ops stay pure: a mask is one more input, and the new running statistics are more outputs.
"""

from collections.abc import Collection
from dataclasses import dataclass

from dlfc.compiler import ops
from dlfc.compiler.autodiff.terms import Term
from dlfc.compiler.ir import Graph, Node
from dlfc.compiler.passes.rewriter import Rewriter


@dataclass(frozen=True)
class TrainingMode:
    graph: Graph  # besides the old outputs, each running statistic's next value under its own name
    dropout_rates: dict[str, float]  # by the name of the mask's input


def training_mode(graph: Graph, trainable: Collection[str]) -> TrainingMode:
    """A batch norm whose γ is frozen keeps its running statistics, and goes on using them."""
    rewriter = Rewriter(graph)
    rates: dict[str, float] = {}
    running: dict[str, Term] = {}

    def rule(node: Node) -> Node | None:
        inputs = [Term(rewriter, each) for each in rewriter.inputs_of(node)]
        if isinstance(node.op, ops.Dropout) and node.op.rate:
            name = f"mask of {node.origin}"
            rates[name] = node.op.rate
            mask = Term(rewriter, rewriter.emit(ops.Input(name, node.type)))
            return (inputs[0] * mask * (1 / (1 - node.op.rate))).node
        if isinstance(node.op, ops.BatchNorm) and _key(inputs[1]) in trainable:
            return _with_batch_statistics(node.op, inputs, running).node
        return None

    outputs = rewriter.apply(rule) | {name: term.node for name, term in running.items()}
    return TrainingMode(rewriter.finish(outputs), rates)


def _with_batch_statistics(op: ops.BatchNorm, inputs: list[Term], running: dict[str, Term]) -> Term:
    x, gamma, beta, *stored = inputs
    count = x.cells_per(kept=0)
    mean = x.apply(ops.BatchSum(kept=0)) / count
    centred = x - mean.for_channels_of(x)  # mean(x²) − μ² would cancel badly where μ is large
    squares = centred.apply(ops.BatchSum(kept=0), centred)
    # As in PyTorch, the running variance is unbiased, and each use of a shared layer counts.
    for statistic, measured in zip(stored, (mean, squares / (count - 1)), strict=True):
        old = running.get(_key(statistic), statistic)
        running[_key(statistic)] = old * (1 - op.momentum) + measured * op.momentum
    return x.apply(ops.TrainingBatchNorm(op.eps), centred, gamma, beta, squares / count)


def _key(weight: Term) -> str:
    assert isinstance(weight.node.op, ops.Weight)
    return weight.node.op.key
