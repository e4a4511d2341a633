"""CSV files as features and targets, a sample to a row."""

import csv
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import file_errors, utf8_errors
from dlfc.compiler.base.notation import counted, shorten
from dlfc.runtime.data.dataset import Dataset, ReadOptions, SplitRule, split_of
from dlfc.runtime.data.feeds import matching_columns
from dlfc.runtime.data.formats.cells import MISSING, Numbers, Row, fault, is_missing, is_number
from dlfc.runtime.data.formats.columns import TimeColumns, all_columns, named_columns
from dlfc.runtime.data.formats.table_layout import TableLayout, find_layout, split_rows, trimmed
from dlfc.runtime.data.labels import class_numbers, classes_of, quoted
from dlfc.runtime.data.notes import Tell

SAMPLED_LINES = 100
CELLS_AT_ONCE = 100_000  # a cell takes far more memory as text than as a number
LONGEST_LINE = 2**24  # characters

# $5, 12%, (3) or 1,234.50: meant as a number, so it must not pass for the name of a class.
FORMATTED_NUMBER = re.compile(r"[-−+($€£¥' ]*\d[\d.,'’\s]*[-)%$€£¥ ]*")
FEW_ROWS = 20  # in a table this short, it is no surprise if few labels repeat


class Table:
    """An open CSV file, whose rows can be read once."""

    def __init__(
        self, path: Path, layout: TableLayout, first_lines: list[str], rest: Iterable[str]
    ) -> None:
        self.path = path
        self.layout = layout
        rows = split_rows(first_lines, layout.delimiter)
        # These show what each column holds. The last of them may be cut short.
        self.first_rows = [cells for line, cells in rows if line >= layout.first_line]
        self._lines = chain(first_lines, rest)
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
        table = Table(path, layout, first_lines, lines)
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
        named = named_columns([*target, *options.ignore], layout, path)
        targets = named[: len(target)]
        dates = TimeColumns(layout, table.first_rows, targets, options, path)
        features = _features(table, named, dates.formats, options)
        advice = _advice(layout, options)
        samples, texts = _read_rows(table, features, [*targets, *dates.candidates], advice)
        target_rows = [(line, cells[: len(targets)]) for line, cells in texts]
        values, classes = _targets(table, target_rows, targets, tell) if targets else (None, None)
    columns = tuple(layout.headings[column] for column in features) if layout.headings else None
    axis, times = dates.axis([cells[len(targets) :] for _, cells in texts])
    spans = None if times is None else np.column_stack([times, times])
    return Dataset.of(
        replace(split_of(samples, values), spans=spans),
        classes=classes,
        columns=columns,
        targets=target,
        advice=advice,
        rule=SplitRule(axis),
    )


def _features(
    table: Table, named: list[int], dates: Collection[int], options: ReadOptions
) -> list[int]:
    """The columns of a sample, in the order that the weights expect them."""
    layout, path = table.layout, table.path
    columns = [column for column in layout.columns if column not in named]
    headings = [layout.headings[column] for column in columns] if layout.headings else []
    if places := matching_columns(headings, options.trained_on, str(path), options.tell):
        return [columns[place] for place in places]
    # Weights may have been trained on a date that is written as a number.
    unwanted = [] if len(columns) == len(options.trained_on) else [c for c in columns if c in dates]
    for column in unwanted:
        options.tell(f"{path}: {layout.name(column)} holds dates, so it is left out of the input")
    if len(unwanted) == len(columns):
        raise Error(f"no column of {path} is left for the input")
    return [column for column in columns if column not in unwanted]


def _advice(layout: TableLayout, options: ReadOptions) -> str | None:
    """What to try if a column is in the input that should not be."""
    if options.inference:
        return "remove any column of labels or row numbers"
    return (
        None
        if options.target
        else f"name the column to predict with --target: {all_columns(layout)}"
    )


def _read_rows(
    table: Table, features: list[int], kept: list[int], advice: str | None
) -> tuple[np.ndarray, list[Row]]:
    """The `kept` columns stay text for now: only a whole column shows what it holds."""
    help = advice or "every column but the target must hold plain numbers: encode or --ignore it"
    parts, texts = [], []
    for rows in table.chunks():
        for line, cells in rows:
            if kept:  # labels repeat, and `intern` keeps one copy of each
                texts.append((line, [sys.intern(cells[i].strip()) for i in kept]))
            cells[:] = map(cells.__getitem__, features)
        parts.append(_compact(table.numbers(rows, features, help)))
    return np.concatenate(parts), texts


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
