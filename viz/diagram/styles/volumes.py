"""The `volumes` style: each tensor is a box, and the boxes of one resolution touch."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from dlfc.compiler.base.diagnostics import Error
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
    group,
    line,
    stacked,
    wire,
)
from dlfc.viz.diagram.layout.nodes import LayoutFlow, LayoutNode, Symbol
from dlfc.viz.diagram.layout.placement import main_sources
from dlfc.viz.diagram.layout.wrapping import wrappings
from dlfc.viz.diagram.model import labels
from dlfc.viz.diagram.model.parts import Part
from dlfc.viz.diagram.model.steps import OUTPUT
from dlfc.viz.diagram.model.view import View, flat_view
from dlfc.viz.diagram.styles.cards import caption_lines, connector
from dlfc.viz.diagram.styles.cuboids import Cuboid, CuboidScale
from dlfc.viz.diagram.styles.page import CandidatePage, DrawRequest, best, first_legible, page_of
from dlfc.viz.diagram.styles.palette import Palette
from dlfc.viz.style.text import NORMAL
from dlfc.viz.style.theme import BLACK, mix

MOST_IN_A_STAGE = 5
MOST_PARTS = 26  # beyond this, closed blocks show a network's shape better than their layers do
MOST_COPIES = 6  # the most boxes that are drawn for one repeat
VECTOR_GAP = 9
ARC_HEIGHT = 13  # the height of a skip within a stage


@dataclass
class ResolutionStage:
    """Consecutive parts of one resolution. Their boxes touch."""

    parts: list[Part]
    sources: list[int]  # other stages
    merge: Part | None = None  # the part at which a skip arrives
    has_own_skip: bool = False  # whether that skip is the stage's own input
    next_kernel: Sizes = ()


def most_branches(view: View) -> int:
    """The most branches that meet in one merge."""
    return max(1, *map(len, main_sources([item.sources for item in view])))


def stages_of(view: View, join_vectors: bool) -> list[ResolutionStage]:
    readers = Counter(source for item in view for source in item.sources)
    mains = main_sources([item.sources for item in view])
    may_touch = most_branches(view) <= 2  # stacked captions would push many branches far apart
    stages: list[ResolutionStage] = []
    stage_of: list[int] = []
    for index, item in enumerate(view):
        part, sources = item.part, [stage_of[source] for source in item.sources]
        skips = [source for source in sources if source != len(stages) - 1]
        follows = mains[index] == [index - 1] and readers[index - 1] == 1
        if follows and may_touch and _can_join(stages[-1], part, bool(skips), join_vectors):
            stage = stages[-1]
            stage.parts.append(part)
            if skips:
                stage.merge, stage.has_own_skip = part, any(skip in stage.sources for skip in skips)
                stage.sources += [skip for skip in skips if skip not in stage.sources]
        else:
            stages.append(ResolutionStage([part], sources, part if len(sources) > 1 else None))
            if part.main.kind == "conv" and not part.children:
                stages[sources[0]].next_kernel = part.main.kernel
        stage_of.append(len(stages) - 1)
    return stages


def _can_join(stage: ResolutionStage, part: Part, is_merge: bool, join_vectors: bool) -> bool:
    last = stage.parts[-1]
    return (
        last.result.channels_first[1:] == part.result.channels_first[1:]
        # A sequence seldom changes its length, so each of its widths is a stage.
        and (not part.result.is_sequence or last.result.shape == part.result.shape)
        and (join_vectors or len(part.result.shape) > 1)
        and Category.INPUT not in (last.main.category, part.main.category)
        and not (is_merge and stage.merge)
        and len(stage.parts) < MOST_IN_A_STAGE
    )


def volumes_page(request: DrawRequest) -> CandidatePage:
    if all(len(step.shape) == 1 for step in request.steps):
        raise Error(
            f"{request.name} has only vectors, and so no volumes to draw",
            help="use --style neurons or --style graph",
        )
    return first_legible(_pages(request))


def _pages(request: DrawRequest) -> Iterator[CandidatePage]:
    for parts, depth in request.views.choices(request.depth, open_repeats=False):
        view = flat_view(parts, depth)
        if len(request.program.outputs) == 1:
            view = view[:-1]  # the last box is plainly the output
        could_close = request.depth is None and depth > 1
        if not could_close or len(view) <= MOST_PARTS:
            yield best(page for join in (False, True) for page in _wrapped(request, view, join))


def _wrapped(request: DrawRequest, view: View, join_vectors: bool) -> Iterator[CandidatePage]:
    palette = request.palette(view)
    branches = most_branches(view)
    flow = LayoutFlow(
        request.direction, request.theme.wire, gap=13 * min(branches, 4), one_sided=True
    )
    scale = CuboidScale.of([item.part.result.channels_first for item in view], branches)
    caption_distance = max(
        scale.cuboid(item.part.result.channels_first).half_height for item in view
    )
    painter = _VolumesPainter(request, palette, flow, scale, caption_distance)
    stages = stages_of(view, join_vectors)
    nodes = [LayoutNode(painter.symbol(stage), tuple(stage.sources)) for stage in stages]
    joining_penalty = 3 if join_vectors else 0
    for body, penalty in wrappings(
        nodes, flow, partial(connector, palette, flow), request.sheet.aspects
    ):
        yield page_of(body, request, palette, 5 * penalty + joining_penalty)


@dataclass(frozen=True)
class _VolumesPainter:
    request: DrawRequest
    palette: Palette
    flow: LayoutFlow
    scale: CuboidScale
    caption_distance: float  # from the middle; it is the same for all, so captions line up

    def symbol(self, stage: ResolutionStage) -> Symbol:
        if stage.parts[0].main.kind == OUTPUT:
            label = Text(labels.title(stage.parts[0]), self.request.theme.ink, NORMAL, bold=True)
            return self.flow.boxed(group([label], "card"), label.bounds.grown(3))
        cuboids = list(self.cuboids(stage))
        first, last = cuboids[0][1], cuboids[-1][1]
        merge = next((cuboid for part, cuboid in cuboids if part is stage.merge), first)
        outlines = [
            *(face for part, cuboid in cuboids for face in self.faces(part, cuboid)),
            *(last.window(stage.next_kernel) if stage.next_kernel else ()),
            *self.arcs(stage, cuboids),
        ]
        boxes = group(
            replace(each, points=tuple(map(self.on_page, each.points))) for each in outlines
        )
        names = (name for part in stage.parts for name in part.layers)
        caption = self.caption(
            stage, boxes.bounds, max(cuboid.half_height for _, cuboid in cuboids)
        )
        drawing = group([boxes, *caption], "card", names)
        top = self.on_page(merge.top_edge(0.5))
        inlet, outlet = self.on_page(first.inlet), self.on_page(last.outlet)
        return Symbol(drawing, drawing.bounds, inlet, outlet, (top, top))

    def on_page(self, point: Point) -> Point:
        return self.flow.point(point.y, point.x)

    def cuboids(self, stage: ResolutionStage) -> Iterator[tuple[Part, Cuboid]]:
        left = 0.0
        for part in stage.parts:
            copies = part.copies or (part,)
            for copy in (*copies[:-1][: MOST_COPIES - 1], copies[-1]):
                cuboid = replace(self.scale.cuboid(copy.result.channels_first), left=left)
                yield part, cuboid
                left += cuboid.thickness + (VECTOR_GAP if len(copy.result.shape) == 1 else 0)

    def faces(self, part: Part, cuboid: Cuboid) -> list[Outline]:
        color = self.palette.part(part)
        attached = part.shown_attached if self.palette.by_category else ()
        edge = self.request.theme.shared if part.shares else mix(color, BLACK, 0.5)
        faces = cuboid.faces(color, [self.palette.step(step) for step in attached], edge)
        if part.shares:
            return [replace(face, dashed=bool(face.stroke), width=1.3) for face in faces]
        return faces

    def arcs(
        self, stage: ResolutionStage, cuboids: Sequence[tuple[Part, Cuboid]]
    ) -> Iterator[Outline]:
        """Draw an arc for the stage's own skip connection, and for each closed block with one."""
        top = -max(cuboid.half_height for _, cuboid in cuboids)
        for part, cuboid in cuboids:
            if stage.has_own_skip and part is stage.merge:
                start, end, y = (
                    cuboids[0][1].top_edge(0),
                    cuboid.top_edge(0.3),
                    top - 1.5 * ARC_HEIGHT,
                )
            elif self.hides_merge(part):
                start, end, y = cuboid.top_edge(0.12), cuboid.top_edge(0.82), top - ARC_HEIGHT
                sample = self.arc(Point(0, 6), Point(11, 6), -6)
                self.palette.explain("a block with a merge inside", sample)
            else:
                continue
            yield from (
                each for each in self.arc(start, end, y).shapes if isinstance(each, Outline)
            )

    def hides_merge(self, part: Part) -> bool:
        has_merge = any(len(step.sources) > 1 for step in part.steps)
        return bool(part.children and part.scope) and has_merge

    def arc(self, start: Point, end: Point, y: float) -> Group:
        return wire([start, Point(start.x, y), Point(end.x, y), end], self.flow.color)

    def caption(self, stage: ResolutionStage, boxes: Box, half_height: float) -> list[Shape]:
        """Write the stage's shape and layers. A thin line joins a small stage to its caption."""
        theme = self.request.theme
        result = Text(labels.shape(stage.parts[-1]), theme.ink, NORMAL, bold=True)
        text = stacked([result, *(self.entry(part, stage) for part in stage.parts)], 4)
        distance = max(half_height, self.caption_distance) + 10
        if self.flow.direction == "right":
            middle = boxes.centre.x
            text = text.moved(middle - text.bounds.centre.x, distance)
        else:
            middle = boxes.centre.y
            text = text.moved(distance, middle - text.bounds.centre.y)
        ends = [self.on_page(Point(middle, y)) for y in (half_height + 4, distance - 4)]
        return [text, line(ends, theme.rule, 0.6)] if distance - half_height > 18 else [text]

    def entry(self, part: Part, stage: ResolutionStage) -> Shape:
        title, shape = labels.title(part), part.result.shape
        if shape and shape == stage.parts[-1].result.shape:
            if not part.children:  # the caption has the channels
                title = title.removesuffix(f", {part.result.channels_first[0]}")
        elif len(shape) == 1 and not part.main.weight:
            title += f" {labels.shape(part)}"
        lines = caption_lines(part, title, self.palette)
        bullet = self.bullet(part).moved(0, lines[0].bounds.height / 2)
        return beside([bullet, stacked(lines, 1.5)], 3)

    def bullet(self, part: Part) -> Shape:
        """A small mark in the layer's colour, with the proportions of its kernel."""
        rows, columns = (1, 1) if part.children else (*part.main.kernel, 1, 1)[:2]
        height, width = (
            min(9, max(2, 6.5 * ratio**0.5)) for ratio in (rows / columns, columns / rows)
        )
        mark = Box(-width / 2, -height / 2, width / 2, height / 2)
        room = Outline(Box(-4, 0, 4, 0).corners)  # invisible; it keeps the titles aligned
        color = self.palette.part(part)
        return group([room, Outline(mark.corners, color, mix(color, BLACK, 0.3), 0.4, radius=1)])
