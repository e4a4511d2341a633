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
    csv.writer(text, lineterminator="\r\n").writerow(map(_escape_formula, row))
    return text.getvalue().removesuffix("\r\n")


def _escape_formula(cell: object) -> object:
    """Put a quote before a text that starts like a formula, or a spreadsheet would run it."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell
