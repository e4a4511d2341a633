"""The page around a diagram, and choosing the diagram that suits a page."""

from collections.abc import Iterable
from dataclasses import dataclass

from dlfc.compiler.notation import compact, counted
from dlfc.compiler.program import Program
from dlfc.viz.diagram.canvas.shapes import Box, Group, Outline, Text, flowed, group, stacked
from dlfc.viz.diagram.layout.glyph import Direction
from dlfc.viz.diagram.model.parts import Part
from dlfc.viz.diagram.model.view import View, Viewer
from dlfc.viz.diagram.styles.palette import Coloring, Palette
from dlfc.viz.lettering.fonts import NORMAL, SMALL
from dlfc.viz.lettering.plain import plain
from dlfc.viz.theme import Theme

A4 = (842, 595)
SMALLEST_PRINTED = 7  # points
LONGEST_ASPECT = 3
MARGIN = 20
NARROWEST_LEGEND = 330
LARGE_ENOUGH = 1.05  # past this enlargement on a slide, tidiness matters more
UNTIDINESS_COST = 0.92


@dataclass(frozen=True)
class Brief:
    """What is to be drawn, and how."""

    program: Program
    viewer: Viewer
    stage: str
    depth: int | None
    theme: Theme
    direction: Direction
    coloring: Coloring

    def palette(self, shown: Iterable[Part]) -> Palette:
        total = self.program.macs if self.coloring == "macs" else self.program.params
        return Palette(self.theme, self.coloring, shown, total)

    @property
    def name(self) -> str:
        return plain(self.program.name, 48)

    @property
    def totals(self) -> str:
        facts = [counted(self.program.params, "parameter"), f"{compact(self.program.macs)} MACs"]
        facts += ["counts incomplete"] * bool(self.program.gaps)
        if self.stage == "backward":
            facts.append("forward and backward")
        if self.stage == "optimized":
            nodes = sum(step.is_node for step in self.viewer.maker.steps)
            layers = counted(len(self.program.layers), "layer")
            facts.append(f"{self.stage}: {layers} in {counted(nodes, 'node')}")
        return " · ".join(facts)


@dataclass(frozen=True)
class Page:
    picture: Group
    view: View
    untidiness: int = 0

    @property
    def is_legible(self) -> bool:
        """When it fills a sheet of A4, upright or on its side."""
        box = self.picture.bounds
        scale = min(A4[0] / max(box.width, box.height), A4[1] / min(box.width, box.height))
        return SMALL * scale >= SMALLEST_PRINTED

    @property
    def merit(self) -> tuple[bool, float]:
        """Legible on paper first, and then large on a slide, which lies on its side."""
        box = self.picture.bounds
        scale = min(A4[0] / box.width, A4[1] / box.height, LARGE_ENOUGH)
        return self.is_legible, scale * UNTIDINESS_COST**self.untidiness


def best(pages: Iterable[Page]) -> Page:
    return max(pages, key=lambda page: page.merit)


def first_legible(pages: Iterable[Page]) -> Page:
    """Of pages with less and less detail, the first that can be read, or else the last."""
    for page in pages:
        if page.is_legible:
            break
    return page


def titled(body: Group, brief: Brief, palette: Palette) -> Group:
    """The diagram on its paper, under the name and the totals, and above the legend."""
    theme = brief.theme
    name, totals = (
        Text(brief.name, theme.ink, 17, True),
        Text(brief.totals, theme.muted, NORMAL + 1),
    )
    heading = group([stacked([name, totals], 4)], "heading")
    width = max(body.bounds.width, heading.bounds.width, NARROWEST_LEGEND)
    body = body.moved(
        width / 2 - body.bounds.centre.x, heading.bounds.bottom + 18 - body.bounds.top
    )
    legend = stacked(flowed(palette.legend(), 14, width), 6).moved(0, body.bounds.bottom + 18)
    content = group([heading, body, group([legend], "legend")])
    paper = Box(0, 0, width, content.bounds.bottom).grown(MARGIN)
    extra_width = max(0, paper.height / LONGEST_ASPECT - paper.width) / 2
    extra_height = max(0, paper.width / LONGEST_ASPECT - paper.height) / 2
    sheet = Box(0, 0, paper.width + 2 * extra_width, paper.height + 2 * extra_height)
    content = content.moved(MARGIN + extra_width, MARGIN + extra_height)
    return group([Outline(sheet.corners, theme.paper), content])
