"""Fold batch norm, and constant scaling, into the convolution or dense layer before it.

before:  a = conv(x, W, b);  y = batch_norm(a, γ, β, μ, σ²)
after:   y = conv(x, W·s, (b − μ)·s + β)      where s = γ / √(σ² + ε)

Outside training, batch norm is one multiplication and one addition for each channel, and a linear
layer can do both at no cost.
"""

from dlfc.compiler.ir import Graph, Node
from dlfc.compiler.ops import Add, BatchNorm, Constant, Dense, Linear, Mul
from dlfc.compiler.passes import weight_algebra as algebra
from dlfc.compiler.passes.constant_steps import constant_of, foldable_constant_of
from dlfc.compiler.passes.rewriter import Rewriter, chains

BATCHNORM_ALGEBRA = "W′ = W·s,  b′ = (b − μ)·s + β,  where s = γ/√(σ² + ε)"


def fold_batchnorm(rewriter: Rewriter) -> Graph:
    graph = rewriter.graph
    runs = chains(
        graph,
        lambda node: _is_per_channel(node) and not algebra.has_shared_weights(graph, node),
        lambda _, user: isinstance(user.op, BatchNorm) or _is_foldable_constant(user),
    )
    folded = {node for run in runs.values() for node in run}

    def rule(node: Node) -> Node | None:
        if len(run := runs.get(node, [])) > 1:
            return _fold(rewriter, run)
        if isinstance(node.op, BatchNorm) and node not in folded:
            rewriter.refused(_why_not(graph, node.inputs[0]))
        return None

    return rewriter.run(rule)


def _is_per_channel(node: Node) -> bool:
    """Whether each row of the weights gives one channel. `dense` on two axes gives columns."""
    return isinstance(node.op, Linear) and (not isinstance(node.op, Dense) or node.type.rank == 1)


def _is_foldable_constant(node: Node) -> bool:
    return isinstance(node.op, Add | Mul) and foldable_constant_of(node) is not None


def _why_not(graph: Graph, source: Node) -> str:
    if not _is_per_channel(source):
        return f"{source.origin}, before it, has no weights for each channel to fold it into"
    if algebra.has_shared_weights(graph, source):
        return f"the weights of {source.origin} have another user, which needs them as they are"
    return f"the result of {source.origin} has another user, which needs it as it is"


def _fold(rewriter: Rewriter, run: list[Node]) -> Node:
    linear, *steps = run
    x, weight, *biases = rewriter.inputs_of(linear)
    bias = biases[0] if biases else None
    rewriter.absorb(run)
    for step in steps:
        if isinstance(step.op, BatchNorm):
            _, gamma, beta, mean, variance = rewriter.inputs_of(step)
            scale = algebra.batchnorm_scale(rewriter, step.op.eps, gamma, variance)
            weight = algebra.times_each_output(rewriter, linear.op, weight, scale)
            bias = algebra.batchnorm_shift(rewriter, bias, mean, scale, beta)
            continue
        constant = constant_of(step)
        assert constant
        values = constant.values * (linear.shape[0] // len(constant.values))
        vector = rewriter.emit(Constant(values, linear.shape[:1]))
        if isinstance(step.op, Mul):
            weight = algebra.times_each_output(rewriter, linear.op, weight, vector)
            bias = bias and rewriter.emit(Mul(), bias, vector)
        else:
            bias = rewriter.emit(Add(), bias, vector) if bias else vector
    normalizes = any(isinstance(step.op, BatchNorm) for step in steps)
    rewriter.did(
        "a scale and a shift for each channel move into the weights and the bias",
        BATCHNORM_ALGEBRA if normalizes else "(W·x + b + t)·s = (W·s)·x + (b + t)·s",
    )
    return rewriter.emit_some(linear.op, x, weight, bias)
