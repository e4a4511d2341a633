"""A ladder: values go down one rail, turn at the foot, and gradients come back up the other.

Each rung holds a forward glyph and its backward one. A wire between neighbours goes straight; any
other takes a lane outside its rail, which leaves the middle free for the links across.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from dlfc.viz.diagram.canvas.shapes import Group, Point, Shape, centred_on, group, wire
from dlfc.viz.diagram.layout.glyph import LEFT, RIGHT, Flow, Glyph, skips_of
from dlfc.viz.diagram.layout.routing import LANE_GAP, LEVEL_GAP

SHORTEST_LINK = 34
LABEL_GAP = 3
TURN_DEPTH = 17


@dataclass(frozen=True)
class Rung:
    """One of a list in which each comes after its sources."""

    forward: Glyph
    backward: Glyph | None = None
    sources: tuple[int, ...] = ()
    receivers: tuple[int, ...] = ()  # the sources that it hands a gradient back to
    link: Shape | None = None  # the label of the link across, if there is one
    turn: Shape | None = None  # the label of the turn, at the last rung


@dataclass(frozen=True)
class Rails:
    flow: Flow
    backward_color: str
    link_color: str

    def length(self, rung: Rung) -> float:
        return 2 * _reach(self.glyphs(rung)) + self.flow.gap

    def glyphs(self, rung: Rung) -> list[Glyph]:
        """In the layout's terms, with the inlet at x = 0 and the side ports at y = 0."""
        turned = (self.flow.turned(glyph) for glyph in (rung.forward, rung.backward) if glyph)
        return [_shifted(glyph, -glyph.inlet.x, -glyph.sides[0].y, self.flow) for glyph in turned]


def ladder(rungs: Sequence[Rung], rails: Rails) -> Group:
    return _Ladder(rungs, rails).drawn()


class _Ladder:
    def __init__(self, rungs: Sequence[Rung], rails: Rails) -> None:
        self.rungs, self.rails, self.flow = rungs, rails, rails.flow
        self.backward_flow = replace(rails.flow, color=rails.backward_color)
        self.lanes = _lanes(rungs)
        self.forward: dict[int, Glyph] = {}
        self.backward: dict[int, Glyph] = {}
        self.forks: list[float] = []  # below each rung, where its lane branches off
        self.place([rails.glyphs(rung) for rung in rungs])
        self.left = min(glyph.bounds.left for glyph in self.forward.values())
        self.right = max((glyph.bounds.right for glyph in self.backward.values()), default=0)

    def place(self, pairs: Sequence[Sequence[Glyph]]) -> None:
        apart = (
            max(pair[0].bounds.right for pair in pairs)
            + self.link_length()
            - min((pair[1].bounds.left for pair in pairs if len(pair) > 1), default=0)
        )
        y = 0.0
        for index, pair in enumerate(pairs):
            middle = y + _reach(pair)
            self.forward[index] = _shifted(pair[0], 0, middle, self.flow)
            if len(pair) > 1:
                self.backward[index] = _shifted(pair[1], apart, middle, self.flow)
            y = middle + max(glyph.bounds.bottom for glyph in pair) + self.flow.gap
            if index in self.lanes:  # room for the fork
                y += self.flow.gap - LEVEL_GAP / 2
            self.forks.append(y - self.flow.gap + 2)

    def link_length(self) -> float:
        labels = (rung.link.bounds for rung in self.rungs if rung.link)
        needs = (self.flow.size(box).x + 14 for box in labels)
        return max([SHORTEST_LINK, *needs])

    def drawn(self) -> Group:
        shapes: list[Shape] = []
        for index, rung in enumerate(self.rungs):
            shapes += [*self.wires(index, rung), *self.link(index, rung), *self.turn(index, rung)]
        glyphs = [*self.forward.values(), *self.backward.values()]
        return group([*shapes, *(glyph.drawing for glyph in glyphs)])

    def wires(self, target: int, rung: Rung) -> Iterator[Group]:
        for source in rung.sources:
            yield self.flow.wire(self.way(source, target, LEFT))
        for source in rung.receivers:  # a gradient retraces the way of its value, in mirror image
            way = self.way(source, target, RIGHT)[::-1]
            yield self.backward_flow.wire(way, self.backward[source].arrow)

    def way(self, source: int, target: int, side: int) -> list[Point]:
        rail = self.forward if side == LEFT else self.backward
        start = rail[source].outlet
        if source == target - 1:
            return [start, rail[target].inlet]
        offset = LANE_GAP * (self.lanes[source] + 1.3)
        x = self.left - offset if side == LEFT else self.right + offset
        fork, port = self.forks[source], rail[target].sides[side]
        return [start, Point(start.x, fork), Point(x, fork), Point(x, port.y), port]

    def link(self, index: int, rung: Rung) -> Iterator[Shape]:
        if rung.link:
            start, end = self.forward[index].sides[RIGHT], self.backward[index].sides[LEFT]
            way = [self.flow.point(*start), self.flow.point(*end)]
            yield wire(way, self.rails.link_color, dashed=True)
            yield self.above(rung.link, end.moved(-self.link_length() / 2, 0))

    def turn(self, index: int, rung: Rung) -> Iterator[Shape]:
        if rung.turn:
            forward, backward = self.forward[index], self.backward[index]
            start, end = forward.outlet, backward.outlet
            depth = self.flow.size(rung.turn.bounds).y
            y = max(start.y, end.y) + TURN_DEPTH
            yield self.backward_flow.wire([start, (start.x, y), (end.x, y), end])
            yield self.above(rung.turn, Point((start.x + end.x) / 2, y + depth + 2 * LABEL_GAP))

    def above(self, label: Shape, point: Point) -> Shape:
        half = self.flow.size(label.bounds).y / 2
        return centred_on(label, self.flow.point(point.x, point.y - half - LABEL_GAP))


def _shifted(glyph: Glyph, x: float, y: float, flow: Flow) -> Glyph:
    """A turned glyph's measures are in the layout's terms, but its drawing is in the page's."""
    return replace(glyph.moved(x, y), drawing=glyph.drawing.moved(*flow.point(x, y)))


def _reach(pair: Sequence[Glyph]) -> float:
    return -min(glyph.bounds.top for glyph in pair)


def _lanes(rungs: Sequence[Rung]) -> dict[int, int]:
    """One lane carries a value to all its far readers. Short ones lie innermost, so they nest."""
    ends = dict(skips_of([rung.sources for rung in rungs]))  # each source's last far reader
    lanes: dict[int, int] = {}
    for source in sorted(ends, key=lambda source: (ends[source] - source, source)):
        taken = {lanes[each] for each in lanes if each < ends[source] and source < ends[each]}
        lanes[source] = min(set(range(len(taken) + 1)) - taken)
    return lanes
