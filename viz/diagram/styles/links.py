"""What joins two columns of the `neurons` style: edges, a kernel's window, or a funnel."""

from collections.abc import Mapping
from math import isfinite
from typing import TYPE_CHECKING, Any

from dlfc.compiler.ir.program import Category
from dlfc.viz.diagram.canvas.shapes import Box, Outline, Point, Shape, line
from dlfc.viz.diagram.layout.glyph import Flow
from dlfc.viz.diagram.styles.columns import Column
from dlfc.viz.diagram.styles.palette import Palette
from dlfc.viz.style.theme import mix

if TYPE_CHECKING:
    from numpy.typing import NDArray

Weights = Mapping[str, "NDArray[Any]"]

SMALLEST_CELL = 3.6


def is_mesh(before: Column, after: Column) -> bool:
    return bool(before.units and after.units) and after.part.lead.category is Category.DENSE


def edges(before: Column, after: Column, palette: Palette, weights: Weights | None) -> list[Shape]:
    """From every circle to every circle: grey, or by the sign and the size of its weight."""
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
    matrix = weights[after.part.lead.weight_name]
    values = {pair: value for pair in pairs if isfinite(value := float(matrix[pair]))}
    largest = max(map(abs, values.values()), default=0) or 1
    shapes: list[Shape] = []
    for pair, value in sorted(values.items(), key=lambda each: abs(each[1])):  # the strong on top
        strength, color = abs(value) / largest, theme.positive if value > 0 else theme.negative
        color = mix(theme.paper, color, 0.25 + 0.75 * strength)
        shapes.append(edge(pair, color, 0.4 + 1.3 * strength))
    return shapes


def window(before: Column, after: Column, palette: Palette, flow: Flow) -> list[Shape]:
    """The cells that a kernel reads, and lines to the one cell that it writes."""
    layer = after.part.lead
    if layer.kind == "conv_transpose":  # one cell stamps the kernel on the result
        before, after = after, before
    assert before.front and after.front
    ink, face = palette.theme.ink, before.front
    rows, columns = (*layer.kernel, 1)[:2]
    cell = max(SMALLEST_CELL, face.height / before.part.result.shape[1])
    cell = min(cell, 0.8 * face.height / rows, 0.8 * face.width / columns)
    # Pools read low and convolutions high, so that the two do not meet on one map.
    height = 0.8 if after.part.lead.category is Category.POOLING else 0.2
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
    """Unit to unit where they match; otherwise two lines from one outline to the other."""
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
