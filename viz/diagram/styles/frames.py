"""The panel that the `graph` style draws around an open block."""

from dataclasses import replace

from dlfc.viz.diagram.canvas.shapes import Box, Outline, Point, Text, group
from dlfc.viz.diagram.layout.glyph import Glyph
from dlfc.viz.diagram.model import wording
from dlfc.viz.diagram.model.parts import Part
from dlfc.viz.diagram.styles.cards import Cards
from dlfc.viz.diagram.styles.rows import ROW, Row, optional_text, rows_width, set_rows, with_repeats
from dlfc.viz.style.lettering.fonts import NORMAL
from dlfc.viz.style.theme import mix

FRAME_PADDING = 11
RADIUS = 7


def framed(cards: Cards, part: Part, outer: str, inside: Glyph, width: float) -> Glyph:
    """A panel around `inside`, whose wires start and end on its border."""
    theme = cards.palette.theme
    rows = _header(cards, part, outer)
    height = ROW * len(rows) + 8
    box = _panel(inside, max(width, rows_width(rows)), cards.is_narrow)
    band = box._replace(top=box.top - height, bottom=box.top)
    box = box._replace(top=band.top)
    panel = Outline(box.corners, theme.panel, theme.rule, radius=RADIUS)
    shapes = [
        *cards.stack_behind(part, panel),
        panel,
        Outline(band.corners, mix(theme.panel, theme.rule, 0.35), radius=RADIUS, square=(2, 3)),
        cards.marked(part, replace(panel, fill=None)),
        *set_rows(rows, box, box.top + 4),
        inside.drawing,
    ]
    glyph = cards.flow.boxed(group(shapes, "frame"), box)
    if cards.is_narrow:
        return replace(glyph, inlet=inside.inlet, outlet=inside.outlet, arrow=False)
    return replace(glyph, inlet=Point(inside.inlet.x, box.top), outlet=inside.outlet)


def header_width(cards: Cards, part: Part, outer: str) -> float:
    return rows_width(_header(cards, part, outer))


def _panel(inside: Glyph, width: float, flows_right: bool) -> Box:
    """Padded on the two sides where no wire enters or leaves."""
    left, top, right, bottom = inside.bounds
    if flows_right:
        return Box(left, top - FRAME_PADDING, max(right, left + width), bottom + FRAME_PADDING)
    axis = inside.inlet.x
    # A stack of cards may reach into the padding, so that its front card stays in the middle.
    fits = right + FRAME_PADDING / 3 <= axis + width / 2
    right = axis + width / 2 if fits else right + FRAME_PADDING
    return Box(min(left - FRAME_PADDING, axis - width / 2), top, right, bottom)


def _header(cards: Cards, part: Part, outer: str) -> list[Row]:
    theme = cards.palette.theme
    title = with_repeats(Text(wording.title(part), theme.ink, NORMAL, bold=True), part, theme.panel)
    name = optional_text(wording.subtitle(part, outer), theme.muted)
    count = cards.count(part, is_frame=True)
    if not part.copies:
        return [(title, None), (name, count)] if name else [(title, count)]
    rows: list[Row] = [(title, name), (cards.made_of(part), count)]
    if part.copies[0].identity != part.copies[-1].identity:
        first = Text("the first is shown", theme.muted)
        rows.append((first, Text(f"the last gives {wording.shape(part)}", theme.muted)))
    return [row for row in rows if any(row)]
