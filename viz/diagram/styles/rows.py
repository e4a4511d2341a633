"""The rows of text in a card, or in the header of a frame."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from dlfc.viz.diagram.canvas.shapes import Box, Outline, Shape, Text, beside, group
from dlfc.viz.diagram.model import wording
from dlfc.viz.diagram.model.parts import Part

PADDING = 7
ROW = 14.5

Row = tuple[Shape | None, Shape | None]  # set flush left, and flush right


def optional_text(text: str, color: str, bold: bool = False) -> Text | None:
    return Text(text, color, bold=bold) if text else None


def with_repeats(title: Text, part: Part, behind: str, fill: str = "") -> Shape:
    """×N stands on a badge, since sizes have a × of their own."""
    if not part.copies:
        return title
    count = Text(wording.repeats(part), behind, bold=True)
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
