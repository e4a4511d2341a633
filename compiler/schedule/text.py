"""A schedule as text, for `dlfc ir --stage schedule`."""

from collections.abc import Iterator, Mapping

from dlfc.compiler.ir import Node
from dlfc.compiler.ir.text import node_text, value_names
from dlfc.compiler.notation import byte_size, counted
from dlfc.compiler.schedule.plan import Algorithm, Schedule, Stage, Step


def schedule_text(schedule: Schedule) -> str:
    names = value_names(schedule.graph)
    lines = [
        f"# a batch of {schedule.batch} on {counted(schedule.target.threads, 'thread')}",
        f"# {memory_text(schedule)}",
    ]
    for number, stage in enumerate(schedule.stages, start=1):
        lines.append(f"stage {number}: {_sharing(schedule, stage)}")
        for step in stage.steps:
            lines += _step_lines(schedule, step, names)
    return "\n".join(lines)


def memory_text(schedule: Schedule) -> str:
    workers = max(schedule.workers(stage) for stage in schedule.stages if not stage.split)
    private = schedule.arena_bytes(shared=False) * workers
    unplanned = schedule.batch * sum(node.type.bytes for node in schedule.places)
    return (
        f"{counted(len(schedule.places), 'value')} of {byte_size(unplanned)} in all "
        f"share {byte_size(private + schedule.arena_bytes(shared=True))}"
    )


def _sharing(schedule: Schedule, stage: Stage) -> str:
    threads = counted(schedule.workers(stage), "thread")
    if stage.split:
        return f"the whole batch, its pieces shared among {threads}"
    tiles = counted(schedule.tile_count(stage), "tile")
    return f"{tiles} of {counted(stage.tile, 'sample')} on {threads}"


def _step_lines(schedule: Schedule, step: Step, names: Mapping[Node, str]) -> Iterator[str]:
    if step.kernel.algorithm is Algorithm.STORE:
        yield f"  return {step.output}={names[step.node]}"
        return
    yield f"  {node_text(step.node, names)}"
    bands = len({piece.rows for piece in step.pieces})
    parts = len(step.pieces) // bands
    cuts = [f"{bands} bands of rows"] * (bands > 1) + [f"{parts} parts of the channels"] * (
        parts > 1
    )
    if step.reason or cuts:
        how = ", ".join([str(step.kernel), *cuts])
        yield f"      kernel: {how}" + f" ({step.reason})" * bool(step.reason)
    if step.node.sums_batch:
        yield "      memory: a subtotal for each run of tiles, added up when the stage ends"
        return
    place = schedule.places[step.node]
    buffer = place.buffer
    inside = f", from channel {place.first_channel} of {names[place.whole]}"
    yield (
        f"      memory: {byte_size(buffer.size)} at {buffer.offset:,} in the "
        f"{'shared' if buffer.shared else 'thread’s'} arena"
        + inside
        * (place.whole is not step.node)
    )
