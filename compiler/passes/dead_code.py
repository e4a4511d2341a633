"""Remove what no output depends on.

before:  a = conv(x);  b = relu(x);  return b
after:   b = relu(x);  return b
"""

from dlfc.compiler.ir import Graph, Node
from dlfc.compiler.passes.rewriter import Rewriter


def dead_code(rewriter: Rewriter) -> Graph:
    alive = set(rewriter.graph.pruned().nodes)
    reported = set()

    def rule(node: Node) -> None:
        if node.batched and node not in alive and node.origin not in reported:
            reported.add(node.origin)
            rewriter.did("its result reaches no output")

    return rewriter.run(rule)  # which drops unused nodes, as it does after every pass
