"""The memory plan: an offset for every value, such that values alive together never overlap."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dlfc.compiler.ir import Node
from dlfc.compiler.schedule.plan import ALIGNMENT, Algorithm, Buffer, Place, Stage


@dataclass(frozen=True)
class Lifetime:
    size: int
    first: int
    last: int


def plan_memory(
    stages: Sequence[Stage], batch: int, members: Mapping[Node, tuple[Node, int]]
) -> dict[Node, Place]:
    steps = [(number, step) for number, stage in enumerate(stages) for step in stage.steps]
    # Each value is part of a whole (itself, or a concat), and each whole lies in an owner's buffer.
    wholes: dict[Node, tuple[Node, int]] = {}
    for _, step in reversed(steps):
        concat, channel = members.get(step.node, (step.node, 0))
        whole, start = wholes.get(concat, (concat, 0)) if concat is not step.node else (concat, 0)
        wholes[step.node] = (whole, start + channel)
    owners: dict[Node, Node] = {}
    uses: dict[Node, list[int]] = defaultdict(list)
    for time, (_, step) in enumerate(steps):
        is_view = step.kernel.algorithm is Algorithm.VIEW
        owners.setdefault(
            step.node, owners[step.node.inputs[0]] if is_view else wholes[step.node][0]
        )
        for value in (step.node, *step.operands):
            if value.batched:
                uses[owners[value]].append(time)

    # Tiles pass through a stage at different times, so a shared buffer lives for whole stages.
    arenas: dict[bool, dict[Node, Lifetime]] = {True: {}, False: {}}
    for owner, times in uses.items():
        first, last = steps[times[0]][0], steps[times[-1]][0]
        if first != last or stages[first].split:
            arenas[True][owner] = Lifetime(_padded(owner.type.bytes * batch), first, last)
        else:
            size = _padded(owner.type.bytes * stages[first].tile)
            arenas[False][owner] = Lifetime(size, times[0], times[-1])
    buffers = {
        owner: Buffer(shared, offset, life.size, life.first, life.last)
        for shared, lifetimes in arenas.items()
        for (owner, life), offset in zip(
            lifetimes.items(), offsets([*lifetimes.values()]), strict=True
        )
    }
    return {n: Place(buffers[owner], *wholes[n]) for n, owner in owners.items() if n.batched}


def _padded(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def offsets(lifetimes: Sequence[Lifetime]) -> list[int]:
    """Go through time as `malloc` and `free` would: each buffer takes the first gap that fits."""
    events = sorted(
        (time, is_end, index)
        for index, life in enumerate(lifetimes)
        for time, is_end in ((life.first, False), (life.last, True))
    )
    gaps = [(0, sum(life.size for life in lifetimes))]  # (start, end), in order
    found = [0] * len(lifetimes)
    for _, is_end, index in events:
        size = lifetimes[index].size
        if is_end:
            _release(gaps, found[index], found[index] + size)
            continue
        at = next(at for at, (start, end) in enumerate(gaps) if end - start >= size)
        found[index], end = gaps[at]
        gaps[at : at + 1] = [(found[index] + size, end)] if found[index] + size < end else []
    return found


def _release(gaps: list[tuple[int, int]], start: int, end: int) -> None:
    at = bisect(gaps, (start, end))
    if at < len(gaps) and gaps[at][0] == end:
        end = gaps.pop(at)[1]
    if at and gaps[at - 1][1] == start:
        at, start = at - 1, gaps.pop(at - 1)[0]
    gaps.insert(at, (start, end))
