"""Values that need no buffer of their own."""

from dlfc.compiler import ops
from dlfc.compiler.ir import Graph, Node, TensorType

Members = dict[Node, tuple[Node, int]]  # for a value, the one that it lies in and its first channel


def is_view(node: Node) -> bool:
    """Whether a node's bytes would be its input's bytes, in the same order."""
    if not isinstance(node.op, ops.Reshape | ops.Transpose | ops.Relayout):
        return False
    lying = _memory_order(node.inputs[0].type)
    match node.op:
        case ops.Reshape():
            return lying == sorted(lying)
        case ops.Transpose(axes):
            input_axis = (0, *(axis + 1 for axis in axes))
            return lying == [input_axis[axis] for axis in _memory_order(node.type)]
    return lying == _memory_order(node.type)


def _memory_order(value: TensorType) -> list[int]:
    """An axis of size 1 could lie anywhere, so it is left out."""
    order = value.layout.order(value.rank)
    return [axis for axis in order if axis == 0 or value.shape[axis - 1] > 1]


def concat_members(graph: Graph) -> Members:
    """The operands that are computed straight into their `concat`.

    A view needs its bytes to lie together, so neither it nor its source can be one. A value can lie
    in only one place, so a second `concat` of it copies.
    """
    views = {node for node in graph.nodes if node.batched and is_view(node)}
    contiguous = views | {view.inputs[0] for view in views}
    members: Members = {}
    for concat in graph.nodes:
        if not isinstance(concat.op, ops.Concat):
            continue
        channel = 0
        for operand in concat.inputs:
            if operand not in contiguous and operand.type.layout is concat.type.layout:
                members.setdefault(operand, (concat, channel))
            channel += operand.shape[0]
    return members
