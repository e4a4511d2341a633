"""The `graph` style: a card for each layer, a frame for each block, and wires between them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from dlfc.viz.diagram.canvas.shapes import (
    Box,
    Group,
    Outline,
    Point,
    Text,
    group,
    line,
    stacked,
    top_aligned,
)
from dlfc.viz.diagram.layout.nodes import PORT, LayoutFlow, LayoutNode, Symbol
from dlfc.viz.diagram.layout.routing import arranged
from dlfc.viz.diagram.layout.u_shape import nested_skips, u_shape
from dlfc.viz.diagram.layout.wrapping import wrappings
from dlfc.viz.diagram.model import labels
from dlfc.viz.diagram.model.parts import Part
from dlfc.viz.diagram.model.view import (
    Item,
    View,
    block_name,
    close_up_view,
    flat_view,
    framed_view,
    has_one_way_through,
    is_open,
    walk,
)
from dlfc.viz.diagram.styles.cards import (
    ROW,
    Cards,
    Row,
    connector,
    optional_text,
    rows_width,
    set_rows,
    with_repeats,
)
from dlfc.viz.diagram.styles.page import CandidatePage, DrawRequest, best, first_legible, page_of
from dlfc.viz.diagram.styles.towers import tower_pages
from dlfc.viz.style.text import NORMAL
from dlfc.viz.style.theme import mix

MOST_CLOSE_UPS = 2
LONGEST_CLOSE_UP = 24  # layers
FRAME_PADDING = 11
FRAME_RADIUS = 7


def graph_page(request: DrawRequest) -> CandidatePage:
    choices = request.views.choices(request.depth, open_repeats=True)
    pages = (page for choice in choices for page in _pages(request, *choice))
    return first_legible(chain(tower_pages(request), pages))


def _pages(request: DrawRequest, parts: Sequence[Part], depth: float) -> Iterator[CandidatePage]:
    """The ways to show these parts, with the most informative first."""
    flat = flat_view(parts, depth)
    # A U has no frames, so it cannot be used if the user's depth opens a repeat.
    may_bend = request.depth is None or not any(is_open(item.part, depth) for item in flat)
    if may_bend and nested_skips([item.sources for item in flat]):
        # If a U on its side is too wide, try an upright one, which also ends on the right.
        for turned in request.with_downward():
            cards = cards_for(turned, flat)
            body = u_shape(_nodes(flat, cards), cards.flow)
            if (page := page_of(body, request, cards.palette)).is_legible:
                yield page
    view = framed_view(parts, depth)
    close_ups = _close_ups(view, request) if request.depth is None else []
    for count in range(len(close_ups), -1, -1):
        yield best(_wrapped(request, view, close_ups[:count]))


def cards_for(request: DrawRequest, view: View) -> Cards:
    reused = frozenset(item.part.shares for item in walk(view) if item.part.shares)
    return Cards(request.palette(view), LayoutFlow(request.direction, request.theme.wire), reused)


def _wrapped(
    request: DrawRequest, view: View, close_ups: Sequence[Item]
) -> Iterator[CandidatePage]:
    cards = cards_for(request, view)
    nodes = _nodes(view, cards)
    panels = [_nodes((item,), cards)[0].symbol.drawing for item in close_ups]
    for body, penalty in wrappings(
        nodes, cards.flow, partial(connector, cards.palette, cards.flow), request.sheet.aspects
    ):
        for whole in _with_close_ups(body, panels, request) if panels else [body]:
            yield page_of(whole, request, cards.palette, penalty)


def _nodes(view: View, cards: Cards, frame: str = "", width: float = 0) -> list[LayoutNode]:
    """Make the cards and frames of one view equally wide, so that a column has straight edges."""
    widths = (_natural_width(item, cards, frame) for item in view)
    width = 0 if cards.is_narrow else max(width, *widths)
    return [LayoutNode(_symbol(item, cards, frame, width), item.sources) for item in view]


def _symbol(item: Item, cards: Cards, frame: str, width: float) -> Symbol:
    if item.inside:
        return _frame(item, cards, frame, width)
    return cards.drawn(item.part, frame, width)


def _natural_width(item: Item, cards: Cards, frame: str) -> float:
    if not item.inside:
        return cards.natural_width(item.part, frame)
    name = labels.frame_name(item.part) or frame
    inside = max(_natural_width(each, cards, name) for each in item.inside)
    return max(rows_width(_header(cards, item.part, frame)), inside + 2 * FRAME_PADDING)


def _frame(item: Item, cards: Cards, outer: str, width: float) -> Symbol:
    part = item.part
    width = max(width, rows_width(_header(cards, part, outer)))
    inner = _nodes(item.inside, cards, labels.frame_name(part) or outer, width - 2 * FRAME_PADDING)
    # The entry goes first, so every position grows by one, and OUTSIDE becomes the entry's.
    shifted = [
        LayoutNode(node.symbol, tuple(source + 1 for source in node.sources)) for node in inner
    ]
    inside = arranged(
        [LayoutNode(PORT), *shifted, LayoutNode(PORT, (item.last_inside + 1,))], cards.flow
    )
    return _with_panel(cards, part, outer, inside, width)


def _close_ups(view: View, request: DrawRequest) -> list[Item]:
    """Choose the commonest kinds of closed block. One of each is drawn open beside the network."""
    kinds: Counter[tuple[str, int]] = Counter()
    examples: dict[tuple[str, int], Part] = {}
    for item in walk(view):
        part = item.part.first
        name = "pass" if part.scope and part.scope.kind == "pass" else block_name(part)
        is_small = len(part.span) <= LONGEST_CLOSE_UP
        is_repeat = bool(item.part.copies) and len(part.exits) == 1
        if name and is_small and (has_one_way_through(part) or is_repeat) and not item.inside:
            kind = name, len(part.span)
            kinds[kind] += item.part.count
            examples.setdefault(kind, part)
    chosen = [examples[kind] for kind, _ in kinds.most_common(MOST_CLOSE_UPS)]
    chosen.sort(key=lambda part: part.span.start)
    return [Item(part, (), close_up_view(part, request.steps)) for part in chosen]


def _with_close_ups(body: Group, panels: Sequence[Group], request: DrawRequest) -> Iterator[Group]:
    """Yield the network with its close-ups beside it, and then with its close-ups below it."""
    theme = request.theme
    heading = Text("Inside the blocks", theme.muted, NORMAL, bold=True)
    column = stacked([heading, *panels], 12)
    height = max(body.bounds.height, column.bounds.height)
    divider = line([Point(0, 0), Point(0, height)], theme.rule, dashed=True)
    yield top_aligned([body, divider, group([column], "close-up")], 18)
    row = stacked([heading, top_aligned(panels, 18)], 12)
    width = max(body.bounds.width, row.bounds.width)
    divider = line([Point(0, 0), Point(width, 0)], theme.rule, dashed=True)
    yield stacked([body, divider, group([row], "close-up")], 14)


def _with_panel(cards: Cards, part: Part, outer: str, inside: Symbol, width: float) -> Symbol:
    """A panel around `inside`, whose wires start and end on its border."""
    theme = cards.palette.theme
    rows = _header(cards, part, outer)
    height = ROW * len(rows) + 8
    box = _panel(inside, max(width, rows_width(rows)), cards.is_narrow)
    band = box._replace(top=box.top - height, bottom=box.top)
    box = box._replace(top=band.top)
    panel = Outline(box.corners, theme.panel, theme.rule, radius=FRAME_RADIUS)
    shapes = [
        *cards.stack_behind(part, panel),
        panel,
        Outline(
            band.corners, mix(theme.panel, theme.rule, 0.35), radius=FRAME_RADIUS, square=(2, 3)
        ),
        cards.marked(part, replace(panel, fill=None)),
        *set_rows(rows, box, box.top + 4),
        inside.drawing,
    ]
    symbol = cards.flow.boxed(group(shapes, "frame"), box)
    if cards.is_narrow:
        return replace(symbol, inlet=inside.inlet, outlet=inside.outlet, arrow=False)
    return replace(symbol, inlet=Point(inside.inlet.x, box.top), outlet=inside.outlet)


def _panel(inside: Symbol, width: float, flows_right: bool) -> Box:
    """The frame's box, with padding on the two sides where no wire enters or leaves."""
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
    title = with_repeats(Text(labels.title(part), theme.ink, NORMAL, bold=True), part, theme.panel)
    name = optional_text(labels.subtitle(part, outer), theme.muted)
    count = cards.count(part, is_frame=True)
    if not part.copies:
        return [(title, None), (name, count)] if name else [(title, count)]
    rows: list[Row] = [(title, name), (cards.made_of(part), count)]
    if part.copies[0].identity != part.copies[-1].identity:
        first = Text("the first is shown", theme.muted)
        rows.append((first, Text(f"the last gives {labels.shape(part)}", theme.muted)))
    return [row for row in rows if any(row)]
