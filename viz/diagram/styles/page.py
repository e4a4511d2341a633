"""What a style is asked to draw, the page around its diagram, and the choice of the best page."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from dlfc.compiler.base.notation import compact, counted
from dlfc.compiler.ir.program import Program
from dlfc.viz.diagram.canvas.shapes import Box, Group, Outline, Text, group, stacked, wrapped_rows
from dlfc.viz.diagram.layout.nodes import Direction
from dlfc.viz.diagram.model.steps import DiagramStep
from dlfc.viz.diagram.model.view import View, ViewBuilder
from dlfc.viz.diagram.styles.palette import Coloring, Palette
from dlfc.viz.style.text import NORMAL, SMALL, safe_text
from dlfc.viz.style.theme import Theme

A4 = (842, 595)  # points
SMALLEST_PRINTED = 7  # the smallest text that can be read on paper, in points
LONGEST_ASPECT = 3
MARGIN = 20
TITLE_SIZE = 17
NARROWEST_LEGEND = 330
LARGE_ENOUGH = 1.05  # an enlargement beyond this does not improve a page's score
PENALTY_FACTOR = 0.92  # each point of penalty multiplies the score by this


@dataclass(frozen=True)
class DrawRequest:
    program: Program
    views: ViewBuilder
    stage: str
    depth: int | None
    theme: Theme
    direction: Direction
    coloring: Coloring

    def palette(self, view: View) -> Palette:
        total = self.program.macs if self.coloring == "macs" else self.program.params
        return Palette(self.theme, self.coloring, view, total)

    def with_downward(self) -> list["DrawRequest"]:
        """This request, and then the same flowing down, in case the first figure is too wide."""
        return [self] if self.direction == "down" else [self, replace(self, direction="down")]

    @property
    def steps(self) -> Sequence[DiagramStep]:
        return self.views.maker.steps

    @property
    def name(self) -> str:
        return safe_text(self.program.name, 48)

    @property
    def totals(self) -> str:
        facts = [counted(self.program.params, "parameter"), f"{compact(self.program.macs)} MACs"]
        if self.program.gaps:
            facts.append("counts incomplete")
        if self.stage == "backward":
            facts.append("forward and backward")
        if self.stage == "optimized":
            nodes = sum(step.is_node for step in self.steps)
            layers = counted(len(self.program.layers), "layer")
            facts.append(f"{self.stage}: {layers} in {counted(nodes, 'node')}")
        return " · ".join(facts)


@dataclass(frozen=True)
class CandidatePage:
    picture: Group
    view: View
    penalty: int = 0

    @property
    def is_legible(self) -> bool:
        """Whether its text can be read when it fills a sheet of A4, upright or on its side."""
        box = self.picture.bounds
        scale = min(A4[0] / max(box.width, box.height), A4[1] / min(box.width, box.height))
        return SMALL * scale >= SMALLEST_PRINTED

    @property
    def score(self) -> tuple[bool, float]:
        """A legible page beats any other. After that, one that is larger on a wide slide wins."""
        box = self.picture.bounds
        scale = min(A4[0] / box.width, A4[1] / box.height, LARGE_ENOUGH)
        return self.is_legible, scale * PENALTY_FACTOR**self.penalty


def best(pages: Iterable[CandidatePage]) -> CandidatePage:
    return max(pages, key=lambda page: page.score)


def first_legible(pages: Iterable[CandidatePage]) -> CandidatePage:
    """The first page that can be read, or else the last, which has the least detail."""
    for page in pages:
        if page.is_legible:
            break
    return page


def page_of(body: Group, request: DrawRequest, palette: Palette, penalty: int = 0) -> CandidatePage:
    """Put a diagram on a page, below the network's name and totals and above the legend."""
    theme = request.theme
    name = Text(request.name, theme.ink, TITLE_SIZE, bold=True)
    totals = Text(request.totals, theme.muted, NORMAL + 1)
    heading = group([stacked([name, totals], 4)], "heading")
    width = max(body.bounds.width, heading.bounds.width, NARROWEST_LEGEND)
    body = body.moved(
        width / 2 - body.bounds.centre.x, heading.bounds.bottom + 18 - body.bounds.top
    )
    legend = stacked(wrapped_rows(palette.legend(), 14, width), 6).moved(0, body.bounds.bottom + 18)
    content = group([heading, body, group([legend], "legend")])
    return CandidatePage(_on_paper(content, width, theme.paper), palette.view, penalty)


def _on_paper(content: Group, width: float, color: str) -> Group:
    """Add the background and the margins, which are wider if the page would be too narrow."""
    paper = Box(0, 0, width, content.bounds.bottom).grown(MARGIN)
    extra_width = max(0, paper.height / LONGEST_ASPECT - paper.width) / 2
    extra_height = max(0, paper.width / LONGEST_ASPECT - paper.height) / 2
    sheet = Box(0, 0, paper.width + 2 * extra_width, paper.height + 2 * extra_height)
    content = content.moved(MARGIN + extra_width, MARGIN + extra_height)
    return group([Outline(sheet.corners, color), content])
