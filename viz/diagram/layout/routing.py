"""The second half of a layered layout: orthogonal (right-angled) wires between the placed nodes.

A wire runs sideways only in a *channel*, the gap between two rows. The wires that run sideways out
of one node or into one node form a *bus*, and each bus gets a *track*, a height in its channel.
A skip connection that cannot go straight down gets a *lane* outside the nodes that it passes.
Short skips get their lanes first, so that longer ones lie outside them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from dlfc.viz.diagram.canvas.shapes import Group, Point, group
from dlfc.viz.diagram.layout.nodes import LEFT, PORT, RIGHT, LayoutFlow, LayoutNode, Symbol
from dlfc.viz.diagram.layout.placement import Placement, rows_of

LANE_GAP = 11
TRACK_GAP = 8  # between sideways wires in one channel
CLEARANCE = 4  # between a wire and what it passes

Obstacle = tuple[float, float, int]  # from, to, and the node whose box or wire it is
Run = tuple[float, float]  # the x where a wire enters a channel, and the x where it leaves


@dataclass
class _Route:
    source: int
    target: int
    x: float  # where it passes the rows between the two
    side: int | None = None  # where it enters the target, if not at the inlet


def arranged(nodes: Sequence[LayoutNode], flow: LayoutFlow) -> Symbol:
    """Lay out the nodes and wires as one symbol, with the first inlet and the last outlet."""
    router = _Router(nodes, flow)
    symbols = [
        node.symbol.moved(*flow.point(*router.offset(index))) for index, node in enumerate(nodes)
    ]
    wires = map(router.drawn, router.routes)
    drawing = group([*wires, *(symbol.drawing for symbol in symbols if symbol.drawing.shapes)])
    first, last = symbols[0], symbols[-1]
    return Symbol(drawing, drawing.bounds, first.inlet, last.outlet, first.sides, arrow=False)


def between_ports(nodes: Sequence[LayoutNode], last: int, flow: LayoutFlow) -> Symbol:
    """Lay out the inside of a frame. The source −1 is its entry, and node `last` its result."""
    # The entry goes first, so every position grows by one.
    shifted = [LayoutNode(node.symbol, tuple(x + 1 for x in node.sources)) for node in nodes]
    return arranged([LayoutNode(PORT), *shifted, LayoutNode(PORT, (last + 1,))], flow)


class _Router:
    def __init__(self, nodes: Sequence[LayoutNode], flow: LayoutFlow) -> None:
        self.flow = flow
        self.rows = rows_of(nodes)
        self.nodes = [LayoutNode(flow.turned(node.symbol), node.sources) for node in nodes]
        self.axes = Placement(self.nodes, self.rows).axes
        self.members: list[list[int]] = [[] for _ in range(max(self.rows) + 1)]
        self.blocked: list[list[Obstacle]] = [[] for _ in self.members]  # for each row
        for index, row in enumerate(self.rows):
            self.members[row].append(index)
            self.blocked[row].append((*self.extent(index), index))
        self.routes = self.planned()
        # How many wires leave each source for the nodes below each channel.
        self.fan_out = Counter((route.source, self.rows[route.target] - 1) for route in self.routes)
        self.tracks = self.channel_tracks()
        self.tops, self.bottoms = self.row_positions(has_exit=nodes[-1].symbol is PORT)

    def extent(self, index: int) -> tuple[float, float]:
        symbol = self.nodes[index].symbol
        shift = self.axes[index] - symbol.inlet.x
        return symbol.bounds.left + shift, symbol.bounds.right + shift

    def planned(self) -> list[_Route]:
        routes = [
            _Route(source, target, self.axes[source])
            for target, node in enumerate(self.nodes)
            for source in node.sources
        ]
        skips: dict[tuple[int, int], list[_Route]] = defaultdict(list)
        for route in routes:
            passed = self.blocked[self.rows[route.source] + 1 : self.rows[route.target]]
            if all(self.is_free(row, route.x, route.x, route.source) for row in passed):
                for row in passed:
                    row.append((route.x, route.x, route.source))
            else:
                skips[route.source, self.lane_side(route)].append(route)
        for (_, side), shared in sorted(skips.items(), key=lambda each: len(self.span(each[1]))):
            self.add_lane(shared, side)
        for route in routes:
            route.side = self.entry_side(route)
        return routes

    @staticmethod
    def is_free(row: list[Obstacle], start: float, end: float, own: int) -> bool:
        return all(
            owner == own or right + CLEARANCE < start or end < left - CLEARANCE
            for left, right, owner in row
        )

    def lane_side(self, route: _Route) -> int:
        """A skip passes on the left if it is an earlier operand than the main one."""
        sources = self.nodes[route.target].sources
        main = max(sources, key=lambda source: self.rows[source])
        is_before = sources.index(route.source) < sources.index(main)
        return LEFT if is_before or self.flow.one_sided else RIGHT

    def span(self, routes: list[_Route]) -> range:
        last = max(self.rows[route.target] for route in routes)
        return range(self.rows[routes[0].source] + 1, last + 1)

    def add_lane(self, routes: list[_Route], side: int) -> None:
        """Give one lane to the wires that carry one value on the same side."""
        rows = [self.blocked[row] for row in self.span(routes)]
        edges = [extent[side] for row in rows for extent in row]
        x = min(edges) - LANE_GAP if side == LEFT else max(edges) + LANE_GAP
        for row in rows:
            row.append((x, x, routes[0].source))
        for route in routes:
            route.x = x

    def entry_side(self, route: _Route) -> int | None:
        """The side port at which a wire enters a merge, or None if it has to use the inlet."""
        node, row = self.nodes[route.target], self.rows[route.target]
        side = LEFT if route.x < self.axes[route.target] else RIGHT
        port = node.symbol.sides[side].x - node.symbol.inlet.x + self.axes[route.target]
        clearance = port - route.x if side == LEFT else route.x - port
        is_lane = route.x != self.axes[route.source]
        if len(node.sources) < 2 or clearance < LANE_GAP - 1:
            return None
        if not is_lane and (len(node.sources) > 2 or self.flow.one_sided):
            return None
        boxes = [(*self.extent(index), index) for index in self.members[row]]
        start, end = sorted((port, route.x))
        return side if self.is_free(boxes, start, end, route.target) else None

    def turns(self, route: _Route) -> list[tuple[int, int, float, float]]:
        """Each sideways run: the row above it, the node whose bus it joins, from x and to x."""
        start, end = self.axes[route.source], self.axes[route.target]
        found = []
        if abs(start - route.x) > 0.01:
            found.append((self.rows[route.source], route.source, start, route.x))
        if route.side is None and abs(route.x - end) > 0.01:
            row = self.rows[route.target] - 1
            bus = route.source if self.fan_out[route.source, row] > 1 else route.target
            found.append((row, bus, route.x, end))
        return found

    def channel_tracks(self) -> list[dict[int, int]]:
        """For each channel, the track of each bus."""
        buses: list[dict[int, list[Run]]] = [defaultdict(list) for _ in self.members]
        for route in self.routes:
            for row, bus, start, end in self.turns(route):
                buses[row][bus].append((start, end))
        # Forks go above joins, since their nodes are in an earlier row.
        return [
            tracks({bus: each[bus] for bus in sorted(each, key=lambda bus: (self.rows[bus], bus))})
            for each in buses
        ]

    def row_positions(self, has_exit: bool) -> tuple[list[float], list[float]]:
        tops, bottoms, y = [], [], 0.0
        for members, buses in zip(self.members, self.tracks, strict=True):
            if has_exit and members is self.members[-1]:
                y -= self.flow.gap / 3  # no arrowhead needs room there
            tops.append(y)
            y += max((self.nodes[index].symbol.bounds.height for index in members), default=0)
            bottoms.append(y)
            y += self.flow.gap + TRACK_GAP * (max(buses.values(), default=-1) + 1)
        return tops, bottoms

    def offset(self, index: int) -> Point:
        symbol, row = self.nodes[index].symbol, self.rows[index]
        middle = (self.tops[row] + self.bottoms[row]) / 2
        return Point(self.axes[index] - symbol.inlet.x, middle - symbol.bounds.centre.y)

    def drawn(self, route: _Route) -> Group:
        target = self.nodes[route.target].symbol
        points = [self.nodes[route.source].symbol.outlet.moved(*self.offset(route.source))]
        for row, bus, start, end in self.turns(route):
            y = self.bottoms[row] + TRACK_GAP * (self.tracks[row][bus] + 1)
            points += [Point(start, y), Point(end, y)]
        port = target.inlet if route.side is None else target.sides[route.side]
        port = port.moved(*self.offset(route.target))
        points += [Point(points[-1].x, port.y), port]
        return self.flow.wire(points, target.arrow)


def tracks(buses: Mapping[int, Sequence[Run]]) -> dict[int, int]:
    """Give each bus in a channel a track. Buses share a track unless they would touch."""
    found: dict[int, int] = {}
    taken: list[tuple[float, float, int]] = []
    for bus in _from_the_top(buses):
        start, end = min(map(min, buses[bus])), max(map(max, buses[bus]))
        touched = (track for left, right, track in taken if left <= end and start <= right)
        found[bus] = max(touched, default=-1) + 1
        taken.append((start, end, found[bus]))
    return found


def _from_the_top(buses: Mapping[int, Sequence[Run]]) -> Iterator[int]:
    """Order the buses so that a wire leaves an x before another arrives at the same x."""
    leaves = {bus: {round(start) for start, _ in runs} for bus, runs in buses.items()}
    joins = {bus: {round(end) for _, end in runs} for bus, runs in buses.items()}
    waiting = list(buses)

    def is_ready(bus: int) -> bool:
        return all(joins[bus].isdisjoint(leaves[other]) for other in waiting if other != bus)

    while waiting:
        bus = next(filter(is_ready, waiting), waiting[0])  # no order suits two that swap places
        waiting.remove(bus)
        yield bus
