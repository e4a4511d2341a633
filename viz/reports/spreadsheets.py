"""Writing CSV files, in which users' text stays text."""

import csv
import io
from collections.abc import Iterable

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    return "".join(f"{_line(row)}\n" for row in rows)


def _line(row: Iterable[object]) -> str:
    text = io.StringIO()
    # Before Python 3.13, a cell with a `\r` is quoted only if the line end has one too.
    csv.writer(text, lineterminator="\r\n").writerow(map(_inert, row))
    return text.getvalue().removesuffix("\r\n")


def _inert(cell: object) -> object:
    """A spreadsheet would run a text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell
