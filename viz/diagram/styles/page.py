"""The page around a diagram, and choosing the diagram that suits a page."""

from collections.abc import Iterable
from dataclasses import dataclass

from dlfc.viz.diagram.canvas.shapes import Box, Group, Outline, Text, flowed, group, stacked
from dlfc.viz.diagram.model.view import View
from dlfc.viz.diagram.styles.brief import Brief
from dlfc.viz.diagram.styles.palette import Palette
from dlfc.viz.style.lettering.fonts import NORMAL, SMALL

A4 = (842, 595)  # points
SMALLEST_PRINTED = 7  # points, of text
LONGEST_ASPECT = 3
MARGIN = 20
TITLE_SIZE = 17
NARROWEST_LEGEND = 330
LARGE_ENOUGH = 1.05  # past this enlargement on a slide, tidiness matters more
UNTIDINESS_COST = 0.92  # each wrap has to be worth this factor in size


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
    name = Text(brief.name, theme.ink, TITLE_SIZE, bold=True)
    totals = Text(brief.totals, theme.muted, NORMAL + 1)
    heading = group([stacked([name, totals], 4)], "heading")
    width = max(body.bounds.width, heading.bounds.width, NARROWEST_LEGEND)
    body = body.moved(
        width / 2 - body.bounds.centre.x, heading.bounds.bottom + 18 - body.bounds.top
    )
    legend = stacked(flowed(palette.legend(), 14, width), 6).moved(0, body.bounds.bottom + 18)
    content = group([heading, body, group([legend], "legend")])
    return _on_paper(content, width, theme.paper)


def _on_paper(content: Group, width: float, color: str) -> Group:
    """With margins, which are wider where the sheet would otherwise be too long."""
    paper = Box(0, 0, width, content.bounds.bottom).grown(MARGIN)
    extra_width = max(0, paper.height / LONGEST_ASPECT - paper.width) / 2
    extra_height = max(0, paper.width / LONGEST_ASPECT - paper.height) / 2
    sheet = Box(0, 0, paper.width + 2 * extra_width, paper.height + 2 * extra_height)
    content = content.moved(MARGIN + extra_width, MARGIN + extra_height)
    return group([Outline(sheet.corners, color), content])
