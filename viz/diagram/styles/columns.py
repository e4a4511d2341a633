"""The pieces of the `neurons` style: columns, and the edges and windows that join them.

Each layer's result is a *column*: circles for a vector, or a stack of rectangles for feature maps.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import isfinite
from typing import TYPE_CHECKING, Any

from dlfc.compiler.ir import Shape as Sizes
from dlfc.compiler.ir.program import Category
from dlfc.viz.diagram.canvas.shapes import (
    Box,
    Group,
    Outline,
    Point,
    Shape,
    circle,
    group,
    line,
)
from dlfc.viz.diagram.layout.nodes import LayoutFlow
from dlfc.viz.diagram.model.parts import Part
from dlfc.viz.diagram.styles.cuboids import CuboidScale
from dlfc.viz.diagram.styles.palette import Palette
from dlfc.viz.style.theme import BLACK, mix

if TYPE_CHECKING:
    from numpy.typing import NDArray

RADIUS = 7.5
PITCH = 20
MOST_IN_FULL = 10  # a wider layer has an ellipsis
EXTRA_PAIRS = 2  # of circles, in the widest layer
SLIM_PAIRS = 2
SLIM_MAPS = 0.7
MAP_SCALE = 0.52  # of a face in the `volumes` style
MAP_OFFSET = (5, 3)  # from one map to the next: across the flow, and along it
Weights = Mapping[str, "NDArray[Any]"]

SMALLEST_CELL = 3.6


@dataclass(frozen=True)
class Column:
    """The drawing of one layer's result, centred on the origin."""

    part: Part
    drawing: Group
    units: dict[int, Point] = field(default_factory=dict)  # the circles, by their unit's index
    front: Box | None = None  # the nearest feature map

    def moved(self, x: float, y: float) -> "Column":
        units = {unit: centre.moved(x, y) for unit, centre in self.units.items()}
        return Column(
            self.part, self.drawing.moved(x, y), units, self.front and self.front.moved(x, y)
        )


def column(
    part: Part, shapes: Sequence[Sizes], palette: Palette, flow: LayoutFlow, slim: bool = False
) -> Column:
    """Draw a part's result. The `shapes` of all the columns set the scale. A `slim` one, for a
    narrow page, has fewer circles or smaller maps."""
    if len(part.result.channels_first) == 1:
        widths = sorted({each[0] for each in shapes if len(each) == 1})
        return _circles(part, widths, palette, flow, slim)
    scale, offset = CuboidScale.of(shapes), flow.point(*MAP_OFFSET)
    if slim:
        scale = replace(scale, face=scale.face * SLIM_MAPS)
    return _maps(part, scale, palette, offset)


def _circles(
    part: Part, widths: list[int], palette: Palette, flow: LayoutFlow, slim: bool
) -> Column:
    theme, color = palette.theme, palette.part(part)
    width = part.result.shape[0]
    slots = _shown_units(width, widths)
    if slim and width > 2 * SLIM_PAIRS + 1:
        slots = [*range(SLIM_PAIRS), None, *range(width - SLIM_PAIRS, width)]
    spread = 1.6 if widths[-1] <= MOST_IN_FULL // 2 else 1  # a tiny network is drawn larger
    units, shapes = {}, list[Shape]()
    for slot, unit in enumerate(slots):
        across = (slot - (len(slots) - 1) / 2) * PITCH * spread
        if unit is None:
            shapes += [circle(flow.point(across + dot, 0), 1.1, theme.muted) for dot in (-5, 0, 5)]
            continue
        units[unit] = flow.point(across, 0)
        rim = mix(color, theme.wire, 0.3)
        shapes.append(circle(units[unit], RADIUS * spread, palette.tint(color, 0.3, rim), rim))
    return Column(part, group(shapes), units)


def _shown_units(width: int, widths: list[int]) -> list[int | None]:
    """The units to draw: all, or the first and last few, with None for the gap between them."""
    if width <= MOST_IN_FULL:
        return list(range(width))
    wide = [each for each in widths if each > MOST_IN_FULL]
    extra = wide.index(width) * EXTRA_PAIRS // max(1, len(wide) - 1)
    pairs = min(MOST_IN_FULL // 2 + extra, (width - 1) // 2)
    return [*range(pairs), None, *range(width - pairs, width)]


def _maps(part: Part, scale: CuboidScale, palette: Palette, offset: Point) -> Column:
    channels, *sizes = part.result.channels_first
    height, width = (MAP_SCALE * scale.side(size) for size in (*sizes, 1)[:2])
    count = min(channels, 3 + channels.bit_length(), 14)
    color = palette.part(part)
    face = Box(-width / 2, -height / 2, width / 2, height / 2)
    places = (index - (count - 1) / 2 for index in range(count))
    boxes = [face.moved(place * offset.x, place * offset.y) for place in places]
    fills = [palette.tint(color, fraction) for fraction in (0.4, 0.65)]
    maps = [
        Outline(box.corners, fills[(count - 1 - index) % 2], mix(color, BLACK, 0.35), 0.7)
        for index, box in enumerate(boxes)
    ]
    return Column(part, group(maps), front=boxes[-1])


def is_fully_connected(before: Column, after: Column) -> bool:
    return bool(before.units and after.units) and after.part.main.category is Category.DENSE


def dense_edges(
    before: Column, after: Column, palette: Palette, weights: Weights | None
) -> list[Shape]:
    """Join each circle to each of the next column. Weights, if given, set colours and widths."""
    theme = palette.theme
    pairs = [(output, source) for output in after.units for source in before.units]

    def edge(pair: tuple[int, int], color: str, width: float) -> Shape:
        output, source = pair
        return line([before.units[source], after.units[output]], color, width)

    if weights is None:
        shade, width = (0.5, 0.45) if len(pairs) > 40 else (0.8, 0.8)
        grey = mix(theme.paper, theme.wire, shade)
        return [edge(pair, grey, width) for pair in pairs]
    for meaning, color in ("positive weight", theme.positive), ("negative weight", theme.negative):
        palette.explain(meaning, line([Point(0, 0), Point(14, 0)], color, 1.8))
    matrix = weights[after.part.main.weight_name]
    values = {pair: value for pair in pairs if isfinite(value := float(matrix[pair]))}
    largest = max(map(abs, values.values()), default=0) or 1
    shapes: list[Shape] = []
    for pair, value in sorted(values.items(), key=lambda each: abs(each[1])):  # large ones on top
        strength, color = abs(value) / largest, theme.positive if value > 0 else theme.negative
        color = mix(theme.paper, color, 0.25 + 0.75 * strength)
        shapes.append(edge(pair, color, 0.4 + 1.3 * strength))
    return shapes


def kernel_window(before: Column, after: Column, palette: Palette, flow: LayoutFlow) -> list[Shape]:
    """The cells that a kernel reads, and lines to the one cell that it writes."""
    layer = after.part.main
    if layer.kind == "conv_transpose":  # it reads one cell and writes a whole window
        before, after = after, before
    assert before.front and after.front
    ink, face = palette.theme.ink, before.front
    rows, columns = (*layer.kernel, 1)[:2]
    cell = max(SMALLEST_CELL, face.height / before.part.result.channels_first[1])
    cell = min(cell, 0.8 * face.height / rows, 0.8 * face.width / columns)
    # A pool's window is drawn low and a convolution's high, so that they do not meet on one map.
    height = 0.8 if after.part.main.category is Category.POOLING else 0.2
    left = face.left + 0.7 * (face.width - columns * cell)
    top = face.top + height * (face.height - rows * cell)
    box = Box(left, top, left + columns * cell, top + rows * cell)
    tip = Point(
        after.front.left + 0.25 * after.front.width, after.front.top + height * after.front.height
    )
    _, second, third, fourth = box.corners
    corners = (second, third) if flow.direction == "right" else (fourth, third)
    return [
        *(line([corner, tip], ink, 0.5) for corner in corners),
        Outline(box.corners, palette.theme.paper, ink, 0.9),
        Outline(Box(*tip, *tip).grown(1).corners, ink),
    ]


def plain_link(before: Column, after: Column, palette: Palette) -> list[Shape]:
    """Join matching units one to one, or else join the ends of the two columns."""
    color = palette.theme.wire
    if before.units and before.units.keys() == after.units.keys():
        return [
            line([start, after.units[unit]], color, 0.6) for unit, start in before.units.items()
        ]
    ends = zip(_ends(before), _ends(after), strict=True)
    return [line(pair, color, 0.7, dashed=True) for pair in ends]


def _ends(column: Column) -> tuple[Point, Point]:
    """The middles of its first and its last circle or map."""
    first, last = column.drawing.shapes[0], column.drawing.shapes[-1]
    offset = column.drawing.offset
    return first.bounds.centre.moved(*offset), last.bounds.centre.moved(*offset)
