"""The things that the `graph` style draws: cards, pills and frames."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from dlfc.compiler.notation import counted, times
from dlfc.viz.diagram.canvas.fonts import NORMAL, SMALL, text_width
from dlfc.viz.diagram.canvas.shapes import (
    ORIGIN,
    Box,
    Group,
    Outline,
    Point,
    Shape,
    Text,
    beside,
    circle,
    flowed,
    group,
    stacked,
)
from dlfc.viz.diagram.layout.glyph import Flow, Glyph
from dlfc.viz.diagram.model import wording
from dlfc.viz.diagram.model.parts import Part, PartMaker
from dlfc.viz.diagram.styles.palette import SWATCH, Palette
from dlfc.viz.theme import ink_on, mix

PADDING = 7
ROW = 14.5
HEADER = 19
RADIUS = 5
STACK = 3  # how far each card behind a repeat sticks out
MOST_NAMED = 9  # layers of one fused node

Row = tuple[Shape | None, Shape | None]  # set flush left, and flush right


@dataclass(frozen=True)
class Cards:
    palette: Palette
    flow: Flow
    maker: PartMaker
    lent: frozenset[str]  # the parts whose weights are used again elsewhere

    @property
    def is_narrow(self) -> bool:
        """In a row of cards, width is what runs out."""
        return self.flow.direction == "right"

    def natural_width(self, part: Part, frame: str) -> float:
        if is_pill(part):
            return 0
        return _width([*self._header(part, frame), *self._body(part, frame)])

    def drawn(self, part: Part, frame: str, width: float) -> Glyph:
        return self._pill(part, frame) if is_pill(part) else self._card(part, frame, width)

    def _card(self, part: Part, frame: str, width: float) -> Glyph:
        theme, color = self.palette.theme, self.palette.part(part)
        header, body = self._header(part, frame), self._body(part, frame)
        band = Box(0, 0, max(width, _width([*header, *body])), HEADER + ROW * (len(header) - 1))
        box = band._replace(bottom=band.bottom + ROW * len(body) + 6)
        border = Outline(box.corners, None, mix(color, theme.wire, 0.25), radius=RADIUS)
        shapes = [
            *self._stack_behind(part, replace(border, fill=theme.card)),
            Outline(box.corners, theme.card, radius=RADIUS),
            Outline(band.corners, color, radius=RADIUS, square=(2, 3)),
            self._marked(part, border),
            *_set(header, box, (HEADER - ROW) / 2),
            *_set(body, box, band.bottom + 3),
        ]
        return self._glyph(group(shapes, "card", self.maker.layer_names(part)), box)

    def _header(self, part: Part, frame: str) -> list[Row]:
        ink = ink_on(self.palette.part(part))
        title = Text(wording.heading(part), ink, NORMAL, True)
        is_named_below = part.lead.is_node and not part.children
        name = "" if is_named_below or self.is_narrow else wording.subtitle(part, frame)
        return [(title, _text(name, ink))]

    def _body(self, part: Part, frame: str) -> list[Row]:
        theme = self.palette.theme
        shape = Text(wording.shape(part), theme.ink)
        rows: list[Row] = []
        if self.is_narrow and (part.children or not part.lead.is_node):
            rows.append((_text(wording.subtitle(part, frame), theme.muted), None))
        if part.children:
            layers = counted(len(part.span), "node" if part.lead.is_node else "layer")
            rows.append((self._made_of(part) or Text(layers, theme.muted), self._count(part)))
            rows.append((_text(self.palette.share(part), theme.ink, bold=True), shape))
            return self._fitted(rows)
        rows += [(line, None) for line in self._layers_in(part, frame)]
        rows.append((self._made_of(part), self._count(part)))
        details = _text(", ".join(part.lead.details), theme.muted)
        share = _text(self.palette.share(part), theme.ink, bold=True)
        *chips, last = self._chips(part) or [None]
        if last is None and share is None:
            details, last = None, details
        return self._fitted([*rows, (details, share), *((c, None) for c in chips), (last, shape)])

    def _fitted(self, rows: list[Row]) -> list[Row]:
        if self.is_narrow:
            return [(cell, None) for row in rows for cell in row if cell]
        return [row for row in rows if any(row)]

    def _made_of(self, part: Part) -> Shape | None:
        """Where the count beside it comes from."""
        muted = self.palette.theme.muted
        if part.copies and part.params:
            return Text(f"{wording.each_copy(part)} =", muted)
        if part.lead.weight and not part.children:
            return Text(f"W {times(part.lead.weight)}", muted)
        return None

    def _count(self, part: Part, is_frame: bool = False) -> Shape | None:
        theme = self.palette.theme
        if part.shares:
            return Text(wording.sharing(part), theme.shared, bold=True)
        count = part.params if part.children or part.copies else part.lead.params
        return Text(wording.params(count), theme.ink, bold=not is_frame) if count else None

    def _chips(self, part: Part) -> list[Group]:
        chips = []
        for rider in part.riders:
            color = self.palette.step(rider)
            label = Text(wording.rider(rider, with_count=not part.copies), ink_on(color))
            box = Box(-4, -6, label.bounds.right + 4, 6)
            chips.append(group([Outline(box.corners, color, radius=3), label]))
        return flowed(chips, 3, 100 if self.is_narrow else 160)

    def _layers_in(self, part: Part, frame: str) -> list[Text]:
        """For a node of a graph, the names of the layers in it."""
        if not part.lead.is_node or part.lead.layers == (part.lead.title,):
            return []
        names = [wording.local_name(name, frame) for name in part.lead.layers[:MOST_NAMED]]
        if rest := len(part.lead.layers) - len(names):
            names.append(f"{rest:,} more")
        lines = names[:1]
        for name in names[1:]:
            if text_width(f"{lines[-1]} + {name}", SMALL) > (110 if self.is_narrow else 200):
                lines.append(f"+ {name}")
            else:
                lines[-1] += f" + {name}"
        return [Text(line, self.palette.theme.muted) for line in lines]

    def _pill(self, part: Part, frame: str) -> Glyph:
        theme, color = self.palette.theme, self.palette.part(part)
        title = wording.heading(part)
        cells: list[Shape | None] = [
            Text(title, theme.ink, bold=True),
            _text(", ".join(part.lead.details), theme.muted),
            *self._layers_in(part, frame),
            *self._chips(part),
            Text(wording.shape(part), theme.ink),
        ]
        present = [cell for cell in cells if cell]
        content = stacked(flowed(present, 7, 0 if self.is_narrow else 190), 3, centred=True)
        inner = content.bounds
        box = Box(inner.left - 10, inner.top - 4.5, inner.right + 10, inner.bottom + 4.5)
        outline = Outline(box.corners, mix(theme.paper, color, 0.24), color, 1.2, radius=10)
        shapes = [*self._stack_behind(part, outline), outline, content]
        glyph = self._glyph(group(shapes, "card", self.maker.layer_names(part)), box)
        return replace(glyph, clings=True)

    def frame(self, part: Part, outer: str, inside: Glyph) -> Glyph:
        """A panel around `inside`, whose wires start and end on its border."""
        theme = self.palette.theme
        rows = self._frame_header(part, outer)
        height = ROW * len(rows) + 8
        box = inside.bounds
        if self.is_narrow:
            extra = max(0, _width(rows) - box.width)
            box = Box(box.left, box.top - height - PADDING, box.right + extra, box.bottom + PADDING)
        else:
            extra = max(PADDING + 2, (_width(rows) - box.width) / 2)
            box = Box(box.left - extra, box.top - height, box.right + extra, box.bottom)
        panel = Outline(box.corners, theme.panel, theme.rule, radius=RADIUS + 2)
        band = box._replace(bottom=box.top + height).corners
        shapes = [
            *self._stack_behind(part, panel),
            panel,
            Outline(band, mix(theme.panel, theme.rule, 0.35), radius=RADIUS + 2, square=(2, 3)),
            self._marked(part, replace(panel, fill=None)),
            *_set(rows, box, box.top + 4),
            inside.drawing,
        ]
        glyph = self.flow.boxed(group(shapes, "frame"), box)
        if self.is_narrow:
            return replace(glyph, inlet=inside.inlet, outlet=inside.outlet, arrow=False)
        return replace(glyph, inlet=Point(inside.inlet.x, box.top), outlet=inside.outlet)

    def _frame_header(self, part: Part, outer: str) -> list[Row]:
        theme = self.palette.theme
        title = Text(wording.heading(part), theme.ink, NORMAL, True)
        name, count = _text(wording.subtitle(part, outer), theme.muted), self._count(part, True)
        if not name and not part.copies:
            return [(title, count)]
        rows: list[Row] = [(title, name), (self._made_of(part), count)]
        if part.copies and part.copies[0].identity != part.copies[-1].identity:
            first = Text("the first is shown", theme.muted)
            rows.append((first, Text(f"the last gives {wording.shape(part)}", theme.muted)))
        return [row for row in rows if any(row)]

    def _stack_behind(self, part: Part, front: Outline) -> list[Shape]:
        if not part.copies:
            return []
        theme = self.palette.theme
        sample = Outline(SWATCH.corners, theme.card, theme.wire, radius=2)
        self.palette.explain("×N in a row", group([sample.moved(2, 1), sample.moved(0, -1)]))
        return [front.moved(STACK * n, STACK * n) for n in range(min(part.count - 1, 2), 0, -1)]

    def _marked(self, part: Part, border: Outline) -> Outline:
        """Shared weights have a border of their own colour: solid at first use, then dashed."""
        if not part.shares and part.name not in self.lent:
            return border
        self.palette.explain_sharing()
        return replace(
            border, stroke=self.palette.theme.shared, width=1.4, dashed=bool(part.shares)
        )

    def _glyph(self, drawing: Group, front: Box) -> Glyph:
        """Wires leave a stack of cards from behind the last."""
        glyph = self.flow.boxed(drawing, front)
        behind = drawing.bounds.right - front.right
        return replace(glyph, outlet=glyph.outlet.moved(*self.flow.point(0, behind)))


def tag(palette: Palette, flow: Flow, number: int) -> Glyph:
    """Where a wire breaks off, or goes on again."""
    theme = palette.theme
    label = Text(str(number), theme.ink, bold=True, anchor="middle")
    ring = circle(ORIGIN, max(8, label.bounds.right + 3), theme.card, theme.wire)
    palette.explain("goes on at the same number", circle(ORIGIN, 5, theme.card, theme.wire))
    return flow.boxed(group([ring, label], "card"), ring.bounds)


def is_pill(part: Part) -> bool:
    """A layer without weights."""
    return not (part.children or part.lead.params or part.lead.weight or part.shares)


def _text(text: str, color: str, bold: bool = False) -> Text | None:
    return Text(text, color, bold=bold) if text else None


def _width(rows: Iterable[Row]) -> float:
    return 2 * PADDING + max(beside(filter(None, row), 10).bounds.width for row in rows)


def _set(rows: Sequence[Row], box: Box, top: float) -> list[Shape]:
    shapes = []
    for index, (left, right) in enumerate(rows):
        y = top + ROW * (index + 0.5)
        if left:
            shapes.append(left.moved(box.left + PADDING - left.bounds.left, y))
        if isinstance(right, Text):  # anchored, so that it stays flush in any font
            right = replace(right, anchor="end")
        if right:
            shapes.append(right.moved(box.right - PADDING - right.bounds.right, y))
    return shapes
