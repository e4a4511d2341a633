"""Dividing the steps into stages, each with its tile size.

Early layers have large values and few weights, and want one image at a time so that it stays in the
cache. Late layers have the opposite, and want many images for each weight that is fetched. Changing
over costs a meeting of the threads. The cheapest sequence is a shortest path (Viterbi's algorithm).
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from math import ceil

from dlfc.compiler.ir import Graph, Node
from dlfc.compiler.schedule import costs
from dlfc.compiler.schedule.plan import Target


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
    can_split = target.threads > 1 and "split" not in target.without
    return [*map(Mode, dict.fromkeys(sizes)), *[Mode(batch, split=True)] * can_split]


def needed_meetings(graph: Graph) -> set[int]:
    """The steps that read a sum over the batch which the stage so far would still be adding up."""
    meetings, index, stage_start = set(), 0, 0
    latest_sum: dict[Node, int] = {}  # the last step whose sum goes into each batch-free value
    for node in graph.nodes:
        waits_for = max((latest_sum[each] for each in node.inputs if not each.batched), default=-1)
        latest_sum[node] = index if node.sums_batch else waits_for
        if node.touches_batch:
            if waits_for >= stage_start:
                meetings.add(stage_start := index)
            index += 1
    return meetings


def cheapest_modes(
    options: Sequence[Mode],
    batch: int,
    step_cost: Callable[[int, Mode], float],
    crossing: Sequence[int],
    meetings: Collection[int],
) -> list[Mode]:
    """A mode for each step. `crossing[i]` counts the elements alive just before step i, and each
    step in `meetings` must begin a stage."""

    def opening(mode: Mode) -> float:
        return costs.MEETING if mode.split or mode.tile < batch else 0

    totals = {mode: opening(mode) + step_cost(0, mode) for mode in options}
    came_from: list[dict[Mode, Mode]] = []
    for index in range(1, len(crossing)):
        best = min(totals, key=totals.__getitem__)
        # A new stage hands every live value on through memory, for the whole batch.
        changing = totals[best] + costs.CALL + costs.spill(crossing[index] * batch)
        previous = {}
        for mode in options:
            may_stay = not mode.split and index not in meetings
            stays = may_stay and totals[mode] <= changing + opening(mode)
            previous[mode] = mode if stays else best
            reached = totals[mode] if stays else changing + opening(mode)
            totals[mode] = reached + step_cost(index, mode)
        came_from.append(previous)
    path = [min(totals, key=totals.__getitem__)]
    for previous in reversed(came_from):
        path.append(previous[path[-1]])
    return path[::-1]
