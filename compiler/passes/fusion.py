"""Do a layer's bias, pool, residual add and activation while its result is still in the cache.

before:  a = conv(x, W, b);  c = add(a, shortcut);  y = relu(c)
after:   y = conv+add+relu(x, W, b, shortcut)

A value is fused away only if the next op is its only user.
"""

from itertools import pairwise

from dlfc.compiler import ops
from dlfc.compiler.ir import Graph, Node
from dlfc.compiler.ir.facts import Fusion
from dlfc.compiler.passes.rewriter import Rewriter, chains

LONGEST_CHAIN = 8


def fusion(rewriter: Rewriter) -> Graph:
    groups = chains(rewriter.graph, _can_lead, _can_follow)

    def rule(node: Node) -> Node | None:
        if not (group := groups.get(node)):
            return None
        _explain_a_stop(rewriter, node)
        if len(group) == 1:
            return None
        operands = [list(group[0].inputs)]
        for previous, link in pairwise(group):
            operands.append([source for source in link.inputs if source is not previous])
        fused = ops.Fused(tuple(link.op for link in group), tuple(map(len, operands)))
        rewriter.absorb(group)
        rewriter.did(f"{' → '.join(op.name for op in fused.ops)} run as one, in one buffer")
        return rewriter.emit(fused, *(rewriter[source] for some in operands for source in some))

    return rewriter.run(rule)


def _can_lead(node: Node) -> bool:
    return node.op.scheduling.fusion is not Fusion.NEVER


def _can_follow(group: list[Node], user: Node) -> bool:
    last = group[-1]
    if isinstance(user.op, ops.MaxPool):
        return len(group) == 1 and isinstance(last.op, ops.Conv)
    # The running value becomes the first operand, which only + and · do not mind.
    in_order = user.inputs[0] is last or isinstance(user.op, ops.Add | ops.Mul)
    fits = user.op.scheduling.fusion is Fusion.ANYWHERE and user.type == last.type
    return fits and in_order and len(group) < LONGEST_CHAIN


def _explain_a_stop(rewriter: Rewriter, last: Node) -> None:
    users = rewriter.graph.users[last]
    activation = next((user for user in users if isinstance(user.op, ops.Activation)), None)
    if activation and isinstance(last.op, ops.Linear) and not rewriter.graph.only_user(last):
        rewriter.refused(f"its result is needed as it is, besides by {activation.origin}")
