"""CSV files as features and targets, a sample to a row."""

import csv
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import file_errors, utf8_errors
from dlfc.compiler.base.notation import counted, shorten
from dlfc.compiler.base.spelling import did_you_mean
from dlfc.runtime.data.dataset import Dataset, ReadOptions, split_of
from dlfc.runtime.data.formats.cells import MISSING, Numbers, Row, fault, is_missing, is_number
from dlfc.runtime.data.formats.table_layout import TableLayout, find_layout, split_rows, trimmed
from dlfc.runtime.data.labels import class_name, class_numbers, classes_of, quoted
from dlfc.runtime.data.notes import Tell

SAMPLED_LINES = 100
CELLS_AT_ONCE = 100_000  # a cell takes far more memory as text than as a number
LONGEST_LINE = 2**24  # characters

# $5, 12%, (3) or 1,234.50: meant as a number, so it must not pass for the name of a class.
FORMATTED_NUMBER = re.compile(r"[-−+($€£¥' ]*\d[\d.,'’\s]*[-)%$€£¥ ]*")
FEW_ROWS = 20  # in a table this short, it is no surprise if few labels repeat


class Table:
    """An open CSV file, whose rows can be read once."""

    def __init__(self, path: Path, layout: TableLayout, lines: Iterable[str]) -> None:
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


def _describe(layout: TableLayout, path: Path, tell: Tell) -> None:
    plain_headings = bool(layout.headings) and not any(map(is_number, layout.headings or ()))
    if layout.first_line > 1 + plain_headings:
        tell(f"{path}: the numbers start on line {layout.first_line}")
    for column in range(layout.columns.start):
        tell(f"{path}: column {column + 1} has no heading, so it is taken for an index and skipped")


def read_csv(path: Path, options: ReadOptions) -> Dataset:
    target, tell = options.target, options.tell
    with open_table(path, tell, [*target, *options.ignore, *options.trained_on]) as table:
        layout = table.layout
        named = _named_columns([*target, *options.ignore], layout, path)
        targets = named[: len(target)]
        features = [column for column in layout.columns if column not in named]
        features = layout.inputs(features, options.trained_on, path)
        if not features:
            raise Error(f"--target takes every column of {path}, which leaves no input")
        advice = _advice(layout, options)
        samples, target_rows = _read_rows(table, features, targets, advice)
        values, classes = _targets(table, target_rows, targets, tell) if targets else (None, None)
    columns = tuple(layout.headings[column] for column in features) if layout.headings else None
    split = split_of(samples, values)
    return Dataset.of(split, classes=classes, columns=columns, targets=target, advice=advice)


def _advice(layout: TableLayout, options: ReadOptions) -> str | None:
    """What to try if a column is in the input that should not be."""
    if options.inference:
        return "remove any column of labels or row numbers"
    return None if options.target else f"name the column to predict with --target: {_all(layout)}"


def _all(layout: TableLayout) -> str:
    if layout.headings is None:
        return f"there are no headings, so the columns are 1 to {layout.width}"
    return f"the columns are {quoted(layout.headings[layout.columns.start :])}"


def _named_columns(target: Sequence[str], layout: TableLayout, path: Path) -> list[int]:
    names = layout.headings or [str(number) for number in range(1, layout.width + 1)]
    columns: list[int] = []
    for wanted in target:
        found = _columns_named(
            class_name(wanted), {i: class_name(names[i]) for i in layout.columns}
        )
        if not found:
            raise Error(
                f"{path} has no column `{wanted}`",
                notes=[_all(layout)],
                help=did_you_mean(wanted, layout.headings or ()),
            )
        if len(found) > 1:
            raise Error(f"{path} has {len(found)} columns named `{wanted}`", help="rename them")
        if found[0] in columns:
            raise Error(f"the options name `{wanted}` twice")
        columns += found
    return columns


def _columns_named(wanted: str, names: dict[int, str]) -> list[int]:
    """Letter case counts only where it tells columns apart."""
    alike = [column for column, name in names.items() if name.casefold() == wanted.casefold()]
    return [column for column in alike if names[column] == wanted] or alike


def _read_rows(
    table: Table, features: list[int], targets: list[int], advice: str | None
) -> tuple[np.ndarray, list[Row]]:
    """The targets stay text for now: only a whole column shows whether it holds classes."""
    help = advice or "every column but the target must hold plain numbers: encode or --ignore it"
    parts, target_rows = [], []
    for rows in table.chunks():
        for line, cells in rows:
            if targets:  # labels repeat, and `intern` keeps one copy of each
                target_rows.append((line, [sys.intern(cells[i].strip()) for i in targets]))
            cells[:] = map(cells.__getitem__, features)
        parts.append(_compact(table.numbers(rows, features, help)))
    return np.concatenate(parts), target_rows


def _compact(values: np.ndarray) -> np.ndarray:
    """Pixels take a byte each."""
    are_bytes = (values == values.clip(0, 255).round()).all()
    return values.astype(np.uint8 if are_bytes else np.float32)


def _targets(
    table: Table, rows: list[Row], columns: list[int], tell: Tell
) -> tuple[np.ndarray, tuple[str, ...] | None]:
    if len(columns) > 1:
        help = "several targets must all be numbers; a column of class names stands alone"
        return table.numbers(rows, columns, help), None
    labels = [cells[0] for _, cells in rows]
    if _are_class_names(labels):
        return _classes(table, rows, columns[0], tell)
    help = "the target is taken for numbers: correct the cell, or remove its row"
    values = table.numbers(rows, columns, help)[:, 0]
    are_whole = (values % 1 == 0).all() and np.abs(values).max() < 2**53
    return values.astype(np.int64) if are_whole else values, None


def _are_class_names(labels: list[str]) -> bool:
    """Some names may be numbers, as with digits among letters, but not most of them."""
    known = [label for label in labels if not is_missing(label)]
    numbers = sum(is_number(label) or bool(FORMATTED_NUMBER.fullmatch(label)) for label in known)
    return not numbers or 2 * numbers < len(known)


def _classes(
    table: Table, rows: list[Row], column: int, tell: Tell
) -> tuple[np.ndarray, tuple[str, ...]]:
    name = table.layout.name(column)
    for line, (label,) in rows:
        if label.lower() in MISSING:
            found = f"holds `{label}`, which marks a missing value" if label else "is empty"
            raise Error(
                f"{table.path}:{line}: {name} {found}", help="give it a class, or remove its row"
            )
        if "\n" in label:
            raise Error(
                f"{table.path}:{line}: {name} runs on for several lines",
                help="look for a quotation mark that was left open",
            )
    labels = [label for _, (label,) in rows]
    source = f"{name} of {table.path}"
    different = sorted(set(labels))
    if len(labels) > FEW_ROWS and 2 * len(different) > len(labels):
        raise Error(
            f"{source} has {len(different):,} different texts in {counted(len(labels), 'row')}, "
            "too many to be classes",
            notes=[f"they are {quoted(different)}"],
            help="if they are amounts, write them as plain numbers",
        )
    classes = classes_of(labels, source, tell)
    if odd := [label for label in classes if is_number(label) or is_missing(label)]:
        tell(f"{source} is mostly names, so the classes include {quoted(odd)}")
    return class_numbers(labels, classes, source), classes
