"""Where the cells are in a table of texts.

Prose is full of commas, quotation marks and line breaks, which would mislead the rules that
`table_layout` has for tables of numbers.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import counted, shorten
from dlfc.runtime.data.cells import Row, is_number
from dlfc.runtime.data.formats.table_layout import TableLayout, split_rows, trimmed
from dlfc.runtime.data.formats.table_text import LONGEST_LINE, WORKBOOK

DELIMITERS = "\t,;|"  # of two that fit equally well, the earlier is taken
SAMPLED_LINES = 1000
QUOTED = re.compile(r'"((?:[^"]|"")*)"')
LONGEST_HEADING = 80

TEXT_HEADINGS = {"text", "sentence", "review", "message", "comment", "tweet", "content", "body"}
TARGET_HEADINGS = {"label", "labels", "target", "class"}
USUAL_HEADINGS = {*TEXT_HEADINGS, *TARGET_HEADINGS, "source", "input", "output", "src", "tgt"}


def is_tab_separated(lines: Sequence[str]) -> bool:
    """Whether each line has equally many tabs, and they do more than indent it."""
    filled = [line for line in lines if line.strip()]
    counts = {line.count("\t") for line in filled}
    return len(counts) == 1 and any("\t" in line.strip() for line in filled)


def find_cells(
    lines: list[str], path: Path, known_headings: Collection[str]
) -> tuple[str, list[Row]]:
    """The delimiter, and the rows that are not empty."""
    if is_tab_separated(lines):
        return "\t", _line_by_line(lines, "\t")
    with _long_cells():
        delimiter = "," if path.suffix.lower() == WORKBOOK else _delimiter(lines[:SAMPLED_LINES])
        first = next(filter(None, map(str.strip, lines)), "").casefold()
        if first in {*TEXT_HEADINGS, *map(str.casefold, known_headings)} and not is_number(first):
            delimiter = None
        rows = list(split_rows(lines, delimiter or ","))
        if not delimiter and any(len(cells) > 1 for _, cells in rows):
            return ",", _line_by_line(lines, "\n")  # one column, whose commas are its own
        _check_quotes(lines, rows, delimiter or ",", path)
    return delimiter or ",", [(line, [cell.strip() for cell in cells]) for line, cells in rows]


def _line_by_line(lines: list[str], delimiter: str) -> list[Row]:
    """A quotation mark that opens a cell but does not close it is a part of the text."""

    def text_of(cell: str) -> str:
        found = QUOTED.fullmatch(cell := cell.strip())
        return found[1].replace('""', '"').strip() if found else cell

    rows = (list(map(text_of, line[:-1].split(delimiter))) for line in lines)
    return [(line, cells) for line, cells in enumerate(rows, 1) if any(cells)]


@contextmanager
def _long_cells() -> Iterator[None]:
    """A cell may be a whole document."""
    usual = csv.field_size_limit(LONGEST_LINE)
    try:
        yield
    finally:
        csv.field_size_limit(usual)


def _delimiter(lines: list[str]) -> str | None:
    """The one that gives the most rows the same number of cells. None for a single column."""

    def evenness(delimiter: str) -> float:
        widths = [len(cells) for _, cells in split_rows(lines, delimiter)]
        counts = Counter(width for width in widths if width > 1)
        in_first_rows = any(width > 1 for width in widths[:1]) or len(counts) == 1
        return in_first_rows * max(counts.values(), default=0) / max(len(widths), 1)

    best = max(DELIMITERS, key=evenness)
    return best if evenness(best) > 0.5 else None


def _check_quotes(lines: list[str], rows: list[Row], delimiter: str, path: Path) -> None:
    """A quotation mark that was left open makes one cell of the rows that follow it. So a cell of
    several lines must be closed by the rules, with a delimiter or a line's end after the mark."""
    for line, cells in rows:
        if breaks := sum(cell.count("\n") for cell in cells):
            own = lines[line - 1 : line + breaks]
            try:
                next(csv.reader(own, delimiter=delimiter, skipinitialspace=True, strict=True))
            except csv.Error:
                raise Error(
                    f"{path}:{line} opens a quotation mark that is not closed",
                    notes=[f"the line is `{shorten(own[0].strip(), 60)}`"],
                    help='put the whole text between quotation marks, and write its own as ""',
                ) from None


def find_table(
    rows: list[Row], delimiter: str, path: Path, known_headings: Collection[str]
) -> tuple[TableLayout, list[Row]]:
    """Its layout, and its rows of data, each with a cell for every column."""
    if not rows:
        raise Error(f"{path} has no rows of data")
    rows = _without_title(rows)
    width = Counter(len(cells) for _, cells in rows).most_common(1)[0][0]
    first, headings = rows[0][1], None
    if _are_headings(first, [cells for _, cells in rows[1:]], known_headings):
        headings, rows, width = (
            tuple(" ".join(cell.split()) for cell in first),
            rows[1:],
            len(first),
        )
    if not rows:
        raise Error(f"{path} has no rows of data")
    for line, cells in rows:
        if len(cells) != width and not len(trimmed(cells)) <= width < len(cells):
            raise Error(
                f"{path}:{line} has {counted(len(cells), 'cell')}, "
                f"but the table has {counted(width, 'column')}",
                notes=[f"the line is `{shorten(delimiter.join(cells), 60)}`"],
                help="put a text between quotation marks if it holds the delimiter or a line break",
            )
    return TableLayout(delimiter, rows[0][0], width, headings), rows


def _without_title(rows: list[Row]) -> list[Row]:
    """A title has one cell, and stands above a table of several."""
    wide = next((i for i, (_, cells) in enumerate(rows) if len(trimmed(cells)) > 1), 0)
    return rows[wide:]


def _are_headings(first: list[str], below: list[list[str]], known: Collection[str]) -> bool:
    names = {cell.casefold() for cell in first if not is_number(cell)}
    if names & {name.casefold() for name in known}:
        return True
    columns = {
        place: [row[place] for row in below if place < len(row)]
        for place, cell in enumerate(first)
        if cell
    }
    if any(is_number(first[place]) or first[place] in cells for place, cells in columns.items()):
        return False  # a label comes again below, and a heading does not
    if max(map(len, first)) > LONGEST_HEADING:
        return False
    if names & USUAL_HEADINGS or any(map(_are_labels_or_numbers, columns.values())):
        return True
    # Above columns of sentences, single words are headings. Above single words, they are a sample.
    words = [cell.isidentifier() for cells in columns.values() for cell in cells]
    return all(first[place].isidentifier() for place in columns) and 2 * sum(words) < len(words)


def _are_labels_or_numbers(cells: list[str]) -> bool:
    different = set(cells)
    are_labels = len(different) ** 2 <= len(cells)
    return bool(cells) and (are_labels or all(is_number(cell) for cell in different if cell))
