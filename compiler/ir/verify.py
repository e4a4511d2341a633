"""The verifier, which runs after lowering and after every pass."""

from dlfc.compiler.ir.graph import Graph, Node
from dlfc.compiler.ir.op import ShapeError


class InvalidGraphError(Exception):
    """A fault in dlfc itself. The message names the stage that made the graph."""


def verify(graph: Graph, stage: str) -> None:
    defined: set[Node] = set()
    for node in graph.nodes:
        if fault := _fault(node, defined):
            raise InvalidGraphError(f"after {stage}: {node.op.name} of {node.origin} {fault}")
        defined.add(node)
    for name, node in (*graph.inputs.items(), *graph.outputs.items()):
        if node not in defined:
            raise InvalidGraphError(f"after {stage}: {name} is not in the graph")


def _fault(node: Node, defined: set[Node]) -> str | None:
    if node in defined:
        return "is defined twice"
    if not defined.issuperset(node.inputs):
        return "comes before one of its inputs"
    if not node.origin.layers:
        return "has lost its origin"
    try:
        expected = node.op.infer([source.type for source in node.inputs])
    except ShapeError as error:
        return f"has the wrong inputs: {error}"
    if node.type != expected:
        return f"has type {node.type}, but its shape rule gives {expected}"
    return None
