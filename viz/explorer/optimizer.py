"""Each pass with its graphs and its reasons."""

from collections import Counter
from typing import Any

from dlfc.compiler.ir import Graph, Node
from dlfc.compiler.ir.program import Program
from dlfc.compiler.ops.describe import attributes_text, op_title
from dlfc.compiler.passes import PassRecord, description_of
from dlfc.compiler.passes.rewriter import Rewrite
from dlfc.viz.diagram.model.steps import batched_positions, main_layer
from dlfc.viz.reports.optimizer import operations


def pass_data(program: Program, record: PassRecord, difference: float | None) -> dict[str, Any]:
    summary, _, rest = description_of(record.name).partition("\n\n")
    pairs = {"before": (record.before, record.after), "after": (record.after, record.before)}
    return {
        "name": record.name,
        "summary": summary,
        "example": rest.partition("\n\n")[0],
        "rewrites": _by_reason(record.rewrites),
        "refusals": _by_reason(record.refusals),
        "difference": difference,
        **{
            side: {"nodes": _nodes(program, graph, other), **_costs(graph)}
            for side, (graph, other) in pairs.items()
        },
    }


def _by_reason(rewrites: tuple[Rewrite, ...]) -> list[dict[str, Any]]:
    places: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for each in rewrites:
        place = {"text": str(each.origin), "layers": each.origin.layers}
        places.setdefault((each.reason, each.algebra), []).append(place)
    return [
        {"reason": reason, "algebra": algebra, "places": found}
        for (reason, algebra), found in places.items()
    ]


def _costs(graph: Graph) -> dict[str, int]:
    """For one sample. The bytes are those of every result and of every weight that is read."""
    flowing = [node for node in graph.nodes if node.batched]
    read = {source for node in flowing for source in node.inputs if not source.batched}
    return {
        "operations": operations(graph),
        "macs": sum(node.macs for node in flowing),
        "bytes": sum(node.type.bytes for node in (*flowing, *read)),
    }


def _nodes(program: Program, graph: Graph, other: Graph) -> list[dict[str, Any]]:
    """One is marked as changed if the other graph has none like it."""
    position = batched_positions(graph)
    unmatched = Counter(_likeness(node) for node in other.nodes if node.batched)
    nodes = []
    for node in position:
        unmatched[_likeness(node)] -= 1
        nodes.append(
            {
                "title": op_title(node.op),
                "shape": str(node.type).removeprefix("N×"),
                "note": str(node.origin),
                "hint": attributes_text(node.op),
                "layers": node.origin.layers,
                "category": main_layer(program, node).category.value,
                "sources": [position[source] for source in node.inputs if source.batched],
                "changed": unmatched[_likeness(node)] < 0,
            }
        )
    return nodes


def _likeness(node: Node) -> object:
    """Nodes compare by identity, and a pass may rebuild one that it leaves as it was."""
    return (
        node.op,
        node.origin,
        node.type,
        tuple(source.op for source in node.inputs[1:] if not source.batched),
    )
