"""From an optimized graph to a schedule for one batch size."""

import sys
from collections.abc import Sequence
from itertools import accumulate
from math import ceil, inf

from dlfc.compiler.ir import Graph, Node
from dlfc.compiler.ops import Linear, Weight
from dlfc.compiler.passes import Passes, for_numpy, optimized
from dlfc.compiler.schedule import choice, costs, tiling
from dlfc.compiler.schedule.costs import Work
from dlfc.compiler.schedule.memory import plan_memory
from dlfc.compiler.schedule.packing import packed
from dlfc.compiler.schedule.plan import Algorithm, Kernel, Schedule, Stage, Step, Target
from dlfc.compiler.schedule.sharing import concat_members, is_view
from dlfc.compiler.schedule.tiling import Mode

ROUND_BYTES = 64 * 2**20  # of the largest value, for each thread
MOST_SAMPLES_PER_THREAD = 512


def round_size(graph: Graph, threads: int) -> int:
    """A larger batch runs in rounds of this many, so working memory stops growing with it."""
    if any(node.sums_batch for node in graph.nodes):
        return sys.maxsize  # a sum needs the whole batch
    largest = max(node.type.bytes for node in graph.nodes if node.batched)
    fitting = min(max(ROUND_BYTES // largest, 1), MOST_SAMPLES_PER_THREAD)
    return threads << (fitting.bit_length() - 1)


def numpy_passes(batch: int, target: Target) -> Passes:
    return for_numpy(1 if "batch_last" in target.without else batch // target.threads)


def schedule(portable: Graph, batch: int, target: Target) -> Schedule:
    graph = optimized(portable, numpy_passes(batch, target), target.without)
    nodes = [node for node in graph.nodes if node.touches_batch]
    views = set(filter(is_view, nodes))
    trained = graph.depending_on(
        n for n in graph.nodes if isinstance(n.op, Weight) and n.op.key in target.trained
    )
    works = [None if node in views else choice.work_of(node, trained) for node in nodes]

    def step_cost(index: int, mode: Mode) -> float:
        if (work := works[index]) is None:
            return 0
        if mode.split and work.sums_batch:
            return inf  # the threads would all add to one subtotal
        return _choose(work, mode, batch, target).cost

    options, meetings = tiling.modes(batch, target), tiling.needed_meetings(graph)
    modes = tiling.cheapest_modes(options, batch, step_cost, _alive(nodes), meetings)
    groups: list[tuple[Mode, list[Step]]] = []
    for index, (node, work, mode) in enumerate(zip(nodes, works, modes, strict=True)):
        step = _step(node, work, mode, batch, target)
        mode = mode if len(step.pieces) > 1 else Mode(mode.tile)  # one piece cannot be shared out
        _append(groups, mode, step, meets=index in meetings)
    for name, node in graph.outputs.items():
        if node.batched:
            store = Step(node, Kernel(Algorithm.STORE), (node,), output=name)
            _append(groups, Mode(groups[-1][0].tile), store)
    stages = tuple(Stage(mode.tile, tuple(steps), mode.split) for mode, steps in groups)
    members = {} if "concat_in_place" in target.without else concat_members(graph, views)
    return Schedule(graph, batch, target, stages, plan_memory(stages, batch, members))


def _choose(work: Work, mode: Mode, batch: int, target: Target) -> choice.Choice:
    turns = costs.turns(ceil(batch / mode.tile), target.threads)
    return choice.choose(work, mode.tile, target.threads if mode.split else 1, turns, target)


def _step(node: Node, work: Work | None, mode: Mode, batch: int, target: Target) -> Step:
    if work is None:
        return Step(node, Kernel(Algorithm.VIEW), node.inputs, reason="the bytes are the same")
    chosen = _choose(work, mode, batch, target)
    operands = list(node.inputs)
    if isinstance(work.op, Linear) and not work.sums_batch:
        operands[1] = packed(work, chosen.kernel, operands[1], target)
    return Step(node, chosen.kernel, tuple(operands), choice.pieces(work, chosen), chosen.reason)


def _append(
    groups: list[tuple[Mode, list[Step]]], mode: Mode, step: Step, *, meets: bool = False
) -> None:
    if not groups or groups[-1][0] != mode or mode.split or meets:
        groups.append((mode, []))
    groups[-1][1].append(step)


def _alive(nodes: Sequence[Node]) -> list[int]:
    """For each node, the elements of one sample that were computed earlier and are still needed."""
    last_use = {source: index for index, node in enumerate(nodes) for source in node.inputs}
    changes = [0] * (len(nodes) + 1)
    for index, node in enumerate(nodes):
        size = node.type.size if node.batched else 0
        changes[index + 1] += size
        changes[last_use.get(node, index) + 1] -= size
    return list(accumulate(changes[:-1]))
