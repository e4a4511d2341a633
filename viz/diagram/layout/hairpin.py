"""A chain whose skips nest is bent into a U, so that every skip goes straight across."""

from collections.abc import Sequence
from itertools import pairwise

from dlfc.viz.diagram.canvas.shapes import Group, Point, group, wire
from dlfc.viz.diagram.layout.glyph import Flow, Glyph, Node

SKIP_LENGTH = 70


def nested_skips(sources: Sequence[tuple[int, ...]]) -> list[tuple[int, int]]:
    """The skips from the outermost in, if there are several and the rest is one chain."""
    if any(index - 1 not in each for index, each in enumerate(sources) if index):
        return []
    skips = sorted((s, index) for index, each in enumerate(sources) for s in each if s != index - 1)
    nest = all(outer[0] < inner[0] and inner[1] < outer[1] for outer, inner in pairwise(skips))
    return skips if nest and len(skips) > 1 else []


def hairpin(nodes: Sequence[Node], flow: Flow) -> Group:
    skips = nested_skips([node.sources for node in nodes])
    glyphs = [flow.turned(node.glyph) for node in nodes]
    turn = sum(skips[-1]) // 2  # the node at the bottom, between the legs
    heights = _heights(glyphs, skips, turn, flow.gap)
    apart = max(glyph.bounds.width for glyph in glyphs) + SKIP_LENGTH
    offsets = [
        Point(
            apart * ((index >= turn) + (index > turn)) / 2 - glyph.inlet.x,
            heights[index] - glyph.sides[0].y,
        )
        for index, glyph in enumerate(glyphs)
    ]
    placed = [glyph.moved(*offset) for glyph, offset in zip(glyphs, offsets, strict=True)]
    down, (enter, leave), up = placed[turn - 1].outlet, placed[turn].sides, placed[turn + 1].outlet
    ways = [
        *([above.outlet, below.inlet] for above, below in pairwise(placed[:turn])),
        [down, Point(down.x, enter.y), enter],
        [leave, Point(up.x, leave.y), up],
        *([below.inlet, above.outlet] for below, above in pairwise(placed[turn + 1 :])),
        *([placed[source].sides[1], placed[target].sides[0]] for source, target in skips),
    ]
    wires = [wire([flow.point(*point) for point in way], flow.color) for way in ways]
    drawings = [
        n.glyph.drawing.moved(*flow.point(*at)) for n, at in zip(nodes, offsets, strict=True)
    ]
    return group([*wires, *drawings])


def _heights(
    glyphs: Sequence[Glyph], skips: list[tuple[int, int]], turn: int, gap: float
) -> dict[int, float]:
    """Where the side ports of each glyph lie. The two ends of a skip are level."""

    def step(upper: int, lower: int) -> float:
        above, below = glyphs[upper], glyphs[lower]
        return above.bounds.bottom - above.sides[0].y + gap + below.sides[0].y - below.bounds.top

    heights = dict.fromkeys(skips[0], 0.0)

    def spread(leg: range, length: float = 0) -> None:
        """Downwards from the leg's first glyph, stretched if it is shorter than `length`."""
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
    for top in range(skips[0][0], -1, -1), range(skips[0][1], len(glyphs)):
        for lower, upper in pairwise(top):
            heights[upper] = heights[lower] - step(upper, lower)
    return heights
