"""Flatten a channels-last value as it lies in memory, and reorder the dense weights to match.

before:  a = reshape(x : C×H×W channels last);   y = dense(a, W)
after:   a = reshape(transpose(x) : H×W×C);      y = dense(a, W with its columns in H×W×C order)

`flatten` reads channel by channel, which would need a copy on every call. The transpose moves
nothing, and the weights are reordered once.
"""

from dlfc.compiler.ir import Graph, Layout, Node
from dlfc.compiler.ops import Dense, Reshape, Transpose
from dlfc.compiler.passes.rewriter import Rewriter
from dlfc.compiler.passes.weight_algebra import reshaped


def flatten_in_place(rewriter: Rewriter) -> Graph:
    def rule(dense: Node) -> Node | None:
        if not isinstance(dense.op, Dense) or not _is_copying_flatten(dense.inputs[0]):
            return None
        flatten = dense.inputs[0]
        if not rewriter.graph.only_user(flatten):
            return None
        image = rewriter[flatten.inputs[0]]
        _, weight, *bias = rewriter.inputs_of(dense)
        order = image.type.memory_order  # where 0 is the batch, and for the weights the units
        rewriter.did("its weights are reordered, so that `flatten` need not copy")
        unflattened = reshaped(rewriter, weight, (weight.shape[0], *image.shape))
        reordered = rewriter.emit(Transpose(order), unflattened)
        weight = reshaped(rewriter, reordered, weight.shape)

        rewriter.origin = flatten.origin
        as_it_lies = rewriter.emit(Transpose(tuple(axis - 1 for axis in order[1:])), image)
        vector = rewriter.emit(flatten.op, as_it_lies)
        rewriter.origin = dense.origin
        return rewriter.emit(dense.op, vector, weight, *bias)

    return rewriter.run(rule)


def _is_copying_flatten(node: Node) -> bool:
    if not isinstance(node.op, Reshape) or node.type.rank != 1:
        return False
    image = node.inputs[0].type
    return image.layout is Layout.CHANNELS_LAST and 1 < image.features < image.size
