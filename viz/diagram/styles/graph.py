"""The `graph` style: a card for each layer, a frame for each block, and wires between them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from dlfc.viz.diagram.canvas.shapes import Group, Point, Text, group, hung, line, stacked
from dlfc.viz.diagram.layout.glyph import PORT, Flow, Glyph, Node
from dlfc.viz.diagram.layout.hairpin import hairpin, nested_skips
from dlfc.viz.diagram.layout.routing import arranged
from dlfc.viz.diagram.layout.wrapping import wrappings
from dlfc.viz.diagram.model import wording
from dlfc.viz.diagram.model.parts import Part
from dlfc.viz.diagram.model.view import (
    Item,
    View,
    block_name,
    flat_view,
    framed_view,
    has_one_way_through,
    is_open,
    walk,
)
from dlfc.viz.diagram.styles.brief import Brief
from dlfc.viz.diagram.styles.cards import Cards, tag
from dlfc.viz.diagram.styles.frames import FRAME_PADDING, framed, header_width
from dlfc.viz.diagram.styles.page import Page, best, first_legible, titled
from dlfc.viz.style.lettering.fonts import NORMAL

MOST_CLOSE_UPS = 2
LONGEST_CLOSE_UP = 24  # layers


def graph_page(brief: Brief) -> Page:
    choices = brief.viewer.choices(brief.depth, open_repeats=True)
    return first_legible(page for choice in choices for page in _pages(brief, *choice))


def _pages(brief: Brief, parts: Sequence[Part], depth: float) -> Iterator[Page]:
    """The ways to show these parts, the most telling first."""
    flat = flat_view(parts, depth)
    # A U has no frames, so it cannot open a repeat that a chosen depth asks to see.
    may_bend = brief.depth is None or not any(is_open(item.part, depth) for item in flat)
    if may_bend and nested_skips([item.sources for item in flat]):
        # An upright U leads to the right too, and so serves where one on its side is too long.
        for turned in brief.or_upright():
            cards = cards_for(turned, flat)
            body = hairpin(_nodes(flat, cards), cards.flow)
            if (page := Page(titled(body, brief, cards.palette), flat)).is_legible:
                yield page
    view = framed_view(parts, depth)
    close_ups = _close_ups(view) if brief.depth is None else []
    for count in range(len(close_ups), -1, -1):
        yield best(_wrapped(brief, view, close_ups[:count]))


def cards_for(brief: Brief, view: View) -> Cards:
    parts = [item.part for item in walk(view)]
    palette = brief.palette(view)
    lent = frozenset(part.shares for part in parts if part.shares)
    return Cards(palette, Flow(brief.direction, brief.theme.wire), brief.viewer.maker, lent)


def _wrapped(brief: Brief, view: View, close_ups: Sequence[Item]) -> Iterator[Page]:
    cards = cards_for(brief, view)
    nodes = _nodes(view, cards)
    panels = [_nodes((item,), cards)[0].glyph.drawing for item in close_ups]
    for body, untidiness in wrappings(nodes, cards.flow, partial(tag, cards.palette, cards.flow)):
        for whole in _with_panels(body, panels, brief) if panels else [body]:
            yield Page(titled(whole, brief, cards.palette), view, untidiness)


def _nodes(view: View, cards: Cards, frame: str = "", width: float = 0) -> list[Node]:
    """Cards and frames that stand together are equally wide, so a column has straight edges."""
    widths = (_natural_width(item, cards, frame) for item in view)
    width = 0 if cards.is_narrow else max(width, *widths)
    return [Node(_glyph(item, cards, frame, width), item.sources) for item in view]


def _glyph(item: Item, cards: Cards, frame: str, width: float) -> Glyph:
    return (
        _frame(item, cards, frame, width) if item.inside else cards.drawn(item.part, frame, width)
    )


def _natural_width(item: Item, cards: Cards, frame: str) -> float:
    if not item.inside:
        return cards.natural_width(item.part, frame)
    name = wording.frame_name(item.part) or frame
    inside = max(_natural_width(each, cards, name) for each in item.inside)
    return max(header_width(cards, item.part, frame), inside + 2 * FRAME_PADDING)


def _frame(item: Item, cards: Cards, outer: str, width: float) -> Glyph:
    part = item.part
    width = max(width, header_width(cards, part, outer))
    inner = _nodes(item.inside, cards, wording.frame_name(part) or outer, width - 2 * FRAME_PADDING)
    # The entry goes first, so every position grows by one, and OUTSIDE becomes the entry's.
    shifted = [Node(node.glyph, tuple(source + 1 for source in node.sources)) for node in inner]
    inside = arranged([Node(PORT), *shifted, Node(PORT, (item.last_inside + 1,))], cards.flow)
    return framed(cards, part, outer, inside, width)


def _close_ups(view: View) -> list[Item]:
    """Where blocks had to stay closed, one of each of the commonest kinds, opened."""
    kinds: Counter[tuple[str, int]] = Counter()
    examples: dict[tuple[str, int], Part] = {}
    for item in walk(view):
        part = item.part.first
        name = "pass" if part.scope and part.scope.kind == "pass" else block_name(part)
        if (
            name
            and has_one_way_through(part)
            and not item.inside
            and len(part.span) <= LONGEST_CLOSE_UP
        ):
            kind = name, len(part.span)
            kinds[kind] += item.part.count
            examples.setdefault(kind, part)
    chosen = [examples[kind] for kind, _ in kinds.most_common(MOST_CLOSE_UPS)]
    chosen.sort(key=lambda part: part.span.start)
    return [Item(part, (), framed_view(part.children, part.level + 1)) for part in chosen]


def _with_panels(body: Group, panels: Sequence[Group], brief: Brief) -> Iterator[Group]:
    """The close-ups beside the network, or else below it, behind a dividing line."""
    theme = brief.theme
    heading = Text("Inside the blocks", theme.muted, NORMAL, bold=True)
    column = stacked([heading, *panels], 12)
    height = max(body.bounds.height, column.bounds.height)
    divider = line([Point(0, 0), Point(0, height)], theme.rule, dashed=True)
    yield hung([body, divider, group([column], "close-up")], 18)
    row = stacked([heading, hung(panels, 18)], 12)
    width = max(body.bounds.width, row.bounds.width)
    divider = line([Point(0, 0), Point(width, 0)], theme.rule, dashed=True)
    yield stacked([body, divider, group([row], "close-up")], 14)
