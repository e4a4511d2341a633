"""Bending a ladder into a U with two straight legs, so that each skip goes straight across."""

from collections.abc import Sequence
from itertools import pairwise

from dlfc.viz.diagram.canvas.shapes import Group, Point
from dlfc.viz.diagram.layout.heads import ROW_GAP, SIDE_GAP, Sketch
from dlfc.viz.diagram.layout.ladder import Ladder
from dlfc.viz.diagram.layout.nodes import LEFT, RIGHT, LayoutFlow, Symbol

SKIP_LENGTH = 70


def u_shape(nodes: Sequence[Symbol], ladder: Ladder, flow: LayoutFlow) -> Group:
    sketch, trunk = Sketch(nodes, flow), ladder.trunk
    symbols = [sketch.nodes[node] for node in trunk]
    skips = [(rung.source, rung.target) for rung in ladder.rungs]
    turn = _turn(ladder)
    rungs = [[sketch.nodes[node].bounds for node in rung.nodes] for rung in ladder.rungs]
    heights = _heights(symbols, skips, turn, flow.gap, _least_steps(sketch, ladder, turn))
    leg = max(symbol.bounds.width for symbol in symbols) + 3
    lengths = [sum(box.width + SIDE_GAP for box in rung) - SIDE_GAP for rung in rungs]
    apart = leg + max(SKIP_LENGTH, max(lengths) + 2 * SIDE_GAP)
    axes = [0.0] * turn + [apart / 2] + [apart] * (len(trunk) - turn - 1)
    placed = [sketch.put(node, axes[place], heights[place]) for place, node in enumerate(trunk)]
    sketch.paths += _trunk_paths(placed, turn)
    for (source, target, chain), length in zip(ladder.rungs, lengths, strict=True):
        row, edge = [placed[source]], (apart - length) / 2
        for node in chain:
            row.append(sketch.put_beside(node, edge, heights[source], RIGHT))
            edge = row[-1].bounds.right + SIDE_GAP
        links = pairwise([*row, placed[target]])
        sketch.paths += [[one.sides[RIGHT], other.sides[LEFT]] for one, other in links]
    for place, heads in ladder.heads.items():
        side, edge = (LEFT, -leg / 2) if place < turn else (RIGHT, apart + leg / 2)
        sketch.put_heads(heads, placed[place].sides[side], edge, side)
    sketch.put_joins(ladder.joins)
    return sketch.drawing()


def can_bend(ladder: Ladder) -> bool:
    """Whether every result that a join collects lies on the right, where the joins stand."""
    left = (x for place, heads in ladder.heads.items() if place < _turn(ladder) for x in heads)
    operands = {operand for join in ladder.joins for operand in join.operands}
    return operands.isdisjoint(node for head in left for node in head.nodes())


def _turn(ladder: Ladder) -> int:
    """The place at the bottom, between the legs. The heads under the last rung go to its right."""
    source, target, _ = ladder.rungs[-1]
    return min([(source + target) // 2, *(x for x in ladder.heads if source < x < target)])


def _least_steps(sketch: Sketch, ladder: Ladder, turn: int) -> dict[int, float]:
    """Spread the legs so that neighbouring heads, and neighbouring rungs, clear each other."""
    rooms = sorted((place, sketch.room_for(heads)) for place, heads in ladder.heads.items())
    rungs = [
        (rung.source, max((sketch.nodes[x].bounds.height for x in rung.nodes), default=0))
        for rung in ladder.rungs
    ]
    rungs.append((turn, sketch.nodes[ladder.trunk[turn]].bounds.height))
    least: dict[int, float] = {}
    for column in [x for x in rooms if x[0] < turn], [x for x in rooms if x[0] >= turn], rungs:
        for (start, one), (stop, other) in pairwise(column):
            for place in range(start, stop):
                step = ((one + other) / 2 + ROW_GAP) / (stop - start)
                least[place] = max(step, least.get(place, 0))
    return least


def _trunk_paths(placed: Sequence[Symbol], turn: int) -> list[list[Point]]:
    """The wires go down one leg and up the other. On the way up they enter by the outlets."""
    down, (enter, leave), up = placed[turn - 1].outlet, placed[turn].sides, placed[turn + 1].outlet
    return [
        *([above.outlet, below.inlet] for above, below in pairwise(placed[:turn])),
        [down, Point(down.x, enter.y), enter],
        [leave, Point(up.x, leave.y), up],
        *([below.inlet, above.outlet] for below, above in pairwise(placed[turn + 1 :])),
    ]


def _heights(
    symbols: Sequence[Symbol],
    skips: list[tuple[int, int]],
    turn: int,
    gap: float,
    least: dict[int, float],
) -> dict[int, float]:
    """The y of each symbol's side ports. The two ends of a skip get the same y.

    `least` has the least distance from a place to the next.
    """

    def step(upper: int, lower: int) -> float:
        above, below = symbols[upper], symbols[lower]
        own = above.bounds.bottom - above.sides[0].y + gap + below.sides[0].y - below.bounds.top
        return max(own, least.get(min(upper, lower), 0))

    heights = dict.fromkeys(skips[0], 0.0)

    def spread(leg: range, length: float = 0) -> None:
        """Place a leg below its first symbol, with wider gaps if it is shorter than `length`."""
        slack = max(0, length - sum(step(*pair) for pair in pairwise(leg))) / max(1, len(leg) - 1)
        for upper, lower in pairwise(leg):
            heights[lower] = heights[upper] + step(upper, lower) + slack

    for outer, inner in pairwise(skips):
        legs = range(outer[0], inner[0] + 1), range(outer[1], inner[1] - 1, -1)
        length = max(sum(step(*pair) for pair in pairwise(leg)) for leg in legs)
        for leg in legs:
            spread(leg, length)
    spread(range(skips[-1][0], turn))
    spread(range(skips[-1][1], turn, -1))
    heights[turn] = max(heights[foot] + step(foot, turn) for foot in (turn - 1, turn + 1))
    for top in range(skips[0][0], -1, -1), range(skips[0][1], len(symbols)):
        for lower, upper in pairwise(top):
            heights[upper] = heights[lower] - step(upper, lower)
    return heights
