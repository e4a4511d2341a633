"""From an optimized graph to a schedule for one batch size."""

import sys
from collections.abc import Sequence
from math import ceil, inf

from dlfc.compiler.ir import Graph, Node
from dlfc.compiler.ops import Linear, Weight
from dlfc.compiler.passes import Passes, for_numpy, optimized
from dlfc.compiler.schedule import choice, costs, tiling
from dlfc.compiler.schedule.memory import plan_memory
from dlfc.compiler.schedule.packing import packed
from dlfc.compiler.schedule.plan import Algorithm, Kernel, Schedule, ScheduleStep, Target
from dlfc.compiler.schedule.sharing import concat_members, is_view
from dlfc.compiler.schedule.tiling import Mode
from dlfc.compiler.schedule.work import Work, work_of

ROUND_BYTES = 64 * 2**20  # of the largest value, for each thread
MOST_SAMPLES_PER_THREAD = 512


def schedule(portable: Graph, batch: int, target: Target) -> Schedule:
    """`portable` has been through the passes that suit any back end."""
    graph = optimized(portable, numpy_passes(batch, target), target.without)
    nodes = [node for node in graph.nodes if node.touches_batch]
    maker, meetings = _StepMaker(graph, nodes, batch, target), tiling.needed_meetings(graph)
    modes = tiling.cheapest_modes(nodes, tiling.modes(batch, target), batch, maker.cost, meetings)
    steps = [maker.step(node, mode) for node, mode in zip(nodes, modes, strict=True)]
    stores = [
        ScheduleStep(node, Kernel(Algorithm.STORE), (node,), output=name)
        for name, node in graph.outputs.items()
        if node.batched
    ]
    stages = tiling.stages(steps, modes, meetings, stores)
    members = {} if "concat_in_place" in target.without else concat_members(graph)
    return Schedule(graph, batch, target, stages, plan_memory(stages, batch, members))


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
        self._works = {node: work_of(node, trained) for node in nodes if not is_view(node)}

    def cost(self, node: Node, mode: Mode) -> float:
        if node not in self._works:
            return 0
        if mode.split and node.sums_batch:
            return inf  # the threads would all add to one subtotal
        return self._choice(self._works[node], mode).cost

    def step(self, node: Node, mode: Mode) -> ScheduleStep:
        if node not in self._works:
            return ScheduleStep(
                node, Kernel(Algorithm.VIEW), node.inputs, reason="the bytes are the same"
            )
        work, operands = self._works[node], list(node.inputs)
        chosen = self._choice(work, mode)
        if isinstance(work.op, Linear) and not work.sums_batch:
            operands[1] = packed(work, chosen.kernel, operands[1], self._target)
        pieces = choice.pieces(work, chosen)
        return ScheduleStep(node, chosen.kernel, tuple(operands), pieces, chosen.reason)

    def _choice(self, work: Work, mode: Mode) -> choice.Choice:
        threads = self._target.threads
        turns = costs.turns(ceil(self._batch / mode.tile), threads)
        return choice.choose(work, mode.tile, threads if mode.split else 1, turns, self._target)
