"""Compute a transposed convolution without a stride as an ordinary one.

before:  y = conv_transpose(x, W) {padding=p}
after:   y = conv(x, W flipped, with its channels and filters swapped) {padding=kernel − 1 − p}

Adding a scaled kernel around each cell gives the same as convolving with the mirrored kernel.
Convolutions are quicker, and this case is the gradient of nearly every one of them.
"""

from dataclasses import replace
from math import prod

from dlfc.compiler.ir import Graph, Node
from dlfc.compiler.ops import Conv, ConvTranspose, Reverse, Transpose, Window
from dlfc.compiler.passes.rewriter import Rewriter
from dlfc.compiler.passes.weight_algebra import reshaped

MOST_GROWTH = 1.5  # of the cells: after flipping, the work goes by the output and not the input


def flip_transposed(rewriter: Rewriter) -> Graph:
    def rule(node: Node) -> Node | None:
        op = node.op
        if not isinstance(op, ConvTranspose) or max(op.window.stride) > 1:
            return None
        axes = tuple(
            replace(a, before=a.extent - 1 - a.before, after=a.extent - 1 - a.after + extra)
            for a, extra in zip(op.window.axes, op.output_padding, strict=True)
        )
        if any(min(axis.before, axis.after) < 0 for axis in axes):
            return None
        if prod(node.shape[1:]) > MOST_GROWTH * prod(node.inputs[0].shape[1:]):
            rewriter.refused("as a convolution, it would spend much of its time on padding")
            return None
        x, weight, *bias = rewriter.inputs_of(node)
        rewriter.did("without a stride, it is a convolution with the kernel flipped")
        flipped = _flipped(rewriter, weight, op)
        return rewriter.emit(Conv(Window(axes), groups=op.groups), x, flipped, *bias)

    return rewriter.run(rule)


def _flipped(rewriter: Rewriter, weight: Node, op: ConvTranspose) -> Node:
    channels, filters, *kernel = weight.shape
    grouped = reshaped(rewriter, weight, (op.groups, channels // op.groups, filters, prod(kernel)))
    swapped = rewriter.emit(Transpose((0, 2, 1, 3)), rewriter.emit(Reverse(), grouped))
    return reshaped(rewriter, swapped, (op.groups * filters, channels // op.groups, *kernel))
