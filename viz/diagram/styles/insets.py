"""Putting close-ups on a page, beside the network or below it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from dlfc.viz.diagram.canvas.shapes import (
    Group,
    Point,
    Text,
    group,
    line,
    stacked,
    top_aligned,
)
from dlfc.viz.diagram.layout.nodes import Direction
from dlfc.viz.diagram.layout.rows import TOP, row_with_arcs
from dlfc.viz.diagram.model.dense_blocks import DenseBlock
from dlfc.viz.diagram.model.dense_rows import block_row
from dlfc.viz.diagram.model.view import Item
from dlfc.viz.diagram.styles.cards import Cards
from dlfc.viz.diagram.styles.compact_cards import CompactCards
from dlfc.viz.diagram.styles.frames import nodes_of, symbols_of
from dlfc.viz.diagram.styles.page import CandidatePage, DrawRequest, page_of
from dlfc.viz.style.text import NORMAL

MOST_DENSE_LAYERS = 5  # in the close-up of a dense block
ARC_SPREAD = 8


def dense_close_up(request: DrawRequest, block: DenseBlock, cards: Cards) -> Group:
    """The first layers of a dense block with every arc, which its folded form cannot show."""
    shown = replace(block, layers=block.layers[:MOST_DENSE_LAYERS])
    narrow = CompactCards(cards.palette, replace(cards.flow, direction="right"), cards.reused)
    nodes = nodes_of(block_row(request.views.maker, shown), narrow)
    count = len(block.layers)
    extent = f"{len(shown.layers)} of its {count}" if shown != block else f"its {count}"
    heading = _heading(f"The first dense block, with every arc: {extent} layers", request)
    return group(
        [stacked([heading, row_with_arcs(nodes, narrow.flow, TOP, ARC_SPREAD)], 8)], "close-up"
    )


def with_close_ups(
    body: Group,
    opened: Sequence[Item],
    request: DrawRequest,
    cards: Cards,
    penalty: int = 0,
    arcs: Group | None = None,
) -> Iterator[CandidatePage]:
    """The body with its close-ups in each place. Those of a wide block may flow the other way."""
    wholes = [] if opened else [(body, penalty)]
    directions: list[Direction] = [cards.flow.direction]
    if request.may_turn:
        directions.append("right" if cards.flow.direction == "down" else "down")
    for extra, direction in enumerate(directions if opened else ()):
        turned = replace(cards, flow=replace(cards.flow, direction=direction))
        in_order = sorted(opened, key=lambda item: item.part.span.start)
        panels = [symbols_of((item,), turned)[0].drawing for item in in_order]
        wholes += [(whole, penalty + extra) for whole in _placed(body, panels, request)]
    for whole, cost in wholes:
        yield page_of(stacked([whole, arcs], 16) if arcs else whole, request, cards.palette, cost)


def _heading(text: str, request: DrawRequest) -> Text:
    return Text(text, request.theme.muted, NORMAL, bold=True)


def _placed(body: Group, panels: Sequence[Group], request: DrawRequest) -> Iterator[Group]:
    """Yield the network with its close-ups beside it, and then with its close-ups below it."""
    theme = request.theme
    heading = _heading("Inside the blocks", request)
    column = stacked([heading, *panels], 12)
    height = max(body.bounds.height, column.bounds.height)
    divider = line([Point(0, 0), Point(0, height)], theme.rule, dashed=True)
    yield top_aligned([body, divider, group([column], "close-up")], 18)
    row = stacked([heading, top_aligned(panels, 18)], 12)
    width = max(body.bounds.width, row.bounds.width)
    divider = line([Point(0, 0), Point(width, 0)], theme.rule, dashed=True)
    yield stacked([body, divider, group([row], "close-up")], 14)
