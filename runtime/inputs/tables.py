"""CSV files, a sample to a row, as spreadsheets in any country save them."""

import csv
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import file_errors, utf8_errors
from dlfc.compiler.base.notation import counted, shorten, times
from dlfc.compiler.ir.program import Layer
from dlfc.runtime.data.notes import Tell
from dlfc.runtime.inputs.table_cells import MISSING, Numbers, Row, fault, is_number
from dlfc.runtime.inputs.table_layout import Layout, find_layout, split_rows, trimmed

SAMPLED_LINES = 100
CELLS_AT_ONCE = 100_000  # a cell takes far more memory as text than as a number
LONGEST_LINE = 2**24  # characters


class Table:
    """An open CSV file, whose rows can be read once."""

    def __init__(self, path: Path, layout: Layout, lines: Iterable[str]) -> None:
        self.path = path
        self.layout = layout
        self._lines = lines
        self._numbers = Numbers()

    def chunks(self) -> Iterator[list[Row]]:
        """The rows of data, some at a time, each with a cell for every column."""
        rows = split_rows(self._lines, self.layout.delimiter)
        data = (self._whole(row) for row in rows if row[0] >= self.layout.first_line)
        while chunk := list(islice(data, max(1, CELLS_AT_ONCE // self.layout.width))):
            yield chunk

    def _whole(self, row: Row) -> Row:
        line, cells = row
        width = self.layout.width
        if len(cells) != width and not len(trimmed(cells)) <= width < len(cells):
            raise Error(
                f"{self.path}:{line} has {counted(len(trimmed(cells)), 'value')}, "
                f"but the table has {counted(width, 'column')}",
                notes=[f"the line is `{shorten(self.layout.delimiter.join(cells), 60)}`"],
            )
        return line, cells[:width]

    def numbers(self, rows: Sequence[Row], columns: Sequence[int], help: str | None) -> np.ndarray:
        """Rows whose cells are from `columns`. `help` is for a cell that holds text."""
        values = self._numbers.convert(rows)
        if values is not None:
            return values
        for line, cells in rows:
            for column, cell in zip(columns, map(str.strip, cells), strict=True):
                place = f"{self.path}:{line}: {self.layout.name(column)}"
                if reason := fault(cell):
                    found = f"holds `{shorten(cell, 40)}`, which {reason}" if cell else "is empty"
                    fix = "fill the cell, or remove its row" if cell.lower() in MISSING else help
                    raise Error(f"{place} {found}", help=fix)
        raise Error(f"{self.path} has a line break inside a cell, after line {rows[0][0] - 1}")

    def check_decimal_marks(self) -> None:
        self._numbers.check_marks(self.layout.delimiter, self.path)


@contextmanager
def csv_lines(path: Path) -> Iterator[Iterator[str]]:
    with file_errors("read", path), utf8_errors(path), path.open(encoding="utf-8-sig") as file:
        try:
            yield _lines(file, path)
        except csv.Error as error:
            raise Error(f"{path} is not a CSV file", notes=[str(error)]) from None


@contextmanager
def open_table(path: Path, tell: Tell, known_headings: Collection[str] = ()) -> Iterator[Table]:
    with csv_lines(path) as lines:
        first_lines = list(islice(lines, SAMPLED_LINES))
        layout = find_layout(first_lines, path, known_headings)
        _describe(layout, path, tell)
        table = Table(path, layout, chain(first_lines, lines))
        yield table
    table.check_decimal_marks()


def _lines(file: TextIO, path: Path) -> Iterator[str]:
    while line := file.readline(LONGEST_LINE):
        if len(line) == LONGEST_LINE:
            raise Error(f"{path} has a line past the limit of {LONGEST_LINE:,} characters")
        yield line


def _describe(layout: Layout, path: Path, tell: Tell) -> None:
    plain_headings = bool(layout.headings) and not any(map(is_number, layout.headings or ()))
    if layout.first_line > 1 + plain_headings:
        tell(f"{path}: the numbers start on line {layout.first_line}")
    for column in range(layout.columns.start):
        tell(f"{path}: column {column + 1} has no heading, so it is taken for an index and skipped")


def check_takes_rows(layer: Layer, source: object) -> None:
    if layer.kind == "image" and layer.shape[0] > 1:
        raise Error(
            f"a row of {source} cannot say how it orders the channels of {times(layer.shape)}",
            help="pass images, or an array with an axis for the channels",
        )


def read_table(layer: Layer, path: Path, tell: Tell, trained_on: Sequence[str] = ()) -> np.ndarray:
    """An input's values: the columns that the weights were trained on, or else all of them."""
    check_takes_rows(layer, path)
    width = layer.result.type.size
    with open_table(path, tell, trained_on) as table:
        columns = table.layout.inputs(table.layout.columns, trained_on, path)
        if len(columns) != width:
            raise Error(
                f"{path}:{table.layout.first_line} has {counted(len(columns), 'value')}, "
                f"but `{layer.name}` takes {width}",
                help="remove any column of labels or row numbers" if len(columns) > width else None,
            )
        parts = [
            table.numbers(
                [(line, [cells[i] for i in columns]) for line, cells in rows], columns, None
            )
            for rows in table.chunks()
        ]
    return np.concatenate(parts).reshape(-1, *layer.shape)
