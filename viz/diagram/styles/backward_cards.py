"""What a training step adds to the `graph` style: the loss, and the cards of the backward pass.

A backward card differs from a forward one in more than colour: it has cut corners and a ∇.
"""

from dataclasses import dataclass, replace

from dlfc.viz.diagram.canvas.shapes import (
    ORIGIN,
    Box,
    Outline,
    Text,
    circle,
    group,
    line,
)
from dlfc.viz.diagram.layout.glyph import Glyph
from dlfc.viz.diagram.model import wording
from dlfc.viz.diagram.model.backward_wording import Result, backward_title, loss_lines, results
from dlfc.viz.diagram.model.parts import Part
from dlfc.viz.diagram.model.training import Training
from dlfc.viz.diagram.styles.cards import (
    HEADER,
    RADIUS,
    Cards,
    card_box,
    card_text,
    chip,
    header_band,
)
from dlfc.viz.diagram.styles.rows import (
    Row,
    one_per_row,
    optional_text,
    with_repeats,
)
from dlfc.viz.style.lettering.fonts import NORMAL
from dlfc.viz.style.theme import Theme, mix

CUT = 5  # off each corner


@dataclass(frozen=True)
class BackwardCards:
    cards: Cards
    training: Training
    terse: bool  # totals in place of the operations' names

    def rows(self, part: Part) -> list[Row]:
        """The header first. There are none for a part without backward nodes."""
        if not (found := results(self.training, part, self.terse)):
            return []
        theme = self.cards.palette.theme
        title = Text(backward_title(self.training, part), theme.gradient, NORMAL, bold=True)
        is_named = not self.cards.is_narrow and not self.training.is_loss(part.lead)
        name = optional_text(wording.subtitle(part) * is_named, theme.muted)
        body = [self._row(result) for result in found]
        if self.cards.is_narrow:
            body = one_per_row(body)
        return [(with_repeats(title, part, theme.paper), name), *body]

    def _row(self, result: Result) -> Row:
        palette = self.cards.palette
        work = optional_text(result.work, palette.theme.muted)
        if result.rider:
            return chip(result.gradient, palette.step(result.rider)), work
        return optional_text(result.gradient, palette.theme.ink, bold=result.of_weights), work

    def drawn(self, part: Part, rows: list[Row], width: float) -> Glyph:
        theme = self.cards.palette.theme
        box = card_box(rows, width)
        rule = line(
            [corner.moved(0, HEADER) for corner in box.corners[:2]], _tint(theme, 0.35), 0.6
        )
        shapes = [cut_box(box, theme), rule, *card_text(rows, box)]
        layers = self.cards.maker.layer_names(part)
        return self.cards.flow.boxed(group([group(shapes, "backward")], "card", layers), box)

    def junction(self) -> Glyph:
        """For a layer such as `add`, through which the gradient flows without any node."""
        palette = self.cards.palette
        dot = circle(ORIGIN, 3, palette.theme.gradient)
        palette.explain("gradient passed on as it is", dot)
        return replace(self.cards.flow.boxed(group([dot], "junction"), dot.bounds), arrow=False)

    def loss_rows(self) -> list[Row]:
        theme = self.cards.palette.theme
        title = Text(self.training.objective.loss, theme.paper, NORMAL, bold=True)
        target, *others = loss_lines(self.training)
        lines = [Text(target, theme.ink), *(Text(each, theme.muted) for each in others)]
        return [(title, Text("loss", theme.paper)), *((each, None) for each in lines)]

    def loss(self, width: float) -> Glyph:
        theme, rows = self.cards.palette.theme, self.loss_rows()
        box = card_box(rows, width)
        shapes = [
            Outline(box.corners, theme.card, theme.ink, radius=RADIUS),
            header_band(box, theme.ink),
        ]
        return self.cards.flow.boxed(group([*shapes, *card_text(rows, box)], "card"), box)


def cut_box(box: Box, theme: Theme, cut: float = CUT) -> Outline:
    corners = box.corners
    points = (
        corner.towards(corners[(index + step) % 4], cut)
        for index, corner in enumerate(corners)
        for step in (-1, 1)
    )
    return Outline(tuple(points), backward_fill(theme), theme.gradient, width=1.1)


def backward_fill(theme: Theme) -> str:
    return _tint(theme, 0.05)


def _tint(theme: Theme, amount: float) -> str:
    return mix(theme.card, theme.gradient, amount)
