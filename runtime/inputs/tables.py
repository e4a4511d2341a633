"""CSV files of numbers, a sample to a row, as spreadsheets in any country save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np

from dlfc.compiler.diagnostics import Error
from dlfc.compiler.files import file_errors
from dlfc.compiler.notation import counted, shorten, times
from dlfc.compiler.program import Layer

Row = tuple[int, list[str]]  # its line, and its cells

NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 and 1.234 each have two readings
SAMPLED_ROWS = 50


def read_table(layer: Layer, path: Path, tell: Callable[[str], None]) -> np.ndarray:
    if layer.kind == "image" and layer.shape[0] > 1:
        raise Error(
            f"a row of {path} cannot say how it orders the channels of {times(layer.shape)}",
            help="pass images, or an .npy array",
        )
    with file_errors("read", path):
        # Only headings can hold letters, and they are not used, so their encoding does not matter.
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    width = layer.result.type.size
    try:
        delimiter = _delimiter(text, width)
        rows = _data_rows(_rows(text, delimiter), path, tell)
    except csv.Error as error:
        raise Error(f"{path} is not a CSV file", notes=[str(error)]) from None
    for line, cells in rows:
        _check_row(cells, width, layer, f"{path}:{line}")
    decimal = _decimal_mark(rows, delimiter, path)
    values = np.array([[float(cell.replace(decimal, ".")) for cell in cells] for _, cells in rows])
    return values.reshape(-1, *layer.shape)


def _rows(text: str, delimiter: str, most: int | None = None) -> list[Row]:
    """Without empty rows, and without the empty cells that spreadsheets leave at a row's end."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = []
    for raw in islice(reader, most):
        cells = [cell.strip().replace("−", "-") for cell in raw]
        while cells and not cells[-1]:
            cells.pop()
        rows += [(reader.line_num, cells)] if cells else []
    return rows


def _delimiter(text: str, width: int) -> str:
    """Semicolons or tabs, if they separate numbers. Commas beside them are then decimal marks."""

    def numbers(delimiter: str) -> int:
        rows = _rows(text, delimiter, SAMPLED_ROWS)
        return sum(any(map(NUMBER.fullmatch, cells)) for _, cells in rows if len(cells) > 1)

    found = Counter({delimiter: numbers(delimiter) for delimiter in ";\t|"})
    best, count = found.most_common(1)[0]
    return best if count and width > 1 else ","


def _data_rows(rows: list[Row], path: Path, tell: Callable[[str], None]) -> list[Row]:
    """Leading rows without any number are a title and headings."""
    start = next(
        (i for i, (_, cells) in enumerate(rows) if any(map(NUMBER.fullmatch, cells))), None
    )
    if start is None:
        raise Error(f"{path} has no rows of numbers", help="save it as CSV, in UTF-8")
    line, first = rows[start]
    if len(first) > 2 and first == list(map(str, range(len(first)))) and rows[1:] and not start:
        raise Error(
            f"{path}:{line} is 0, 1, 2, …, which could be a sample or pandas's column numbers",
            help="remove the row, or put a row of column names above it",
        )
    if start:
        tell(f"{path}: the numbers start on line {line}, and the columns are taken in their order")
    if start and rows[start - 1][1][0] == "" and len(rows[start - 1][1]) == len(first):
        tell(f"{path}: the first column has no heading, so it is taken for an index and skipped")
        return [(line, cells[1:]) for line, cells in rows[start:]]
    return rows[start:]


def _check_row(cells: list[str], width: int, layer: Layer, place: str) -> None:
    if len(cells) != width:
        raise Error(
            f"{place} has {counted(len(cells), 'value')}, but `{layer.name}` takes {width}",
            help="remove any column of labels or row numbers" if len(cells) > width else None,
        )
    for column, cell in enumerate(cells, start=1):
        if not NUMBER.fullmatch(cell):
            found = f"holds `{shorten(cell, 40)}`, which is not a number" if cell else "is empty"
            raise Error(f"{place}: column {column} {found}")


def _decimal_mark(rows: list[Row], delimiter: str, path: Path) -> str:
    cells = [(line, cell) for line, row in rows for cell in row]
    commas = [(line, cell) for line, cell in cells if "," in cell]
    points = [(line, cell) for line, cell in cells if "." in cell]
    # Semicolons come from countries with decimal commas, where a point may group thousands.
    doubtful = commas or (points if delimiter == ";" else [])
    unsure = doubtful and all(GROUPED.fullmatch(cell) for _, cell in doubtful)
    if (commas and points) or (unsure and not (commas and delimiter == ";")):
        line, cell = next(
            (each for each in commas + points if GROUPED.fullmatch(each[1])), doubtful[0]
        )
        raise Error(
            f"{path}:{line}: it is unclear whether the mark in `{cell}` is a decimal mark",
            help="save the file with one kind of decimal mark and no thousands separators",
        )
    return "," if commas else "."
