"""The `neurons` style, as textbooks draw it: a circle for each unit and an edge for each weight.

Each layer's result is a *column*: circles for a vector, or a stack of rectangles for feature maps.
The first half of this file draws columns and what joins them. The second half lays them out.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from math import isfinite
from typing import TYPE_CHECKING, Any

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import times
from dlfc.compiler.ir import Shape as Sizes
from dlfc.compiler.ir.program import Category
from dlfc.viz.diagram.canvas.shapes import (
    Box,
    Group,
    Outline,
    Point,
    Shape,
    Text,
    beside,
    centred_on,
    circle,
    group,
    line,
    stacked,
    top_aligned,
)
from dlfc.viz.diagram.layout.nodes import LayoutFlow, is_chain, skips_of
from dlfc.viz.diagram.model import labels
from dlfc.viz.diagram.model.parts import Part
from dlfc.viz.diagram.model.steps import OUTPUT
from dlfc.viz.diagram.model.view import View
from dlfc.viz.diagram.styles.cards import caption_lines
from dlfc.viz.diagram.styles.cuboids import CuboidScale
from dlfc.viz.diagram.styles.page import CandidatePage, DrawRequest, first_legible, page_of
from dlfc.viz.diagram.styles.palette import Palette
from dlfc.viz.style.text import NORMAL, SMALL
from dlfc.viz.style.theme import BLACK, mix

if TYPE_CHECKING:
    from numpy.typing import NDArray

RADIUS = 7.5
PITCH = 20
MOST_IN_FULL = 10  # a wider layer has an ellipsis
EXTRA_PAIRS = 2  # of circles, in the widest layer
MAP_SCALE = 0.52  # of a face in the `volumes` style
MAP_OFFSET = (5, 3)  # from one map to the next: across the flow, and along it
Weights = Mapping[str, "NDArray[Any]"]

SMALLEST_CELL = 3.6
MOST_UNFOLDED = 13  # columns
MOST_COLUMNS = 24
MOST_ROWS = 3
FORMULA_SIZE = 13
EDGE_LENGTH = {"right": 105, "down": 75}  # columns of a page are shorter than its rows
FUNNEL_LENGTH = 40  # between feature maps and circles
SKIP_GAP = 11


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


def column(part: Part, shapes: Sequence[Sizes], palette: Palette, flow: LayoutFlow) -> Column:
    """Draw a part's result. The `shapes` of all the columns set the scale."""
    if len(part.result.channels_first) == 1:
        return _circles(part, sorted({each[0] for each in shapes if len(each) == 1}), palette, flow)
    return _maps(part, CuboidScale.of(shapes), palette, flow.point(*MAP_OFFSET))


def _circles(part: Part, widths: list[int], palette: Palette, flow: LayoutFlow) -> Column:
    theme, color = palette.theme, palette.part(part)
    slots = _shown_units(part.result.shape[0], widths)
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


def neurons_page(request: DrawRequest, weights: Weights | None) -> CandidatePage:
    view = _chain(request)
    painter = _NeuronsPainter(request, view, weights)
    return first_legible(painter.page(rows) for rows in range(1, MOST_ROWS + 1))


def _chain(request: DrawRequest) -> View:
    """The layers one after another, if this style can show them."""
    steps = request.steps
    if not any(step.category is Category.DENSE and len(step.shape) == 1 for step in steps):
        if any(step.category is Category.DENSE and step.is_sequence for step in steps):
            raise _refusal(request, "its dense layers work on sequences, and not on a vector")
        raise _refusal(request, "it has no dense layer")
    for fold, most in (False, MOST_UNFOLDED), (True, MOST_COLUMNS):
        view = tuple(item for item in request.views.layers(fold) if item.part.main.kind != OUTPUT)
        if len(view) <= most and not any(item.part.children for item in view):
            if not is_chain([item.sources for item in view]):
                raise _refusal(request, "it has branches side by side")
            return view
    raise _refusal(request, "it has too many layers")


def _is_numbered(part: Part) -> bool:
    """As in the equations, a table that is only looked up has no number among the layers."""
    return bool(part.main.weight) and part.main.category is not Category.EMBEDDING


def _refusal(request: DrawRequest, reason: str) -> Error:
    has_maps = any(len(step.shape) > 1 for step in request.steps)
    return Error(
        f"the neurons style cannot show {request.name}: {reason}",
        help="use --style graph or --style volumes" if has_maps else "use --style graph",
    )


@dataclass(frozen=True)
class _CaptionedColumn:
    """A column with its caption, and the label of the weights that lead to it."""

    column: Column
    caption: Group
    label: Group | None


class _NeuronsPainter:
    def __init__(self, request: DrawRequest, view: View, weights: Weights | None) -> None:
        self.request, self.view, self.weights = request, view, weights
        self.flow = LayoutFlow(request.direction, request.theme.wire)
        self.palette = request.palette(view)
        self.skips = skips_of([item.sources for item in view])
        self.results = {layer.name for layer in request.program.outputs.values()}
        parts = [item.part for item in view]
        shapes = [part.result.channels_first for part in parts]
        numbers = accumulate(part.count if _is_numbered(part) else 0 for part in parts)
        self.places = [
            _CaptionedColumn(
                column(part, shapes, self.palette, self.flow),
                self.caption(part, number),
                self.label(part, number),
            )
            for part, number in zip(parts, numbers, strict=True)
        ]

    def page(self, rows: int) -> CandidatePage:
        """Draw the network in so many rows. Each row repeats the last column of the one before."""
        last = len(self.view) - 1
        passed = {index for source, target in self.skips for index in range(source + 1, target)}
        free = set(range(last + 1)) - passed
        evens = (last * row / rows for row in range(rows + 1))
        cuts = sorted({min((abs(index - even), index) for index in free)[1] for even in evens})
        drawn = [self.row(range(start, end + 1)) for start, end in pairwise(cuts)]
        body = stacked(drawn, 26) if self.flow.direction == "right" else top_aligned(drawn, 48)
        return page_of(body, self.request, self.palette)

    def places_in(self, span: range) -> list[_CaptionedColumn]:
        first, *others = (self.places[index] for index in span)
        if span.start:  # its counts must not show twice
            again = Text("continued", self.request.theme.muted)
            first = replace(first, caption=self.lines([first.caption.shapes[0], again]))
        return [first, *others]

    def row(self, span: range) -> Group:
        places = self.places_in(span)
        positions = list(accumulate((self.pitch(*pair) for pair in pairwise(places)), initial=0.0))
        columns = [
            place.column.moved(*self.flow.point(0, at))
            for place, at in zip(places, positions, strict=True)
        ]
        half_width = max(self.flow.across(each.drawing) for each in columns) / 2
        behind, in_front = self.links(columns)
        cards = [
            group(
                [each.drawing, self.aside(place.caption, at, half_width + 12)],
                "card",
                each.part.layers,
            )
            for each, place, at in zip(columns, places, positions, strict=True)
        ]
        formulas = [
            self.aside(place.label, (start + end) / 2, -half_width - 8)
            for place, (start, end) in zip(places[1:], pairwise(positions), strict=True)
            if place.label
        ]
        clear = half_width + 8 + max((self.flow.across(label) for label in formulas), default=0)
        skips = self.arcs(dict(zip(span, zip(columns, positions, strict=True), strict=True)), clear)
        return group([*behind, *cards, *in_front, *formulas, *skips])

    def pitch(self, before: _CaptionedColumn, after: _CaptionedColumn) -> float:
        """The distance between two columns, with room for their drawings, captions and edges."""
        along = self.flow.along
        drawings = (along(before.column.drawing) + along(after.column.drawing)) / 2
        captions = (along(before.caption) + along(after.caption)) / 2
        edges = 0.0
        if after.label:
            edges = max(EDGE_LENGTH[self.flow.direction], along(after.label) + 16)
        funnel = FUNNEL_LENGTH if bool(before.column.units) != bool(after.column.units) else 16
        return max(drawings + funnel, captions + 12, edges)

    def aside(self, shape: Shape, along: float, across: float) -> Shape:
        """Centre a shape at `along`, with its nearer edge at `across`."""
        middle = across + self.flow.across(shape) / 2 * (1 if across > 0 else -1)
        return centred_on(shape, self.flow.point(middle, along))

    def links(self, columns: Sequence[Column]) -> tuple[list[Shape], list[Shape]]:
        """What is painted behind the columns, and what in front."""
        behind, in_front = list[Shape](), list[Shape]()
        for before, after in pairwise(columns):
            if is_fully_connected(before, after):
                edges = dense_edges(before, after, self.palette, self.weights)
                behind.append(group(edges, "edges"))
            elif before.front and after.front and after.part.main.kernel:
                in_front += kernel_window(before, after, self.palette, self.flow)
            else:
                behind += plain_link(before, after, self.palette)
        return behind, in_front

    def arcs(self, placed: dict[int, tuple[Column, float]], clear: float) -> Iterator[Shape]:
        """Draw the skip connections outside the formulas, and long ones outside short ones."""
        lanes = dict.fromkeys(placed, clear)
        for source, target in sorted(self.skips, key=lambda skip: skip[1] - skip[0]):
            if source in placed and target in placed:
                lane = max(lanes[index] for index in range(source, target)) + SKIP_GAP
                lanes |= dict.fromkeys(range(source, target), lane)
                (first, start), (last, end) = placed[source], placed[target]
                path = [
                    (-self.flow.across(first.drawing) / 2 - 2, start + 4),
                    (-lane, start + 4),
                    (-lane, end - 4),
                    (-self.flow.across(last.drawing) / 2 - 2, end - 4),
                ]
                yield self.flow.wire(path)

    def caption(self, part: Part, number: int) -> Group:
        ink = self.request.theme.ink
        if len(part.result.channels_first) > 1:
            value: Shape = Text(labels.shape(part), ink, NORMAL, bold=True)
        else:
            letter, index = ("h", f"({number})") if number else ("x", "")
            if part.result.name in self.results:
                letter, index = "ŷ", ""
            elif not part.main.weight and number:
                letter, index = "z", ""  # between layers: flattened, or summed
            value = self.formula(letter, index, labels.shape(part))
        return self.lines([value, *caption_lines(part, labels.title(part), self.palette)])

    def lines(self, lines: list[Shape]) -> Group:
        return stacked(lines, 2.5, centred=self.flow.direction == "right")

    def label(self, part: Part, number: int) -> Group | None:
        if part.main.category is not Category.DENSE:
            return None
        index = f"({number - part.count + 1}…{number})" if part.copies else f"({number})"
        return self.formula("W", index, times(part.main.weight))

    def formula(self, letter: str, index: str, sizes: str) -> Group:
        """Write W⁽¹⁾ ∈ ℝ¹²⁰ˣ⁴⁰⁰ with ordinary text, which stays searchable in an SVG."""
        ink = self.request.theme.ink
        raised = Point(0, -4)
        name = [Text(letter, ink, FORMULA_SIZE, bold=True)]
        if index:
            name.append(Text(index, ink, SMALL, at=raised))
        space = [Text("ℝ", ink, FORMULA_SIZE), Text(sizes, ink, SMALL, at=raised)]
        return beside([beside(name, 0.5), Text("∈", ink, FORMULA_SIZE - 2), beside(space, 0.5)], 3)
