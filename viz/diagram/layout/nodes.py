"""What a layout arranges: drawings with places for wires to meet them.

Every layout is worked out as if values flowed down the page. For a flow to the right, x and y are
swapped on the way in and swapped back on the way out.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from dlfc.viz.diagram.canvas.shapes import ORIGIN, Box, Group, Point, wire

Direction = Literal["down", "right"]

LEFT, RIGHT = 0, 1  # a glyph's sides


@dataclass(frozen=True)
class Symbol:
    drawing: Group
    bounds: Box
    inlet: Point
    outlet: Point  # straight downstream of the inlet
    sides: tuple[Point, Point]  # where a skip may enter: left and right, or top and bottom
    arrow: bool = True  # false where a wire goes on inside
    keep_with_previous: bool = False  # better not wrapped away from what comes before it

    def moved(self, x: float, y: float) -> "Symbol":
        return replace(
            self,
            drawing=self.drawing.moved(x, y),
            bounds=self.bounds.moved(x, y),
            inlet=self.inlet.moved(x, y),
            outlet=self.outlet.moved(x, y),
            sides=(self.sides[0].moved(x, y), self.sides[1].moved(x, y)),
        )


# Where a wire enters or leaves a frame or a column.
PORT = Symbol(Group(()), Box(0, 0, 0, 0), ORIGIN, ORIGIN, (ORIGIN, ORIGIN), arrow=False)


@dataclass(frozen=True)
class LayoutNode:
    """One of a list in which each comes after its sources."""

    symbol: Symbol
    sources: tuple[int, ...] = ()


def is_chain(sources: Sequence[tuple[int, ...]]) -> bool:
    """Whether every node but the first reads the one before it."""
    return all(index - 1 in operands for index, operands in enumerate(sources) if index)


def skips_of(sources: Sequence[tuple[int, ...]]) -> list[tuple[int, int]]:
    """The source and the target of each wire that does not join neighbours."""
    return [
        (source, target)
        for target, operands in enumerate(sources)
        for source in operands
        if source != target - 1
    ]


@dataclass(frozen=True)
class LayoutFlow:
    direction: Direction
    color: str  # of the wires
    gap: float = 15  # between a glyph and the next
    one_sided: bool = False  # all skips pass on the left, or overhead

    def point(self, x: float, y: float) -> Point:
        """From the page to the layout, or back."""
        return Point(x, y) if self.direction == "down" else Point(y, x)

    def size(self, box: Box) -> Point:
        """Across the flow, and along it."""
        return self.point(box.width, box.height)

    def wire(self, way: Iterable[tuple[float, float]], arrow: bool = True) -> Group:
        """On the page, along a way that is in the layout's terms."""
        return wire([self.point(*point) for point in way], self.color, arrow)

    def turned(self, symbol: Symbol) -> Symbol:
        """The glyph's measures in the layout's terms. Its drawing stays as it is."""
        box = symbol.bounds
        return replace(
            symbol,
            bounds=Box(*self.point(box.left, box.top), *self.point(box.right, box.bottom)),
            inlet=self.point(*symbol.inlet),
            outlet=self.point(*symbol.outlet),
            sides=(self.point(*symbol.sides[0]), self.point(*symbol.sides[1])),
        )

    def boxed(self, drawing: Group, body: Box) -> Symbol:
        """A glyph whose wires meet the middles of the sides of `body`."""
        x, y = body.centre
        top, bottom = Point(x, body.top), Point(x, body.bottom)
        left, right = Point(body.left, y), Point(body.right, y)
        if self.direction == "down":
            return Symbol(drawing, drawing.bounds, top, bottom, (left, right))
        return Symbol(drawing, drawing.bounds, left, right, (top, bottom))
