"""The rows of text in a card, or in the header of a frame."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from dlfc.viz.diagram.canvas.shapes import Box, Outline, Shape, Text, beside, group
from dlfc.viz.diagram.model import labels
from dlfc.viz.diagram.model.parts import Part
from dlfc.viz.diagram.styles.palette import Palette

PADDING = 7
ROW = 14.5

Row = tuple[Shape | None, Shape | None]  # set flush left, and flush right
LINE = 16  # characters; captions stand side by side, so a long line widens the whole figure


def optional_text(text: str, color: str, bold: bool = False) -> Text | None:
    return Text(text, color, bold=bold) if text else None


def with_repeats(title: Text, part: Part, behind: str, fill: str = "") -> Shape:
    """×N stands on a badge, since sizes have a × of their own."""
    if not part.copies:
        return title
    count = Text(labels.repeats(part), behind, bold=True)
    badge = Outline(
        Box(-3.5, -5.5, count.bounds.right + 3.5, 5.5).corners, fill or title.color, radius=6
    )
    return beside([title, group([badge, count])], 4)


def one_per_row(rows: Iterable[Row]) -> list[Row]:
    """For a narrow card."""
    return [(cell, None) for row in rows for cell in row if cell]


def rows_width(rows: Iterable[Row]) -> float:
    return 2 * PADDING + max(beside(filter(None, row), 10).bounds.width for row in rows)


def set_rows(rows: Sequence[Row], box: Box, top: float) -> list[Shape]:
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


def caption_lines(part: Part, title: str, palette: Palette) -> list[Shape]:
    """The title, the settings and the riders, and the counts."""
    theme = palette.theme
    settings = []
    if not part.children:
        settings = [*part.main.details, *map(labels.attached, part.shown_attached)]
        if len(title) > LINE and part.main.kernel:
            title, _, sizes = title.partition(" ")
            settings.insert(0, sizes)
    lines = [with_repeats(Text(title, theme.ink), part, theme.paper, theme.wire)]
    lines += [Text(words, theme.muted) for words in labels.wrapped(settings, ", ", LINE)]
    if part.shares:
        palette.explain_sharing()
        lines.append(Text("shared", theme.shared, bold=True))
    elif part.params:
        palette.explain("parameters", Text("bold", theme.ink, bold=True))
        lines.append(Text(f"{part.params:,}", theme.ink, bold=True))
        if len({copy.params for copy in part.copies}) == 1:
            lines.append(Text(f"{part.copies[0].params:,} each", theme.muted))
    shares = palette.fraction(part).split(", ")
    return lines + [Text(words, theme.ink) for words in shares if words]
