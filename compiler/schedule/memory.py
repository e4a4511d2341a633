"""The memory plan: an offset for every value, such that values alive together never overlap."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dlfc.compiler.ir import Node
from dlfc.compiler.schedule.plan import (
    ALIGNMENT,
    Algorithm,
    Buffer,
    BufferSlice,
    ScheduleStep,
    Stage,
)
from dlfc.compiler.schedule.sharing import Members


@dataclass(frozen=True)
class Need:
    """A buffer that has no offset yet."""

    shared: bool
    size: int
    first: int
    last: int


def plan_memory(stages: Sequence[Stage], batch: int, members: Members) -> dict[Node, BufferSlice]:
    steps = [step for stage in stages for step in stage.steps]
    wholes = _wholes(steps, members)
    owners = _owners(steps, wholes)
    needs = _needs(stages, batch, owners)
    buffers = {}
    for shared in (True, False):
        arena = {owner: need for owner, need in needs.items() if need.shared == shared}
        for (owner, need), offset in zip(arena.items(), _offsets([*arena.values()]), strict=True):
            buffers[owner] = Buffer(shared, offset, need.size, need.first, need.last)
    return {
        node: BufferSlice(buffers[owner], *wholes[node])
        for node, owner in owners.items()
        if node.batched
    }


def _wholes(steps: Sequence[ScheduleStep], members: Members) -> Members:
    """Each value is part of a whole: itself, or the outermost `concat` that it is computed into."""
    wholes = {step.node: (step.node, 0) for step in steps}
    for node in reversed(wholes):  # so that a `concat` comes before its members
        if node in members:
            concat, channel = members[node]
            whole, start = wholes[concat]
            wholes[node] = (whole, start + channel)
    return wholes


def _owners(steps: Sequence[ScheduleStep], wholes: Members) -> dict[Node, Node]:
    """The value whose buffer each lies in: its whole, or for a view, the owner of its source."""
    owners: dict[Node, Node] = {}
    for step in steps:
        if step.kernel.algorithm is Algorithm.VIEW:
            owners[step.node] = owners[step.node.inputs[0]]
        elif step.kernel.algorithm is not Algorithm.STORE:
            owners[step.node], _ = wholes[step.node]
    return owners


def _needs(stages: Sequence[Stage], batch: int, owners: Mapping[Node, Node]) -> dict[Node, Need]:
    """A buffer lives from the first step that touches it to the last. Tiles pass through a stage
    at different times, so a shared one lives for whole stages."""
    steps = [(number, step) for number, stage in enumerate(stages) for step in stage.steps]
    uses: dict[Node, list[int]] = defaultdict(list)
    for time, (_, step) in enumerate(steps):
        for value in (step.node, *step.operands):
            if value.batched:
                uses[owners[value]].append(time)
    needs = {}
    for owner, times in uses.items():
        (first_stage, _), (last_stage, _) = steps[times[0]], steps[times[-1]]
        if first_stage != last_stage or stages[first_stage].split:
            needs[owner] = Need(True, _size(owner, batch), first_stage, last_stage)
        else:
            needs[owner] = Need(False, _size(owner, stages[first_stage].tile), times[0], times[-1])
    return needs


def _size(value: Node, samples: int) -> int:
    """In bytes, rounded up so that the next buffer starts on a cache line too."""
    return -(-value.type.bytes * samples // ALIGNMENT) * ALIGNMENT


def _offsets(needs: Sequence[Need]) -> list[int]:
    """Go through time as `malloc` and `free` would: each buffer takes the first gap that fits."""
    events = sorted(
        (time, is_end, index)
        for index, need in enumerate(needs)
        for time, is_end in ((need.first, False), (need.last, True))
    )
    gaps = [(0, sum(need.size for need in needs))]  # (start, end), in order
    found = [0] * len(needs)
    for _, is_end, index in events:
        size = needs[index].size
        if is_end:
            _release(gaps, found[index], found[index] + size)
            continue
        at = next(at for at, (start, end) in enumerate(gaps) if end - start >= size)
        found[index], end = gaps[at]
        gaps[at : at + 1] = [(found[index] + size, end)] if found[index] + size < end else []
    return found


def _release(gaps: list[tuple[int, int]], start: int, end: int) -> None:
    """Add a gap, merged with those that it touches."""
    at = bisect(gaps, (start, end))
    if at < len(gaps) and gaps[at][0] == end:
        end = gaps.pop(at)[1]
    if at and gaps[at - 1][1] == start:
        at, start = at - 1, gaps.pop(at - 1)[0]
    gaps.insert(at, (start, end))
