"""A schedule as text, for `dlfc ir --stage schedule`."""

from collections.abc import Iterator, Mapping

from dlfc.compiler.base.notation import byte_size, counted
from dlfc.compiler.ir import Node
from dlfc.compiler.ir.facts import Algorithm
from dlfc.compiler.ir.graph import node_text, value_names
from dlfc.compiler.schedule.plan import Schedule, ScheduleStep, Stage


def schedule_text(schedule: Schedule) -> str:
    names = value_names(schedule.graph)
    lines = [
        f"# a batch of {schedule.batch} on {counted(schedule.target.threads, 'thread')}",
        f"# {memory_text(schedule)}",
    ]
    for number, stage in enumerate(schedule.stages, start=1):
        lines.append(f"stage {number}: {_division(schedule, stage)}")
        for step in stage.steps:
            lines += _step_lines(schedule, step, names)
    return "\n".join(lines)


def memory_text(schedule: Schedule) -> str:
    workers = max(schedule.workers(stage) for stage in schedule.stages if not stage.split)
    private = schedule.arena_bytes(shared=False) * workers
    unplanned = schedule.batch * sum(node.type.bytes for node in schedule.buffers)
    return (
        f"{counted(len(schedule.buffers), 'value')} of {byte_size(unplanned)} in all "
        f"share {byte_size(private + schedule.arena_bytes(shared=True))}"
    )


def _division(schedule: Schedule, stage: Stage) -> str:
    threads = counted(schedule.workers(stage), "thread")
    if stage.split:
        return f"the whole batch, its pieces shared among {threads}"
    tiles = counted(schedule.tile_count(stage), "tile")
    return f"{tiles} of {counted(stage.tile, 'sample')} on {threads}"


def _step_lines(schedule: Schedule, step: ScheduleStep, names: Mapping[Node, str]) -> Iterator[str]:
    if step.kernel.algorithm is Algorithm.STORE:
        yield f"  return {step.output}={names[step.node]}"
        return
    yield f"  {node_text(step.node, names)}"
    cuts = list(_cuts(step))
    if step.reason or cuts:
        reason = f" ({step.reason})" if step.reason else ""
        yield f"      kernel: {', '.join([str(step.kernel), *cuts])}{reason}"
    yield f"      memory: {_place_text(schedule, step.node)}"


def _cuts(step: ScheduleStep) -> Iterator[str]:
    bands = len({piece.rows for piece in step.pieces})
    parts = len(step.pieces) // bands
    if bands > 1:
        yield f"{bands} bands of rows"
    if parts > 1:
        yield f"{parts} parts of the channels"


def _place_text(schedule: Schedule, node: Node) -> str:
    if node.sums_batch:
        return "a subtotal for each run of tiles, added up when the stage ends"
    buffer = schedule.buffers[node]
    arena = "shared" if buffer.shared else "thread’s"
    return f"{byte_size(buffer.size)} at {buffer.offset:,} in the {arena} arena"
