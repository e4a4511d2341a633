"""The cells of a CSV file as numbers, with a decimal point or a decimal comma."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dlfc.compiler.base.diagnostics import Error

Row = tuple[int, list[str]]  # its line, and its cells

NUMBER = re.compile(r"[+−-]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][+−-]?[0-9]+)?")
GROUPED = re.compile(r"[+−-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 and 1.234 each have two readings
LARGEST = float(np.finfo(np.float32).max)

MISSING = frozenset({"", "?", "n/a", "#n/a", "n.a.", "<na>", "nan", "null"})
MISSING_AMONG_NUMBERS = MISSING | {"na", "none", "missing", "-", "–", "—", "."}  # or else classes


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell.strip()) is not None


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING_AMONG_NUMBERS


def fault(cell: str) -> str | None:
    """Why a cell is not a number that a network can take."""
    if not is_number(cell):
        return "is not a number"
    return "is too large for float32" if abs(float(_plain(cell))) > LARGEST else None


def _plain(text: str) -> str:
    return text.replace(",", ".").replace("−", "-")


class Numbers:
    """Converts a file's rows, and remembers their decimal marks until the whole file is seen."""

    def __init__(self) -> None:
        self._examples: dict[str, tuple[int, str]] = {}  # a line and a cell, by mark
        self._certain: set[str] = set()  # marks seen where they could not group thousands

    def convert(self, rows: Sequence[Row]) -> np.ndarray | None:
        """None if any cell has a `fault`. NumPy parses, many times faster than a loop could."""
        lines = [";".join(cells) for _, cells in rows]
        if not all(map(str.strip, lines)):
            return None
        try:
            values = np.loadtxt(map(_plain, lines), delimiter=";", comments=None, ndmin=2)
        except ValueError:
            return None
        if values.shape != (len(rows), len(rows[0][1])) or not (np.abs(values) <= LARGEST).all():
            return None
        for row, text in zip(rows, lines, strict=True):
            for mark in ",.":
                if mark not in self._certain and mark in text:
                    self._remember(mark, row)
        return values

    def _remember(self, mark: str, row: Row) -> None:
        line, cells = row
        marked = [cell.strip() for cell in cells if mark in cell]
        self._examples.setdefault(mark, (line, marked[0]))
        if not all(map(GROUPED.fullmatch, marked)):
            self._certain.add(mark)

    def check_marks(self, delimiter: str, path: Path) -> None:
        # Semicolons come from countries with decimal commas, where a point may group thousands.
        usual = "," if delimiter == ";" else "."
        doubtful = [mark for mark in self._examples if mark not in self._certain]
        if len(self._examples) == 2 or set(doubtful) - {usual}:
            line, cell = self._examples[min([*doubtful] or ",.", key=lambda mark: mark == usual)]
            raise Error(
                f"{path}:{line}: it is unclear whether the mark in `{cell}` is a decimal mark",
                help="save the file with one kind of decimal mark and no thousands separators",
            )
