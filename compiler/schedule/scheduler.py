"""From an optimized graph to a schedule for one batch size: steps, grouped into tiled stages.

Early layers have large values and few weights, and want one image at a time so that it stays in the
cache. Late layers have the opposite, and want many images for each weight that is fetched. Changing
over costs a barrier. The cheapest sequence is a shortest path (Viterbi's algorithm).
"""

import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import ceil, inf

from dlfc.compiler.base.collector import no_collection
from dlfc.compiler.ir import Graph, Node
from dlfc.compiler.ir.facts import Algorithm
from dlfc.compiler.ops import Linear, Recurrent, Weight
from dlfc.compiler.passes import Passes, for_numpy, optimized
from dlfc.compiler.schedule import choice, costs
from dlfc.compiler.schedule.memory import is_view, plan_memory
from dlfc.compiler.schedule.packing import packed, packed_by_gate
from dlfc.compiler.schedule.plan import Kernel, Schedule, ScheduleStep, Stage, Target
from dlfc.compiler.schedule.rates import BARRIER
from dlfc.compiler.schedule.workload import Workload, workload_of

ROUND_BYTES = 64 * 2**20  # of the largest value, for each thread
MOST_SAMPLES_PER_THREAD = 512


@dataclass(frozen=True)
class Mode:
    """How the threads divide a step: by tiles of samples, or by pieces of the whole batch."""

    tile: int
    split: bool = False


@no_collection()
def schedule(portable: Graph, batch: int, target: Target) -> Schedule:
    """`portable` has been through the passes that suit any back end."""
    graph = optimized(portable, numpy_passes(batch, target), target.without)
    nodes = [node for node in graph.nodes if node.touches_batch]
    maker, barriers = _StepMaker(graph, nodes, batch, target), _needed_barriers(graph)
    step_modes = _cheapest_modes(nodes, batch, target, maker.cost, barriers)
    steps = [maker.step(node, mode) for node, mode in zip(nodes, step_modes, strict=True)]
    stores = [
        ScheduleStep(node, Kernel(Algorithm.STORE), (node,), output=name)
        for name, node in graph.outputs.items()
        if node.batched
    ]
    stages = _stages(steps, step_modes, barriers, stores)
    return Schedule(graph, batch, target, stages, plan_memory(stages, batch))


def numpy_passes(batch: int, target: Target) -> Passes:
    """The layout pass puts the batch last only where each thread has many samples."""
    return for_numpy(1 if "batch_last" in target.without else batch // target.threads)


def round_size(graph: Graph, threads: int) -> int:
    """A larger batch runs in rounds of this many, so working memory stops growing with it."""
    if any(node.sums_batch for node in graph.nodes):
        return sys.maxsize  # a sum needs the whole batch
    largest = max(node.type.bytes for node in graph.nodes if node.batched)
    fitting = min(max(ROUND_BYTES // largest, 1), MOST_SAMPLES_PER_THREAD)
    power_of_two = 1 << (fitting.bit_length() - 1)  # which halves evenly into tiles
    return threads * power_of_two


class _StepMaker:
    """The best step for a node in any mode, and what that step would cost."""

    def __init__(self, graph: Graph, nodes: Sequence[Node], batch: int, target: Target) -> None:
        self._batch, self._target = batch, target
        weights = {node: node.op.key for node in graph.nodes if isinstance(node.op, Weight)}
        trained = graph.depending_on(node for node, key in weights.items() if key in target.trained)
        self._works = {node: workload_of(node, trained) for node in nodes if not is_view(node)}

    def cost(self, node: Node, mode: Mode) -> float:
        if node not in self._works:
            return 0
        if mode.split and node.sums_batch:
            return inf  # the threads would all add to one subtotal
        return self._choice(self._works[node], mode).cost

    def step(self, node: Node, mode: Mode) -> ScheduleStep:
        if node not in self._works:
            reason = "the bytes are the same"
            return ScheduleStep(node, Kernel(Algorithm.VIEW), node.inputs, reason=reason)
        work, operands = self._works[node], list(node.inputs)
        chosen = self._choice(work, mode)
        packs = isinstance(work.op, Linear) and chosen.kernel.algorithm is not Algorithm.DIRECT
        if packs and not work.sums_batch:
            operands[1] = packed(work, chosen.kernel, operands[1], self._target)
        if isinstance(work.op, Recurrent):
            operands[1:3] = (packed_by_gate(work, each, self._target) for each in operands[1:3])
        pieces = choice.pieces(work, chosen)
        return ScheduleStep(node, chosen.kernel, tuple(operands), pieces, chosen.reason)

    def _choice(self, work: Workload, mode: Mode) -> choice.Choice:
        threads = self._target.threads
        waves = costs.waves(ceil(self._batch / mode.tile), threads)
        return choice.choose(work, mode.tile, threads if mode.split else 1, waves, self._target)


def modes(batch: int, target: Target) -> list[Mode]:
    """Tile sizes that divide evenly among the threads, the whole batch, and the split."""
    sizes = [batch, ceil(batch / target.threads)]
    while sizes[-1] > 1 and "tiles" not in target.without:
        sizes.append(ceil(sizes[-1] / 2))
    found = [Mode(size) for size in dict.fromkeys(sizes)]
    if target.threads > 1 and "split" not in target.without:
        found.append(Mode(batch, split=True))
    return found


def _needed_barriers(graph: Graph) -> set[Node]:
    """The nodes that read a sum over the batch which the stage so far would still be adding up."""
    barriers, index, stage_start = set(), 0, 0
    latest_sum: dict[Node, int] = {}  # the last step whose sum goes into each batch-free value
    for node in graph.nodes:
        waits_for = max((latest_sum[each] for each in node.inputs if not each.batched), default=-1)
        latest_sum[node] = index if node.sums_batch else waits_for
        if node.touches_batch:
            if waits_for >= stage_start:
                barriers.add(node)
                stage_start = index
            index += 1
    return barriers


def _cheapest_modes(
    nodes: Sequence[Node],
    batch: int,
    target: Target,
    step_cost: Callable[[Node, Mode], float],
    barriers: Collection[Node],
) -> list[Mode]:
    """A mode for each node. The cheapest way to reach node i in mode m either stays in the stage of
    the node before, or begins a new stage after the cheapest way of all:

        total(i, m) = step(i, m) + min(total(i − 1, m), minₖ total(i − 1, k) + change(i) + open(m))
    """

    def opening(mode: Mode) -> float:
        return BARRIER if mode.split or mode.tile < batch else 0

    options = modes(batch, target)
    totals = {mode: opening(mode) + step_cost(nodes[0], mode) for mode in options}
    came_from: list[dict[Mode, Mode]] = []
    for node, alive in zip(nodes[1:], _alive_before(nodes)[1:], strict=True):
        best = min(totals, key=totals.__getitem__)
        # A new stage hands every live value on through memory, for the whole batch.
        changing = (
            totals[best] + target.rates.call + costs.spill(alive * batch, alive * batch, target)
        )
        previous = {}
        for mode in options:
            stays = _may_stay(node, mode, barriers) and totals[mode] <= changing + opening(mode)
            previous[mode] = mode if stays else best
            reached = totals[mode] if stays else changing + opening(mode)
            totals[mode] = reached + step_cost(node, mode)
        came_from.append(previous)
    path = [min(totals, key=totals.__getitem__)]
    for previous in reversed(came_from):
        path.append(previous[path[-1]])
    return path[::-1]


def _stages(
    steps: Sequence[ScheduleStep],
    step_modes: Sequence[Mode],
    barriers: Collection[Node],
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
        append(step, mode, may_stay=_may_stay(step.node, mode, barriers))
    for store in stores:
        append(store, Mode(step_modes[-1].tile), may_stay=True)
    return tuple(Stage(mode.tile, tuple(group), mode.split) for mode, group in groups)


def _may_stay(node: Node, mode: Mode, barriers: Collection[Node]) -> bool:
    """Whether it can join the stage before it. A split step reads what other threads wrote."""
    return not mode.split and node not in barriers


def _alive_before(nodes: Sequence[Node]) -> list[int]:
    """For each node, the elements of one sample that were computed earlier and are still needed."""
    last_use = {source: index for index, node in enumerate(nodes) for source in node.inputs}
    changes = [0] * (len(nodes) + 1)
    for index, node in enumerate(nodes):
        size = node.type.size if node.batched else 0
        changes[index + 1] += size
        changes[last_use.get(node, index) + 1] -= size
    return list(accumulate(changes[:-1]))
