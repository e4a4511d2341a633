"""Dividing the steps into stages, each with its tile size.

Early layers have large values and few weights, and want one image at a time so that it stays in the
cache. Late layers have the opposite, and want many images for each weight that is fetched. Changing
over costs a meeting of the threads. The cheapest sequence is a shortest path (Viterbi's algorithm).
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import ceil

from dlfc.compiler.ir import Graph, Node
from dlfc.compiler.schedule import costs
from dlfc.compiler.schedule.plan import ScheduleStep, Stage, Target


@dataclass(frozen=True)
class Mode:
    """How the threads divide a step: by tiles of samples, or by pieces of the whole batch."""

    tile: int
    split: bool = False


def modes(batch: int, target: Target) -> list[Mode]:
    """Tile sizes that share out evenly, the whole batch on one thread, and the split."""
    sizes = [batch, ceil(batch / target.threads)]
    while sizes[-1] > 1 and "tiles" not in target.without:
        sizes.append(ceil(sizes[-1] / 2))
    found = [Mode(size) for size in dict.fromkeys(sizes)]
    if target.threads > 1 and "split" not in target.without:
        found.append(Mode(batch, split=True))
    return found


def needed_meetings(graph: Graph) -> set[Node]:
    """The nodes that read a sum over the batch which the stage so far would still be adding up."""
    meetings, index, stage_start = set(), 0, 0
    latest_sum: dict[Node, int] = {}  # the last step whose sum goes into each batch-free value
    for node in graph.nodes:
        waits_for = max((latest_sum[each] for each in node.inputs if not each.batched), default=-1)
        latest_sum[node] = index if node.sums_batch else waits_for
        if node.touches_batch:
            if waits_for >= stage_start:
                meetings.add(node)
                stage_start = index
            index += 1
    return meetings


def cheapest_modes(
    nodes: Sequence[Node],
    options: Sequence[Mode],
    batch: int,
    step_cost: Callable[[Node, Mode], float],
    meetings: Collection[Node],
) -> list[Mode]:
    """A mode for each node. The cheapest way to reach node i in mode m either stays in the stage of
    the node before, or begins a new stage after the cheapest way of all:

        total(i, m) = step(i, m) + min(total(i − 1, m), minₖ total(i − 1, k) + change(i) + open(m))
    """

    def opening(mode: Mode) -> float:
        return costs.MEETING if mode.split or mode.tile < batch else 0

    totals = {mode: opening(mode) + step_cost(nodes[0], mode) for mode in options}
    came_from: list[dict[Mode, Mode]] = []
    for node, alive in zip(nodes[1:], _alive_before(nodes)[1:], strict=True):
        best = min(totals, key=totals.__getitem__)
        # A new stage hands every live value on through memory, for the whole batch.
        changing = totals[best] + costs.CALL + costs.spill(alive * batch)
        previous = {}
        for mode in options:
            stays = _may_stay(node, mode, meetings) and totals[mode] <= changing + opening(mode)
            previous[mode] = mode if stays else best
            reached = totals[mode] if stays else changing + opening(mode)
            totals[mode] = reached + step_cost(node, mode)
        came_from.append(previous)
    path = [min(totals, key=totals.__getitem__)]
    for previous in reversed(came_from):
        path.append(previous[path[-1]])
    return path[::-1]


def stages(
    steps: Sequence[ScheduleStep],
    step_modes: Sequence[Mode],
    meetings: Collection[Node],
    stores: Sequence[ScheduleStep],
) -> tuple[Stage, ...]:
    """Neighbouring steps of one mode make a stage. The stores join the last one, if they can."""
    groups: list[tuple[Mode, list[ScheduleStep]]] = []

    def append(step: ScheduleStep, mode: Mode, *, may_stay: bool) -> None:
        if not (groups and may_stay and groups[-1][0] == mode):
            groups.append((mode, []))
        groups[-1][1].append(step)

    for step, wanted in zip(steps, step_modes, strict=True):
        mode = wanted if len(step.pieces) > 1 else Mode(wanted.tile)  # one piece cannot be shared
        append(step, mode, may_stay=_may_stay(step.node, mode, meetings))
    for store in stores:
        append(store, Mode(step_modes[-1].tile), may_stay=True)
    return tuple(Stage(mode.tile, tuple(group), mode.split) for mode, group in groups)


def _may_stay(node: Node, mode: Mode, meetings: Collection[Node]) -> bool:
    """Whether it can join the stage before it. A split step reads what other threads wrote."""
    return not mode.split and node not in meetings


def _alive_before(nodes: Sequence[Node]) -> list[int]:
    """For each node, the elements of one sample that were computed earlier and are still needed."""
    last_use = {source: index for index, node in enumerate(nodes) for source in node.inputs}
    changes = [0] * (len(nodes) + 1)
    for index, node in enumerate(nodes):
        size = node.type.size if node.batched else 0
        changes[index + 1] += size
        changes[last_use.get(node, index) + 1] -= size
    return list(accumulate(changes[:-1]))
