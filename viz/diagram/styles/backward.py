"""The `graph` style for a training step: forward down one side, and backward up the other."""

from collections.abc import Iterator
from functools import partial

from dlfc.viz.diagram.canvas.shapes import Box, Point, Shape, Text, group, stacked, wire
from dlfc.viz.diagram.layout.ladder import Rails, Rung, ladder
from dlfc.viz.diagram.layout.ladder_wrapping import wrapped_ladders
from dlfc.viz.diagram.model import wording
from dlfc.viz.diagram.model.backward_wording import NABLA, SEED
from dlfc.viz.diagram.model.training import Training
from dlfc.viz.diagram.model.view import Item, View, flat_view, inputs_last, unrolled_view
from dlfc.viz.diagram.styles.backward_cards import BackwardCards, cut_box
from dlfc.viz.diagram.styles.brief import Brief
from dlfc.viz.diagram.styles.cards import Cards, tag
from dlfc.viz.diagram.styles.graph import cards_for
from dlfc.viz.diagram.styles.page import Page, best, first_legible, titled
from dlfc.viz.diagram.styles.palette import Palette
from dlfc.viz.diagram.styles.rows import Row, rows_width
from dlfc.viz.style.theme import mix

MOST_RUNGS = 32  # more cannot be read on a page, however they are arranged
LINK_LINE = 7  # characters
SAVED_MEANINGS = {"x": "x input", "z": "z inner values", "y": "y result"}


def backward_page(brief: Brief, training: Training) -> Page:
    if brief.depth is not None:
        view = inputs_last(unrolled_view(brief.viewer.tree, brief.depth))
        return _page(brief, training, view, terse=False)
    return first_legible(_pages(brief, training))


def _pages(brief: Brief, training: Training) -> Iterator[Page]:
    """The most telling first. Like a U, a ladder stays upright if it is too long on its side."""
    for parts, depth in brief.viewer.choices(None, open_repeats=False):
        view = inputs_last(flat_view(parts, depth))
        if len(view) > MOST_RUNGS:
            continue
        for terse in (False, True):
            for turned in brief.or_upright():
                yield _page(turned, training, view, terse)


def _page(brief: Brief, training: Training, view: View, terse: bool) -> Page:
    """In one piece wherever that can be read, since the turn is what the picture is about."""
    theme, cards = brief.theme, cards_for(brief, view)
    rails = Rails(cards.flow, theme.gradient, mix(theme.wire, theme.paper, 0.3))
    _explain(cards.palette, rails, {role for item in view for role in training.saved(item.part)})
    rungs = _rungs(view, BackwardCards(cards, training, terse))
    whole = ladder(rungs, rails)
    page = Page(titled(whole, brief, cards.palette), view)
    if page.is_legible:
        return page
    bodies = wrapped_ladders(rungs, rails, partial(_tags, cards), whole)
    return best([page, *(Page(titled(body, brief, cards.palette), view) for body in bodies)])


def _rungs(view: View, backward: BackwardCards) -> list[Rung]:
    """The cards of one rail are equally wide, so that it has straight edges."""
    cards, training, theme = backward.cards, backward.training, backward.cards.palette.theme
    rows = [backward.rows(item.part) for item in view]
    forward_width = backward_width = 0.0
    if not cards.is_narrow:
        widths = (cards.natural_width(item.part, "") for item in view)
        forward_width = max(rows_width(backward.loss_rows()), *widths)
        backward_width = max(map(rows_width, filter(None, rows)))

    def rung(item: Item, own_rows: list[Row]) -> Rung:
        part, is_loss = item.part, training.is_loss(item.part.lead)
        glyph = backward.drawn(part, own_rows, backward_width) if own_rows else None
        if not glyph and training.has_gradient(part):
            glyph = backward.junction()
        return Rung(
            backward.loss(forward_width) if is_loss else cards.drawn(part, "", forward_width),
            glyph,
            item.sources,
            training.receivers(item, view),
            link=_link_label(training.saved(part), theme.muted),
            turn=Text(SEED, theme.gradient, bold=True) if is_loss else None,
        )

    return list(map(rung, view, rows))


def _link_label(saved: list[str], color: str) -> Shape | None:
    lines = wording.wrapped(saved, ", ", LINK_LINE)
    return stacked((Text(line, color) for line in lines), 1, centred=True) if saved else None


def _tags(cards: Cards, number: int) -> Rung:
    ring = partial(tag, cards.palette, cards.flow, number)
    return Rung(ring(), ring(prefix=NABLA))


def _explain(palette: Palette, rails: Rails, saved: set[str]) -> None:
    def arrow(color: str, dashed: bool = False) -> Shape:
        return group(wire([Point(0, 0), Point(20, 0)], color, dashed=dashed).shapes)

    theme = palette.theme
    nabla = Text(NABLA, theme.gradient, bold=True, anchor="middle")
    palette.explain("backward node", group([cut_box(Box(-9, -6, 9, 6), theme, cut=3), nabla]))
    palette.explain("value", arrow(rails.flow.color))
    palette.explain("gradient", arrow(rails.backward_color))
    meanings = ", ".join(meaning for role, meaning in SAVED_MEANINGS.items() if role in saved)
    palette.explain(f"saved for the way back: {meanings}", arrow(rails.link_color, dashed=True))
