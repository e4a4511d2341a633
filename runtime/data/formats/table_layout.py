"""Where the table is in a CSV file: its delimiter, its headings and its first row of data."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from dlfc.compiler.base.diagnostics import Error
from dlfc.runtime.data.formats.cells import Row, is_missing, is_number

INDEX_HEADING = re.compile(r"|Unnamed: \d+(\.\d+)?")  # pandas's, saved once or more than once


@dataclass(frozen=True)
class TableLayout:
    delimiter: str
    first_line: int  # of the data
    width: int
    headings: tuple[str, ...] | None

    @property
    def columns(self) -> range:
        """The columns that hold data. Leading ones without a heading number the rows."""
        named = (
            i for i, text in enumerate(self.headings or ()) if not INDEX_HEADING.fullmatch(text)
        )
        return range(next(named, 0), self.width)

    def name(self, column: int) -> str:
        """`column 3`, or ``column 3 (`age`)``"""
        heading = self.headings[column] if self.headings else ""
        return f"column {column + 1}" + (f" (`{heading}`)" if heading else "")


def split_rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """The rows that are not empty, each with the line that it starts on."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = 1
    for cells in reader:
        if any(map(str.strip, cells)):
            yield line, cells
        line = reader.line_num + 1


def trimmed(cells: list[str]) -> list[str]:
    """Without padding, and without the empty cells that spreadsheets leave at a row's end."""
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def find_layout(lines: list[str], path: Path, known_headings: Collection[str]) -> TableLayout:
    """Judged from the file's first lines."""
    delimiter = _delimiter(lines)
    rows = [(line, trimmed(cells)) for line, cells in split_rows(lines, delimiter)]
    widths = Counter(len(cells) for _, cells in rows if _has_number(cells))
    if not widths:
        raise Error(
            f"{path} has no rows of numbers",
            help="save it as CSV in UTF-8, with commas, semicolons or tabs between plain numbers"
            if len(rows) > 1
            else None,
        )
    width = max(widths, key=lambda each: (widths[each], each))
    headings, start = _headings_and_start([cells for _, cells in rows], width, known_headings)
    line, first = rows[start]
    if not start and len(first) > 2 and _counts_up(first) and first[0] == "0" and rows[1:]:
        raise Error(
            f"{path}:{line} is 0, 1, 2, …, which could be a sample or pandas's column numbers",
            help="remove the row, or put a row of column names above it",
        )
    if headings is None:
        return TableLayout(delimiter, line, width, None)
    return TableLayout(delimiter, line, len(headings), tuple(" ".join(h.split()) for h in headings))


def _delimiter(lines: list[str]) -> str:
    """Semicolons or tabs, if they separate numbers. Commas beside them are then decimal marks."""

    def rows_of_numbers(delimiter: str) -> int:
        try:
            return sum(len(row) > 1 and _has_number(row) for _, row in split_rows(lines, delimiter))
        except csv.Error:  # the wrong delimiter makes a long line one oversized cell
            return 0

    best = max(";\t|", key=rows_of_numbers)
    return best if 2 * rows_of_numbers(best) > rows_of_numbers(",") else ","


def _headings_and_start(
    rows: list[list[str]], width: int, known: Collection[str]
) -> tuple[list[str] | None, int]:
    """Rows above the headings are a title, and rows of words below them give units."""
    full = next(i for i, cells in enumerate(rows) if len(cells) >= width and _has_number(cells))
    if rows[full + 1 :] and _are_headings(rows[full], rows[full + 1], known):
        return rows[full], full + 1
    wide = [i for i in range(full) if len(rows[i]) >= width and not _could_be_data(rows[i])]
    # Units repeat themselves (cm, cm, cm), and headings do not.
    headings = max(wide, key=lambda i: (len(set(rows[i])) == len(rows[i]), i), default=-1)
    start = next(i for i in range(headings + 1, full + 1) if _could_be_data(rows[i]))
    return rows[headings] if wide else None, start


def _are_headings(cells: list[str], below: list[str], known: Collection[str]) -> bool:
    """Whether a row is headings although it holds numbers, as `label,0,1,2` and `a,b,2020` do."""
    if any(cell in known and not is_number(cell) for cell in cells):
        return True
    numbers = list(filter(is_number, cells))
    words = sum(
        cell[:1].isalpha() and not is_missing(cell) and is_number(under)
        for cell, under in zip(cells, below, strict=False)
    )
    numbered = len(numbers) > 1 and _counts_up(numbers) and (len(numbers) > 2 or numbers[0] == "0")
    return words > len(numbers) or (numbered and (words > 0 or cells[:2] == ["", "0"]))


def _counts_up(cells: list[str]) -> bool:
    first = int(cells[0]) if re.fullmatch("[0-9]{1,4}", cells[0]) else 0
    return cells == [str(first + step) for step in range(len(cells))]


def _has_number(cells: list[str]) -> bool:
    return any(map(is_number, cells))


def _could_be_data(cells: list[str]) -> bool:
    return _has_number(cells) or 2 * sum(is_missing(cell) for cell in cells if cell) >= len(cells)
