"""Take the maximum before the activation, which then has far fewer cells to work on.

before:  a = relu(x);  y = max_pool(a)
after:   a = max_pool(x);  y = relu(a)

max(f(a), f(b)) = f(max(a, b)) for any f that never decreases.
"""

from dlfc.compiler.ir import Graph, Node
from dlfc.compiler.ops import Activation, GlobalMaxPool, MaxPool
from dlfc.compiler.passes.rewriter import Rewriter


def pool_first(rewriter: Rewriter) -> Graph:
    def rule(pool: Node) -> Node | None:
        if not isinstance(pool.op, MaxPool | GlobalMaxPool):
            return None
        activation = pool.inputs[0]
        if not isinstance(activation.op, Activation) or not rewriter.graph.only_user(activation):
            return None
        if not activation.op.monotonic:
            reason = f"{activation.origin} can decrease, so it must come before the maximum"
            rewriter.refused(reason)
            return None
        if pool.type.size >= activation.type.size:
            return None
        pooled = rewriter.emit(pool.op, rewriter[activation.inputs[0]])
        rewriter.absorb([activation, pool])
        rewriter.did(
            f"the activation sees {pool.type.size:,} cells instead of {activation.type.size:,}",
            "max(f(a), f(b)) = f(max(a, b))",
        )
        rewriter.origin = activation.origin
        return rewriter.emit(activation.op, pooled)

    return rewriter.run(rule)
