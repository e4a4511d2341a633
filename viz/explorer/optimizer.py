"""Each pass with its graphs and its reasons, and the memory plan."""

from collections import Counter
from itertools import accumulate
from typing import Any

from dlfc.compiler.ir import Graph, Node
from dlfc.compiler.notation import byte_size
from dlfc.compiler.ops.describe import attributes_text, op_title
from dlfc.compiler.passes import PassRecord, description_of
from dlfc.compiler.passes.rewriter import Rewrite
from dlfc.compiler.program import Program
from dlfc.compiler.schedule.plan import Buffer, Schedule
from dlfc.compiler.schedule.text import memory_text
from dlfc.viz.diagram.model.steps import main_layer
from dlfc.viz.optimizer_report import operations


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
    return [{"reason": r, "algebra": a, "places": found} for (r, a), found in places.items()]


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
    position = {node: index for index, node in enumerate(n for n in graph.nodes if n.batched)}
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
    return (
        node.op,
        node.origin,
        node.type,
        tuple(source.op for source in node.inputs[1:] if not source.batched),
    )


def memory_data(program: Program, schedule: Schedule) -> dict[str, Any]:
    """Time counts steps. The thread's own arena is shown above the shared one."""
    steps = schedule.steps
    starts = [0, *accumulate(len(stage.steps) for stage in schedule.stages)]
    shared = schedule.arena_bytes(shared=True)
    values: dict[Buffer, list[Node]] = {}
    for node, place in schedule.places.items():
        values.setdefault(place.buffer, []).append(node)
    return {
        "summary": f"For one sample, {memory_text(schedule)}.",
        "bytes": shared + schedule.arena_bytes(shared=False),
        "steps": [f"{step.node.origin}: {step.kernel}" for step in steps],
        "buffers": [
            {
                "first": starts[buffer.first] if buffer.shared else buffer.first,
                "last": starts[buffer.last + 1] - 1 if buffer.shared else buffer.last,
                "offset": buffer.offset + shared * (not buffer.shared),
                "size": buffer.size,
                "title": str(nodes[0].origin),
                "label": main_layer(program, nodes[0]).name,
                "sizeText": byte_size(buffer.size),
                "layers": [name for node in nodes for name in node.origin.layers],
                "category": main_layer(program, nodes[0]).category.value,
            }
            for buffer, nodes in values.items()
        ],
    }
