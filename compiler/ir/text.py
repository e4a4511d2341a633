"""The graph as text, one assignment to a line:

%2 = conv(%1, @conv1.weight, @conv1.bias) {kernel=5×5} : N×6×28×28  # conv1
"""

from collections.abc import Mapping

from dlfc.compiler.ir.graph import Graph, Node
from dlfc.compiler.ops import Constant, Weight
from dlfc.compiler.ops.describe import attributes_text, constant_text, op_title


def value_names(graph: Graph) -> dict[Node, str]:
    """`%n` flows with the batch, `@name` is a stored weight, and `$n` has no batch axis."""
    names = {}
    counts = {"%": 0, "$": 0}
    for node in graph.nodes:
        if isinstance(node.op, Weight):
            names[node] = f"@{node.op.key}"
        elif isinstance(node.op, Constant):
            names[node] = constant_text(node.op)
        else:
            sigil = "%" if node.batched else "$"
            names[node] = f"{sigil}{counts[sigil]}"
            counts[sigil] += 1
    return names


def node_text(node: Node, names: Mapping[Node, str]) -> str:
    operands = ", ".join(names[source] for source in node.inputs)
    attributes = attributes_text(node.op)
    call = f"{op_title(node.op)}({operands})" + (f" {{{attributes}}}" if attributes else "")
    return f"{names[node]} = {call} : {node.type}  # {node.origin}"


def graph_text(graph: Graph) -> str:
    names = value_names(graph)
    lines = [
        node_text(node, names) for node in graph.nodes if not isinstance(node.op, Weight | Constant)
    ]
    results = [f"{name}={names[node]}" for name, node in graph.outputs.items()]
    return "\n".join(
        [*lines, "return " + (",\n       " if len(results) > 3 else ", ").join(results)]
    )
