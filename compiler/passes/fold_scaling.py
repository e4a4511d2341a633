"""Fold constant scaling into the convolution or dense layer after it.

before:  a = x + t;  c = a · s;  y = conv(c, W, b)
after:   y = conv(x, W·s, b + Σ W·s·t)

A scale always folds, because a padding of zeros scales to zeros. A shift does not fold into a
padded convolution: the padding would be shifted too, and the border of the result would change.
"""

from math import prod

from dlfc.compiler.ir import Graph, Node
from dlfc.compiler.ops import Add, Constant, Conv, Dense, Linear, Mul, Reshape, Sum
from dlfc.compiler.passes import weight_algebra as algebra
from dlfc.compiler.passes.rewriter import Rewriter

# In units of the scaled value. W·x − W·mean cancels badly where the mean is large.
LARGEST_SHIFT = 8


def fold_scaling(rewriter: Rewriter) -> Graph:
    return rewriter.run(
        lambda node: _fold(rewriter, node) if isinstance(node.op, Linear) and node.batched else None
    )


def _fold(rewriter: Rewriter, linear: Node) -> Node | None:
    graph, source = rewriter.graph, linear.inputs[0]
    reshape = source if isinstance(source.op, Reshape) and graph.only_user(source) else None
    source = reshape.inputs[0] if reshape else source
    sees_channels = _sees_channels(linear, source)

    scale = _constant(graph, source, Mul, sees_channels)
    shifted = source.inputs[0] if scale else source
    shift = _constant(graph, shifted, Add, sees_channels)
    if (scale or shift) and algebra.has_shared_weights(graph, linear):
        rewriter.refused("its weights have another user, so the scaling before it stays")
        return None
    if shift and (reason := _why_shift_stays(linear, shift, scale)):
        rewriter.refused(reason)
        shift = None
    if not scale and not shift:
        return None

    x = rewriter[shifted.inputs[0] if shift else shifted]
    if reshape:
        rewriter.origin = reshape.origin
        x = rewriter.emit(reshape.op, x)
    rewriter.absorb([shifted, source, linear] if shift else [source, linear])
    rewriter.did(
        f"the constant {'scale and shift move' if shift else 'scale moves'} into the weights",
        "W·((x + t)·s) + b = (W·s)·x + (b + Σ W·s·t)" if shift else "W·(x·s) = (W·s)·x",
    )
    return _with_folded(rewriter, linear, x, scale, shift)


def _sees_channels(linear: Node, source: Node) -> bool:
    """Whether its weights tell the channels of `source` apart. Of reshapes, `flatten` allows it."""
    if source is not linear.inputs[0]:
        return linear.type.rank == 1 and source.type.feature_axis == 0
    return not isinstance(linear.op, Dense) or source.type.feature_axis == source.type.rank - 1


def _constant(graph: Graph, node: Node, kind: type, per_channel: bool) -> Constant | None:
    if not isinstance(node.op, kind) or not graph.only_user(node):
        return None
    constant = algebra.foldable_constant_of(node)
    return constant if constant and (per_channel or not constant.shape) else None


def _why_shift_stays(linear: Node, shift: Constant, scale: Constant | None) -> str | None:
    op = linear.op
    if not isinstance(op, Dense) and (not isinstance(op, Conv) or op.window.padded):
        return "the shift before it stays, since its border must see unshifted zeros"
    largest_scale = max(map(abs, scale.values)) if scale else 1
    if max(map(abs, shift.values)) * largest_scale > LARGEST_SHIFT:
        return "the shift before it stays, since folding one so large would lose precision"
    return None


def _with_folded(
    rewriter: Rewriter, linear: Node, x: Node, scale: Constant | None, shift: Constant | None
) -> Node:
    _, weight, *biases = rewriter.inputs_of(linear)
    if scale:
        weight = algebra.times_each_input(rewriter, linear.op, weight, rewriter.emit(scale))
    if shift:
        terms = algebra.times_each_input(rewriter, linear.op, weight, rewriter.emit(shift))
        rows = algebra.reshaped(rewriter, terms, (weight.shape[0], prod(weight.shape[1:])))
        gained = algebra.reshaped(rewriter, rewriter.emit(Sum((1,)), rows), weight.shape[:1])
        biases = [rewriter.emit(Add(), biases[0], gained) if biases else gained]
    return rewriter.emit(linear.op, x, weight, *biases)
