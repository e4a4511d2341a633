"""The memory plan: an offset for every value, such that values alive together never overlap.

Some values need no buffer of their own: a view has its input's bytes, and an operand of a `concat`
can be computed straight into its result. A cache and its next value lie in one place, since
nothing reads the old one afterwards.
"""

from bisect import bisect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import add

from dlfc.compiler import ops
from dlfc.compiler.ir import Graph, Node, Shape, TensorType
from dlfc.compiler.ir.facts import Algorithm
from dlfc.compiler.schedule.plan import ALIGNMENT, Buffer, BufferSlice, ScheduleStep, Stage

Members = dict[Node, tuple[Node, Shape]]  # for a value, the one that it lies in and its first cell


def is_view(node: Node) -> bool:
    """Whether a node's bytes would be its input's bytes, in the same order."""
    if not isinstance(node.op, ops.Rearrangement | ops.Relayout):
        return False
    lying = _memory_order(node.inputs[0].type)
    match node.op:
        case ops.Reshape() as reshape:
            return lying == sorted(lying) or reshape.keeps_channels(node.inputs[0].type)
        case ops.Transpose(axes):
            input_axis = (0, *(axis + 1 for axis in axes))
            return lying == [input_axis[axis] for axis in _memory_order(node.type)]
    return lying == _memory_order(node.type)


def _memory_order(value: TensorType) -> list[int]:
    """An axis of size 1 could lie anywhere, so it is left out."""
    return [axis for axis in value.memory_order if axis == 0 or value.shape[axis - 1] > 1]


def concat_members(graph: Graph) -> Members:
    """The operands that are computed straight into their `concat`.

    A view needs its bytes to lie together, so neither it nor its source can be one. A value can lie
    in only one place, so a second `concat` of it copies.
    """
    views = {node for node in graph.nodes if node.batched and is_view(node)}
    states = {node for node in graph.inputs.values() if isinstance(node.op, ops.State)}
    contiguous = views | {view.inputs[0] for view in views} | states
    members: Members = {}
    for concat in graph.nodes:
        if not isinstance(concat.op, ops.Concat):
            continue
        start = [0] * concat.type.rank
        for operand in concat.inputs:
            if operand not in contiguous and operand.type.layout is concat.type.layout:
                members.setdefault(operand, (concat, tuple(start)))
            start[concat.op.axis] += operand.shape[concat.op.axis]
    return members


@dataclass(frozen=True)
class LiveRange:
    """A buffer that has no offset yet: its size, and the first and last time that it is used."""

    shared: bool
    size: int
    first: int
    last: int


def plan_memory(stages: Sequence[Stage], batch: int, members: Members) -> dict[Node, BufferSlice]:
    steps = [step for stage in stages for step in stage.steps]
    wholes = _wholes(steps, members)
    owners = _owners(steps, wholes)
    ranges = _live_ranges(stages, batch, owners)
    buffers = {}
    for owner in list(ranges):
        if isinstance(owner.op, ops.State):
            size = ranges.pop(owner).size
            buffers[owner] = Buffer(True, 0, size, 0, len(stages) - 1, owner.op.key)
    for shared in (True, False):
        arena = {owner: live for owner, live in ranges.items() if live.shared == shared}
        for (owner, live), offset in zip(arena.items(), _offsets([*arena.values()]), strict=True):
            buffers[owner] = Buffer(shared, offset, live.size, live.first, live.last)
    batched = (node for node in owners if node.batched)
    return {node: BufferSlice(buffers[owners[node]], *wholes[node]) for node in batched}


def _wholes(steps: Sequence[ScheduleStep], members: Members) -> Members:
    """Each value is part of a whole: itself, or the outermost `concat` that it is computed into."""
    wholes = {step.node: (step.node, (0,) * step.node.type.rank) for step in steps}
    for node in reversed(wholes):  # so that a `concat` comes before its members
        if node in members:
            concat, offset = members[node]
            whole, start = wholes[concat]
            wholes[node] = (whole, tuple(map(add, start, offset)))
    return wholes


def _owners(steps: Sequence[ScheduleStep], wholes: Members) -> dict[Node, Node]:
    """The value whose buffer each lies in: its whole, or that of a view's source or a cache."""
    owners: dict[Node, Node] = {}
    for step in steps:
        if step.kernel.algorithm is Algorithm.VIEW or isinstance(step.node.op, ops.Append):
            owners[step.node] = owners[step.node.inputs[0]]
        elif step.kernel.algorithm is not Algorithm.STORE:
            owners[step.node], _ = wholes[step.node]
    return owners


def _live_ranges(
    stages: Sequence[Stage], batch: int, owners: Mapping[Node, Node]
) -> dict[Node, LiveRange]:
    """A buffer lives from the first step that touches it to the last. Tiles pass through a stage
    at different times, so a shared one lives for whole stages."""
    steps = [(number, step) for number, stage in enumerate(stages) for step in stage.steps]
    uses: dict[Node, list[int]] = defaultdict(list)
    for time, (_, step) in enumerate(steps):
        for value in (step.node, *step.operands):
            if value.batched:
                uses[owners[value]].append(time)
    ranges = {}
    for owner, times in uses.items():
        (first_stage, _), (last_stage, _) = steps[times[0]], steps[times[-1]]
        if first_stage != last_stage or stages[first_stage].split:
            ranges[owner] = LiveRange(True, _size(owner, batch), first_stage, last_stage)
        else:
            tile = stages[first_stage].tile
            ranges[owner] = LiveRange(False, _size(owner, tile), times[0], times[-1])
    return ranges


def _size(value: Node, samples: int) -> int:
    """In bytes, rounded up so that the next buffer starts on a cache line too."""
    return -(-value.type.bytes * samples // ALIGNMENT) * ALIGNMENT


def _offsets(ranges: Sequence[LiveRange]) -> list[int]:
    """Go through time as `malloc` and `free` would: each buffer takes the first gap that fits."""
    events = sorted(
        (time, is_end, index)
        for index, live in enumerate(ranges)
        for time, is_end in ((live.first, False), (live.last, True))
    )
    gaps = [(0, sum(live.size for live in ranges))]  # (start, end), in order
    found = [0] * len(ranges)
    for _, is_end, index in events:
        size = ranges[index].size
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
