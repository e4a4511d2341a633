"""Bending a chain with nested skip connections into a U, so that each skip goes straight across."""

from collections.abc import Sequence
from itertools import pairwise

from dlfc.viz.diagram.canvas.shapes import Group, Point, group
from dlfc.viz.diagram.layout.nodes import (
    LEFT,
    RIGHT,
    LayoutFlow,
    LayoutNode,
    Symbol,
    is_chain,
    skips_of,
)

SKIP_LENGTH = 70


def nested_skips(sources: Sequence[tuple[int, ...]]) -> list[tuple[int, int]]:
    """The skips from the outermost inwards. Empty unless several nest around a single chain."""
    skips = sorted(skips_of(sources))
    nest = all(outer[0] < inner[0] and inner[1] < outer[1] for outer, inner in pairwise(skips))
    return skips if is_chain(sources) and nest and len(skips) > 1 else []


def u_shape(nodes: Sequence[LayoutNode], flow: LayoutFlow) -> Group:
    skips = nested_skips([node.sources for node in nodes])
    symbols = [flow.turned(node.symbol) for node in nodes]
    turn = sum(skips[-1]) // 2  # the node at the bottom, between the legs
    heights = _heights(symbols, skips, turn, flow.gap)
    apart = max(symbol.bounds.width for symbol in symbols) + SKIP_LENGTH
    axes = [0.0] * turn + [apart / 2] + [apart] * (len(nodes) - turn - 1)
    placed = [
        flow.shifted(symbol, axes[index] - symbol.inlet.x, heights[index] - symbol.sides[0].y)
        for index, symbol in enumerate(symbols)
    ]
    return group([*map(flow.wire, _paths(placed, skips, turn)), *(each.drawing for each in placed)])


def _paths(placed: Sequence[Symbol], skips: list[tuple[int, int]], turn: int) -> list[list[Point]]:
    """The wires go down one leg and up the other. On the way up they enter by the outlets."""
    down, (enter, leave), up = placed[turn - 1].outlet, placed[turn].sides, placed[turn + 1].outlet
    return [
        *([above.outlet, below.inlet] for above, below in pairwise(placed[:turn])),
        [down, Point(down.x, enter.y), enter],
        [leave, Point(up.x, leave.y), up],
        *([below.inlet, above.outlet] for below, above in pairwise(placed[turn + 1 :])),
        *([placed[source].sides[RIGHT], placed[target].sides[LEFT]] for source, target in skips),
    ]


def _heights(
    symbols: Sequence[Symbol], skips: list[tuple[int, int]], turn: int, gap: float
) -> dict[int, float]:
    """The y of each symbol's side ports. The two ends of a skip get the same y."""

    def step(upper: int, lower: int) -> float:
        above, below = symbols[upper], symbols[lower]
        return above.bounds.bottom - above.sides[0].y + gap + below.sides[0].y - below.bounds.top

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
