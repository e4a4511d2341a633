"""Remove steps that change nothing, dropout and augmentation among them.

before:  a = dropout(x);  b = identity(a);  c = dense(b)
after:   c = dense(x)
"""

from dlfc.compiler import ops
from dlfc.compiler.ir import Graph, Node
from dlfc.compiler.passes.rewriter import Rewriter


def identities(rewriter: Rewriter) -> Graph:
    def rule(node: Node) -> Node | None:
        if reason := _why_no_effect(node):
            rewriter.did(reason)
            return rewriter[node.inputs[0]]
        if isinstance(node.op, ops.Reshape):
            source = rewriter[node.inputs[0]]
            if isinstance(source.op, ops.Reshape):
                rewriter.did("of two reshapes in a row, only the second matters")
                return rewriter.emit(node.op, source.inputs[0])
        return None

    return rewriter.run(rule)


def _why_no_effect(node: Node) -> str | None:
    if not node.inputs or node.type != node.inputs[0].type:
        return None
    match node.op, node.inputs[-1].op:
        case ops.Dropout(), _:
            return "dropout acts only in training"
        case ops.Augmentation(), _:
            return "augmentation acts only in training"
        case ops.Identity(), _:
            return "it passes its input on"
        case ops.Reshape() | ops.Pad() | ops.Crop() | ops.Upsample(), _:
            return "its input has that shape already"
        case ops.Transpose(axes), _ if list(axes) == sorted(axes):
            return "it leaves the axes in their order"
        case ops.Mul() | ops.Div(), ops.Constant(values) if set(values) == {1}:
            return "it scales by 1"
        case ops.Add() | ops.Sub(), ops.Constant(values) if set(values) == {0}:
            return "it shifts by 0"
    return None
