"""The memory plan: when each buffer is alive, and where it lies."""

from itertools import accumulate
from typing import Any

from dlfc.compiler.base.notation import byte_size
from dlfc.compiler.ir import Node
from dlfc.compiler.ir.program import Program
from dlfc.compiler.schedule.plan import Buffer, Schedule
from dlfc.compiler.schedule.text import memory_text
from dlfc.viz.diagram.model.steps import main_layer


def memory_data(program: Program, schedule: Schedule) -> dict[str, Any]:
    values: dict[Buffer, list[Node]] = {}
    for node, place in schedule.places.items():
        values.setdefault(place.buffer, []).append(node)
    shared_bytes = schedule.arena_bytes(shared=True)
    starts = [0, *accumulate(len(stage.steps) for stage in schedule.stages)]
    return {
        "summary": f"For one sample, {memory_text(schedule)}.",
        "bytes": shared_bytes + schedule.arena_bytes(shared=False),
        "kernels": [str(step.kernel) for step in schedule.steps],
        "buffers": [
            _extent(buffer, starts, shared_bytes) | _contents(program, nodes)
            for buffer, nodes in values.items()
        ],
    }


def _extent(buffer: Buffer, stage_starts: list[int], shared_bytes: int) -> dict[str, Any]:
    """Time counts steps, and the thread's own arena is shown above the shared one."""
    if buffer.shared:  # its life is counted in stages
        first, last = stage_starts[buffer.first], stage_starts[buffer.last + 1] - 1
        offset = buffer.offset
    else:
        first, last, offset = buffer.first, buffer.last, shared_bytes + buffer.offset
    size = {"size": buffer.size, "sizeText": byte_size(buffer.size)}
    return {"first": first, "last": last, "offset": offset, **size}


def _contents(program: Program, nodes: list[Node]) -> dict[str, Any]:
    """A buffer that holds several values goes by the first."""
    main = main_layer(program, nodes[0])
    return {
        "title": str(nodes[0].origin),
        "label": main.name,
        "category": main.category.value,
        "layers": [name for node in nodes for name in node.origin.layers],
    }
