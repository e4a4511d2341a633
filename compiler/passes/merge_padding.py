"""Let a convolution or an average pool do the padding that stands before it.

before:  a = pad(x) {1};  b = conv(a)
after:   b = conv(x) {padding=1}
"""

from dataclasses import replace

from dlfc.compiler.ir import Graph, Node, Op
from dlfc.compiler.ops import AvgPool, Conv, MaxPool, Pad, Padding, Window
from dlfc.compiler.passes.rewriter import Rewriter


def merge_padding(rewriter: Rewriter) -> Graph:
    def rule(node: Node) -> Node | None:
        if not isinstance(node.op, Conv | AvgPool | MaxPool):
            return None
        source = node.inputs[0]
        if not isinstance(source.op, Pad) or not rewriter.graph.only_user(source):
            return None
        if isinstance(node.op, MaxPool):
            rewriter.refused("the pad's zeros can win a maximum, and a pool's own padding cannot")
            return None
        if not (merged := _with_padding(node.op, source.op.padding)):
            return None
        rewriter.absorb([source, node])
        rewriter.did("the zeros become the window's own padding")
        return rewriter.emit(merged, rewriter[source.inputs[0]], *rewriter.inputs_of(node)[1:])

    return rewriter.run(rule)


def _with_padding(op: Conv | AvgPool, padding: Padding) -> Op | None:
    sides = zip(op.window.axes, padding, strict=True)
    axes = (replace(axis, before=axis.before + a, after=axis.after + b) for axis, (a, b) in sides)
    window = Window(tuple(axes))
    if isinstance(op, Conv):
        return replace(op, window=window)
    if not window.always_meets_input:
        return None
    # The pad's zeros were real cells to the pool, so they stay counted.
    pairs = zip(op.counted, padding, strict=True)
    return AvgPool(window, tuple((a + c, b + d) for (a, b), (c, d) in pairs))
