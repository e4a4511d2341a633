"""Compute each value once.

before:  a = relu(x);  b = relu(x);  c = add(a, b)
after:   a = relu(x);  c = add(a, a)

Two `conv`s with the same arguments are not the same: each has its own weights.
"""

from dlfc.compiler.ir import Graph, Node, Op
from dlfc.compiler.passes.rewriter import Rewriter


def common_subexpressions(rewriter: Rewriter) -> Graph:
    # Value numbering: two nodes are equal if their ops are, and their inputs are equal in turn.
    first_equal: dict[Node, Node] = {}
    by_expression: dict[tuple[Op, tuple[Node, ...]], list[Node]] = {}
    equals: dict[Node, list[Node]] = {}
    for node in rewriter.graph.nodes:
        expression = (node.op, tuple(first_equal[source] for source in node.inputs))
        group = equals[node] = by_expression.setdefault(expression, [])
        group.append(node)
        first_equal[node] = group[0]

    def rule(node: Node) -> Node | None:
        if first_equal[node] is not node:
            return rewriter[first_equal[node]]
        if node.batched and len(equals[node]) > 1:
            rewriter.absorb(equals[node])
            rewriter.did("they apply the same operation to the same inputs")
        return None

    return rewriter.run(rule)
