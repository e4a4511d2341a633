"""The things that the `neurons` style draws: a column of circles, or a stack of feature maps."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from dlfc.compiler.ir import Shape as Sizes
from dlfc.viz.diagram.canvas.shapes import Box, Group, Outline, Point, Shape, circle, group
from dlfc.viz.diagram.layout.glyph import Flow
from dlfc.viz.diagram.model.parts import Part
from dlfc.viz.diagram.styles.palette import Palette
from dlfc.viz.diagram.styles.slabs import Scale
from dlfc.viz.style.theme import BLACK, mix

RADIUS = 7.5
PITCH = 20
MOST_IN_FULL = 10  # a wider layer has an ellipsis
EXTRA_PAIRS = 2  # of circles, in the widest layer
MAP_SCALE = 0.52  # of a face in the `volumes` style
MAP_OFFSET = (5, 3)  # from one map to the next: across the flow, and along it


@dataclass(frozen=True)
class Column:
    """One value, around its own middle."""

    part: Part
    drawing: Group
    units: dict[int, Point] = field(default_factory=dict)  # the circles, by their unit's index
    front: Box | None = None  # the nearest feature map

    def moved(self, x: float, y: float) -> "Column":
        units = {unit: centre.moved(x, y) for unit, centre in self.units.items()}
        return Column(
            self.part, self.drawing.moved(x, y), units, self.front and self.front.moved(x, y)
        )


def column(part: Part, shapes: Sequence[Sizes], palette: Palette, flow: Flow) -> Column:
    """`shapes` are those of all the columns, which set the scale."""
    if len(part.result.shape) == 1:
        return _circles(part, sorted({each[0] for each in shapes if len(each) == 1}), palette, flow)
    return _maps(part, Scale.of(shapes), palette, flow.point(*MAP_OFFSET))


def _circles(part: Part, widths: list[int], palette: Palette, flow: Flow) -> Column:
    theme, color = palette.theme, palette.part(part)
    slots = _shown_units(part.result.shape[0], widths)
    spread = 1.6 if widths[-1] <= MOST_IN_FULL // 2 else 1  # a tiny network can afford to be airy
    units, shapes = {}, list[Shape]()
    for slot, unit in enumerate(slots):
        across = (slot - (len(slots) - 1) / 2) * PITCH * spread
        if unit is None:
            shapes += [circle(flow.point(across + dot, 0), 1.1, theme.muted) for dot in (-5, 0, 5)]
            continue
        units[unit] = flow.point(across, 0)
        rim = mix(color, theme.wire, 0.3)
        shapes.append(circle(units[unit], RADIUS * spread, mix(theme.paper, color, 0.3), rim))
    return Column(part, group(shapes), units)


def _shown_units(width: int, widths: list[int]) -> list[int | None]:
    """All of them, or the first and the last few around a gap. Wider layers show more."""
    if width <= MOST_IN_FULL:
        return list(range(width))
    wide = [each for each in widths if each > MOST_IN_FULL]
    extra = wide.index(width) * EXTRA_PAIRS // max(1, len(wide) - 1)
    pairs = min(MOST_IN_FULL // 2 + extra, (width - 1) // 2)
    return [*range(pairs), None, *range(width - pairs, width)]


def _maps(part: Part, scale: Scale, palette: Palette, offset: Point) -> Column:
    channels, *sizes = part.result.shape
    height, width = (MAP_SCALE * scale.side(size) for size in (*sizes, 1)[:2])
    count = min(channels, 3 + channels.bit_length(), 14)
    color = palette.part(part)
    face = Box(-width / 2, -height / 2, width / 2, height / 2)
    places = (index - (count - 1) / 2 for index in range(count))
    boxes = [face.moved(place * offset.x, place * offset.y) for place in places]
    fills = [mix(palette.theme.paper, color, share) for share in (0.4, 0.65)]
    maps = [
        Outline(box.corners, fills[(count - 1 - index) % 2], mix(color, BLACK, 0.35), 0.7)
        for index, box in enumerate(boxes)
    ]
    return Column(part, group(maps), front=boxes[-1])
