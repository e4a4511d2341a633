"""Reading a `--history` file again, also after a spreadsheet has saved it in its own way."""

import re
from pathlib import Path

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import listed
from dlfc.runtime.data.cells import Cell, amounts_of, decimal_mark
from dlfc.runtime.data.formats.tables import open_table
from dlfc.runtime.data.notes import Tell

NEEDED = ("epoch", "loss")
COLUMNS = (*NEEDED, "step", "accuracy", "val_loss", "val_accuracy")


def read_history(path: Path, tell: Tell) -> dict[str, list[float]]:
    """The known columns in the order of the epochs, with NaN for an empty cell."""
    with open_table(path, tell, COLUMNS) as table:
        places = _places(table.layout.headings or (), path)
        rows = [row for chunk in table.chunks() for row in chunk]
    cells = {name: [(line, row[at].strip()) for line, row in rows] for name, at in places.items()}
    # Only fractions can show the decimal mark: a mark in a count groups thousands.
    fractions = (text for name in cells if name not in ("epoch", "step") for _, text in cells[name])
    mark = decimal_mark(fractions, table.layout.delimiter)
    columns = {name: _numbers(each, mark, name, path) for name, each in cells.items()}
    _check_epochs(columns["epoch"], cells["epoch"], path)
    order = np.argsort(columns["epoch"])
    return {name: values[order].tolist() for name, values in columns.items()}


def _places(headings: tuple[str, ...], path: Path) -> dict[str, int]:
    names = [re.sub(r"[\s_-]+", "_", heading.strip().lower()) for heading in headings]
    if missing := [f"`{name}`" for name in NEEDED if name not in names]:
        raise Error(
            f"{path} has no column {listed(missing, 'or')}",
            help="give a file that `dlfc train --history` wrote",
        )
    if twice := [name for name in COLUMNS if names.count(name) > 1]:
        raise Error(f"{path} has several columns `{twice[0]}`", help="give each run its own file")
    return {name: names.index(name) for name in COLUMNS if name in names}


def _numbers(cells: list[Cell], mark: str, name: str, path: Path) -> np.ndarray:
    """A spreadsheet saves what it shows, which may be `97.5%` or `1,250`."""
    plain = [(line, text.removesuffix("%")) for line, text in cells]
    values = amounts_of(plain, mark, name, path)
    values[[text.endswith("%") for _, text in cells]] /= 100
    if name.endswith("accuracy") and len(wrong := np.flatnonzero((values < 0) | (values > 1))):
        line, text = cells[wrong[0]]
        raise Error(
            f"{path}:{line}: `{name}` is {text}, but an accuracy lies between 0 and 1",
            help="write a percentage with its % sign",
        )
    return values


def _check_epochs(epochs: np.ndarray, cells: list[Cell], path: Path) -> None:
    seen = set()
    for epoch, (line, _) in zip(epochs.tolist(), cells, strict=True):
        if not epoch.is_integer():
            raise Error(f"{path}:{line}: `epoch` is not a whole number", help="remove the row")
        if epoch in seen:
            raise Error(
                f"{path}:{line} repeats epoch {epoch:.0f}", help="give each run its own file"
            )
        seen.add(epoch)
