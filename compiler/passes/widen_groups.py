"""Join the narrow groups of a convolution into groups that fill a vector register.

before:  y = conv(x, W) {groups=32}       4 channels in each group
after:   y = conv(x, W ⊗ I) {groups=8}    16 in each, with zeros between the old groups

The products with zeros cost nothing, since the processor works on 16 numbers at a time anyway. And
each product and each copy is now four times as long.
"""

from math import prod

from dlfc.compiler.ir import Graph, Node
from dlfc.compiler.ir.facts import REGISTER
from dlfc.compiler.ops import Constant, Conv, Mul
from dlfc.compiler.passes.rewriter import Rewriter
from dlfc.compiler.passes.weight_algebra import reshaped


def widen_groups(rewriter: Rewriter) -> Graph:
    def rule(node: Node) -> Node | None:
        if not isinstance(conv := node.op, Conv) or not node.batched:
            return None
        x, weight, *bias = rewriter.inputs_of(node)
        filters, channels = weight.shape[0] // conv.groups, weight.shape[1]  # of one group
        joined = max(n for n in range(1, max(REGISTER // filters, 1) + 1) if conv.groups % n == 0)
        if joined == 1 or filters == channels == 1:  # a depthwise one has a kernel of its own
            return None
        rewriter.did(f"each {joined} groups of {filters} filters become one", "W′ = W ⊗ I")
        wide = Conv(conv.window, groups=conv.groups // joined)
        return rewriter.emit(wide, x, _block_diagonal(rewriter, weight, filters, joined), *bias)

    return rewriter.run(rule)


def _block_diagonal(rewriter: Rewriter, weight: Node, filters: int, joined: int) -> Node:
    total, channels, *kernel = weight.shape
    shape = (total // filters // joined, joined, filters, 1, channels * prod(kernel))
    ones = tuple(float(i == j) for i in range(joined) for j in range(joined))
    identity = rewriter.emit(Constant(ones, (joined, 1, joined, 1)))
    spread = rewriter.emit(Mul(), reshaped(rewriter, weight, shape), identity)
    return reshaped(rewriter, spread, (total, joined * channels, *kernel))
