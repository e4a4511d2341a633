"""Drawing a part as a *bar*: a card of one or two rows, so that a whole tower fits a slide."""

from dataclasses import replace

from dlfc.compiler.ir.program import Category
from dlfc.viz.diagram.canvas.shapes import (
    ORIGIN,
    Box,
    Outline,
    Point,
    Shape,
    Text,
    beside,
    circle,
    group,
)
from dlfc.viz.diagram.layout.nodes import Symbol
from dlfc.viz.diagram.model import labels
from dlfc.viz.diagram.model.parts import Part
from dlfc.viz.diagram.styles.cards import (
    RADIUS,
    Cards,
    Row,
    chip,
    optional_text,
    rows_width,
    set_rows,
)
from dlfc.viz.style.text import NORMAL

BAR_ROW = 12.5
SIGN_RADIUS = 8
SIGN_SIZE = 12


def bar(part: Part, cards: Cards, width: float = 0) -> Symbol:
    """A bar of a tower. One that has no weights of its own is as narrow as its text."""
    if _is_sign(part):
        return _sign(part, cards)
    is_wide = part.main.params or part.shares or part.main.inside
    return _boxed(part, cards, bar_rows(part, cards), width if is_wide else 0)


def narrow_bar(part: Part, cards: Cards) -> Symbol:
    """A bar of a close-up, where three stand side by side. Its name is q, k or v, if anything."""
    if _is_sign(part):
        return _sign(part, cards)
    if not part.name:
        return _boxed(part, cards, bar_rows(part, cards), 0)
    theme = cards.palette.theme
    lines = [
        beside([chip(part.name, theme.ink), _title(part, cards)], 4),
        cards.count(part, is_frame=True),
        *_chips(part, cards),
        Text(labels.shape(part), theme.ink),
    ]
    return _boxed(part, cards, [(each, None) for each in lines if each], 0)


def bar_rows(part: Part, cards: Cards) -> list[Row]:
    theme, main = cards.palette.theme, part.main
    title, chips = _title(part, cards), _chips(part, cards)
    shape = Text(labels.shape(part), theme.ink)
    count = cards.count(part, is_frame=True)
    details = optional_text(labels.details(part) if main.name else "", theme.muted)
    if fraction := cards.palette.fraction(part):
        chips.append(chip(fraction, cards.palette.part(part)))
    if not (main.weight or main.inside or (count and not main.attachable)):
        return [(beside(filter(None, [title, details, *chips]), 5), count or shape)]
    below = details or cards.made_of(part)
    if main.name in cards.reused and not main.inside:  # those that share it call it by this name
        below = optional_text(labels.local_name(main.name), theme.shared, bold=True)
    if len(chips) > 1:
        return [(title, shape), (below, count), (beside(chips, 3), None)]
    rows: list[Row] = [(beside([title, *chips], 5), shape), (below, count)]
    return [row for row in rows if any(row)]


def _title(part: Part, cards: Cards) -> Text:
    is_main = part.main.weight or part.main.inside
    size = NORMAL if is_main else NORMAL - 1
    title = labels.title(part)
    if part.main.kind in ("positions", "token_type"):
        title = f"+ {title}"
    return Text(title, cards.palette.theme.ink, size, bold=True)


def _chips(part: Part, cards: Cards) -> list[Shape]:
    return [
        chip(labels.attached(step, with_count=True), cards.palette.step(step))
        for step in part.shown_attached
    ]


def _boxed(part: Part, cards: Cards, rows: list[Row], width: float) -> Symbol:
    color = cards.palette.part(part)
    box = Box(0, 0, max(width, rows_width(rows)), BAR_ROW * len(rows) + 5)
    radius = box.height / 2 if part.main.category is Category.INPUT else RADIUS
    border = Outline(box.corners, cards.palette.pill(color), color, 1.2, radius)
    shapes = [cards.marked(part, border), *set_rows(rows, box, 2.5, BAR_ROW)]
    return cards.with_loops(part, cards.flow.boxed(group(shapes, "card", part.layers), box))


def _is_sign(part: Part) -> bool:
    return part.main.kind in ("add", "mul") and not part.attached


def _sign(part: Part, cards: Cards) -> Symbol:
    """⊕ for a sum, and ⊗ for a product."""
    theme, color = cards.palette.theme, cards.palette.part(part)
    ring = circle(ORIGIN, SIGN_RADIUS, cards.palette.pill(color), color)
    sign = "+" if part.main.kind == "add" else "×"
    text = Text(sign, theme.ink, SIGN_SIZE, bold=True, at=Point(0, -0.6), anchor="middle")
    symbol = cards.flow.boxed(group([ring, text], "card", part.layers), ring.bounds)
    return replace(symbol, keep_with_previous=True)
