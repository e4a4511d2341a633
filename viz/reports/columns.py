"""Lining text up in columns, for a terminal."""

from collections.abc import Sequence

from rich.cells import cell_len

from dlfc.compiler.base.notation import printable

GAP = "  "


def _width(text: str) -> int:
    """In a terminal's cells, of which a Chinese character takes two."""
    return cell_len(printable(text))


def _column_widths(rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(_width, column)) for column in zip(*rows, strict=True)]


def total_width(rows: Sequence[Sequence[str]]) -> int:
    widths = _column_widths(rows)
    return sum(widths) + len(GAP) * (len(widths) - 1)


def lined_up(rows: Sequence[Sequence[str]], alignments: str) -> list[str]:
    """`alignments` has a `<` or a `>` for each column."""
    widths = _column_widths(rows)

    def cell(text: str, width: int, alignment: str) -> str:
        room = " " * (width - _width(text))
        return printable(text + room if alignment == "<" else room + text)

    return [GAP.join(map(cell, row, widths, alignments)).rstrip() for row in rows]


def ruled(rows: Sequence[Sequence[str]], alignments: str, footer: bool = False) -> list[str]:
    """A rule under the first row, and one over the last if it is a footer."""
    head, *body = lined_up(rows, alignments)
    rule = "─" * total_width(rows)
    return [head, rule, *body[:-1], rule, body[-1]] if footer else [head, rule, *body]
