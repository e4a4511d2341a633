"""The `volumes` style: each tensor is a box, and the boxes of one resolution touch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from dlfc.compiler.base.diagnostics import Error
from dlfc.viz.diagram.canvas.shapes import (
    Box,
    Group,
    Outline,
    Point,
    Shape,
    Text,
    beside,
    group,
    line,
    stacked,
    wire,
)
from dlfc.viz.diagram.layout.glyph import Flow, Glyph, Node
from dlfc.viz.diagram.layout.wrapping import wrappings
from dlfc.viz.diagram.model import wording
from dlfc.viz.diagram.model.parts import Part
from dlfc.viz.diagram.model.steps import OUTPUT
from dlfc.viz.diagram.model.view import View, flat_view
from dlfc.viz.diagram.styles.brief import Brief
from dlfc.viz.diagram.styles.captions import caption_lines
from dlfc.viz.diagram.styles.cards import tag
from dlfc.viz.diagram.styles.page import Page, best, first_legible, titled
from dlfc.viz.diagram.styles.palette import Palette
from dlfc.viz.diagram.styles.slabs import Scale, Slab
from dlfc.viz.diagram.styles.stages import Stage, most_abreast, stages_of
from dlfc.viz.style.lettering.fonts import NORMAL
from dlfc.viz.style.theme import BLACK, mix

MOST_PARTS = 26  # beyond this, closed blocks show a network's shape better than their layers do
MOST_COPIES = 6  # slabs drawn for one repeat
VECTOR_GAP = 9
HOP = 13  # the height of a skip within a stage


def volumes_page(brief: Brief) -> Page:
    if all(len(step.shape) == 1 for step in brief.steps):
        raise Error(
            f"{brief.name} has only vectors, and so no volumes to draw",
            help="use --style neurons or --style graph",
        )
    return first_legible(_pages(brief))


def _pages(brief: Brief) -> Iterator[Page]:
    for parts, depth in brief.viewer.choices(brief.depth, open_repeats=False):
        view = flat_view(parts, depth)
        if len(brief.program.outputs) == 1:
            view = view[:-1]  # the last box is plainly the output
        could_close = brief.depth is None and depth > 1
        if not could_close or len(view) <= MOST_PARTS:
            yield best(page for join in (False, True) for page in _wrapped(brief, view, join))


def _wrapped(brief: Brief, view: View, join_vectors: bool) -> Iterator[Page]:
    palette = brief.palette(view)
    abreast = most_abreast(view)
    flow = Flow(brief.direction, brief.theme.wire, gap=13 * min(abreast, 4), one_sided=True)
    scale = Scale.of([item.part.result.shape for item in view], abreast)
    floor = max(scale.slab(item.part.result.shape).reach for item in view)
    painter = _Painter(brief, palette, flow, scale, floor)
    stages = stages_of(view, join_vectors)
    nodes = [Node(painter.glyph(stage), tuple(stage.sources)) for stage in stages]
    for body, untidiness in wrappings(nodes, flow, partial(tag, palette, flow)):
        yield Page(titled(body, brief, palette), view, 5 * untidiness + 3 * join_vectors)


@dataclass(frozen=True)
class _Painter:
    brief: Brief
    palette: Palette
    flow: Flow
    scale: Scale
    floor: float  # captions start at least this far from the middle, and so line up

    def glyph(self, stage: Stage) -> Glyph:
        if stage.parts[0].lead.kind == OUTPUT:
            label = Text(wording.title(stage.parts[0]), self.brief.theme.ink, NORMAL, bold=True)
            return self.flow.boxed(group([label], "card"), label.bounds.grown(3))
        slabs = list(self.slabs(stage))
        first, last = slabs[0][1], slabs[-1][1]
        merge = next((slab for part, slab in slabs if part is stage.merge), first)
        outlines = [
            *(face for part, slab in slabs for face in self.faces(part, slab)),
            *(last.window(stage.next_kernel) if stage.next_kernel else ()),
            *self.hops(stage, slabs),
        ]
        boxes = group(
            replace(each, points=tuple(map(self.on_page, each.points))) for each in outlines
        )
        names = (name for part in stage.parts for name in self.brief.viewer.maker.layer_names(part))
        caption = self.caption(stage, boxes.bounds, max(slab.reach for _, slab in slabs))
        drawing = group([boxes, *caption], "card", names)
        top = self.on_page(merge.ridge(0.5))
        inlet, outlet = self.on_page(first.inlet), self.on_page(last.outlet)
        return Glyph(drawing, drawing.bounds, inlet, outlet, (top, top))

    def on_page(self, point: Point) -> Point:
        return self.flow.point(point.y, point.x)

    def slabs(self, stage: Stage) -> Iterator[tuple[Part, Slab]]:
        left = 0.0
        for part in stage.parts:
            copies = part.copies or (part,)
            for copy in (*copies[:-1][: MOST_COPIES - 1], copies[-1]):
                slab = replace(self.scale.slab(copy.result.shape), left=left)
                yield part, slab
                left += slab.thickness + VECTOR_GAP * (len(copy.result.shape) == 1)

    def faces(self, part: Part, slab: Slab) -> list[Outline]:
        color = self.palette.part(part)
        riders = part.shown_riders if self.palette.by_category else ()
        edge = self.brief.theme.shared if part.shares else mix(color, BLACK, 0.5)
        faces = slab.faces(color, [self.palette.step(rider) for rider in riders], edge)
        if part.shares:
            return [replace(face, dashed=bool(face.stroke), width=1.3) for face in faces]
        return faces

    def hops(self, stage: Stage, slabs: Sequence[tuple[Part, Slab]]) -> Iterator[Outline]:
        """Arcs over the stage: for its own skip, and for each closed block that holds one."""
        top = -max(slab.reach for _, slab in slabs)
        for part, slab in slabs:
            if stage.hops and part is stage.merge:
                start, end, y = slabs[0][1].ridge(0), slab.ridge(0.3), top - 1.5 * HOP
            elif self.hides_merge(part):
                start, end, y = slab.ridge(0.12), slab.ridge(0.82), top - HOP
                self.palette.explain(
                    "a block with a merge inside", self.hop(Point(0, 6), Point(11, 6), -6)
                )
            else:
                continue
            yield from (
                each for each in self.hop(start, end, y).shapes if isinstance(each, Outline)
            )

    def hides_merge(self, part: Part) -> bool:
        has_merge = any(len(self.brief.steps[index].sources) > 1 for index in part.span)
        return bool(part.children and part.scope) and has_merge

    def hop(self, start: Point, end: Point, y: float) -> Group:
        return wire([start, Point(start.x, y), Point(end.x, y), end], self.flow.color)

    def caption(self, stage: Stage, boxes: Box, reach: float) -> list[Shape]:
        """The stage's result, then its layers. A thin line leads there from a small stage."""
        theme = self.brief.theme
        result = Text(wording.shape(stage.parts[-1]), theme.ink, NORMAL, bold=True)
        text = stacked([result, *(self.entry(part, stage) for part in stage.parts)], 4)
        distance = max(reach, self.floor) + 10
        if self.flow.direction == "right":
            middle = boxes.centre.x
            text = text.moved(middle - text.bounds.centre.x, distance)
        else:
            middle = boxes.centre.y
            text = text.moved(distance, middle - text.bounds.centre.y)
        ends = [self.on_page(Point(middle, y)) for y in (reach + 4, distance - 4)]
        return [text, line(ends, theme.rule, 0.6)] if distance - reach > 18 else [text]

    def entry(self, part: Part, stage: Stage) -> Shape:
        title, shape = wording.title(part), part.result.shape
        if shape and shape == stage.parts[-1].result.shape:
            title = title if part.children else title.removesuffix(f", {shape[0]}")  # said above
        elif len(shape) == 1 and not part.lead.weight:
            title += f" {wording.shape(part)}"
        lines = caption_lines(part, title, self.palette)
        bullet = self.bullet(part).moved(0, lines[0].bounds.height / 2)
        return beside([bullet, stacked(lines, 1.5)], 3)

    def bullet(self, part: Part) -> Shape:
        """In the layer's colour, and in the proportions of its kernel."""
        rows, columns = (1, 1) if part.children else (*part.lead.kernel, 1, 1)[:2]
        height, width = (
            min(9, max(2, 6.5 * ratio**0.5)) for ratio in (rows / columns, columns / rows)
        )
        mark = Box(-width / 2, -height / 2, width / 2, height / 2)
        room = Outline(Box(-4, 0, 4, 0).corners)  # unpainted: it keeps the titles in line
        color = self.palette.part(part)
        return group([room, Outline(mark.corners, color, mix(color, BLACK, 0.3), 0.4, radius=1)])
