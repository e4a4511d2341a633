"""Formulas on weights, as batch-free nodes. They are evaluated once, when weights are bound."""

from math import prod

from dlfc.compiler.ir import Builder, Graph, Node, Op, Shape, along_channels
from dlfc.compiler.ops import Add, Constant, ConvTranspose, Div, Mul, Reshape, Sqrt, Sub


def reshaped(builder: Builder, node: Node, shape: Shape) -> Node:
    return node if node.shape == shape else builder.emit(Reshape(shape), node)


def has_shared_weights(graph: Graph, linear: Node) -> bool:
    """Folding into shared weights would need a second copy of them, and the file would grow."""
    return any(len(graph.users[weight]) > 1 for weight in linear.inputs[1:])


def batchnorm_scale(builder: Builder, eps: float, gamma: Node, variance: Node) -> Node:
    """γ / √(σ² + ε)"""
    widened = builder.emit(Add(), variance, builder.emit(Constant((eps,))))
    return builder.emit(Div(), gamma, builder.emit(Sqrt(), widened))


def batchnorm_shift(
    builder: Builder, bias: Node | None, mean: Node, scale: Node, beta: Node
) -> Node:
    """(b − μ)·s + β"""
    if bias is None:
        return builder.emit(Sub(), beta, builder.emit(Mul(), mean, scale))
    return builder.emit(Add(), builder.emit(Mul(), builder.emit(Sub(), bias, mean), scale), beta)


def times_each_output(builder: Builder, op: Op, weight: Node, factors: Node) -> Node:
    """Multiply the weights that lead to output channel k by `factors[k]`."""
    if isinstance(op, ConvTranspose):  # channels × filters of the group × kernel
        return _times_within_groups(builder, weight, factors, op.groups, weight.shape[1])
    return _times_rows(builder, weight, factors)


def times_each_input(builder: Builder, op: Op, weight: Node, factors: Node) -> Node:
    """Multiply the weights that read input channel c by `factors[c]`.

    For a dense layer after `flatten`, a channel is a run of neighbouring columns.
    """
    if isinstance(op, ConvTranspose):
        return _times_rows(builder, weight, factors)
    groups = getattr(op, "groups", 1)
    return _times_within_groups(builder, weight, factors, groups, factors.type.size // groups)


def _times_rows(builder: Builder, weight: Node, factors: Node) -> Node:
    column = along_channels(factors.type.size, weight.type.rank) if factors.shape else ()
    return builder.emit(Mul(), weight, reshaped(builder, factors, column))


def _times_within_groups(
    builder: Builder, weight: Node, factors: Node, groups: int, width: int
) -> Node:
    """Each group of rows has its own `width` factors, which apply along the second axis."""
    if not factors.shape:
        return builder.emit(Mul(), weight, factors)
    rows, rest = weight.shape[0] // groups, prod(weight.shape[1:]) // width
    grouped = reshaped(builder, weight, (groups, rows, width, rest))
    scaled = builder.emit(Mul(), grouped, reshaped(builder, factors, (groups, 1, width, 1)))
    return reshaped(builder, scaled, weight.shape)
