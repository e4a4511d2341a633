"""A CSV file as features and targets."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import counted
from dlfc.compiler.base.spelling import did_you_mean
from dlfc.runtime.data.labels import class_name, class_numbers, classes_of, quoted
from dlfc.runtime.data.notes import Tell
from dlfc.runtime.data.source import Source, split_of
from dlfc.runtime.inputs.table_cells import MISSING, Row, is_missing, is_number
from dlfc.runtime.inputs.table_layout import Layout
from dlfc.runtime.inputs.tables import Table, open_table

# $5, 12%, (3) or 1,234.50: meant as a number, so it must not pass for the name of a class.
DRESSED_NUMBER = re.compile(r"[-−+($€£¥' ]*\d[\d.,'’\s]*[-)%$€£¥ ]*")
FEW_ROWS = 20  # in a table this short, it is no surprise if few labels repeat


def read_csv(
    path: Path, target: Sequence[str], ignore: Sequence[str], trained_on: Sequence[str], tell: Tell
) -> Source:
    with open_table(path, tell, known_headings=[*target, *ignore, *trained_on]) as table:
        layout = table.layout
        named = _named_columns([*target, *ignore], layout, path)
        targets = named[: len(target)]
        features = [column for column in layout.columns if column not in named]
        features = layout.inputs(features, trained_on, path)
        if not features:
            raise Error(f"--target takes every column of {path}, which leaves no input")
        advice = None if targets else f"name the column to predict with --target: {_all(layout)}"
        samples, target_rows = _read_rows(table, features, targets, advice)
        values, classes = _targets(table, target_rows, targets, tell) if targets else (None, None)
    columns = tuple(layout.headings[column] for column in features) if layout.headings else None
    return Source(split_of(samples, values), None, classes, columns, advice)


def _all(layout: Layout) -> str:
    if layout.headings is None:
        return f"there are no headings, so the columns are 1 to {layout.width}"
    return f"the columns are {quoted(layout.headings[layout.columns.start :])}"


def _named_columns(target: Sequence[str], layout: Layout, path: Path) -> list[int]:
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
    numbers = sum(is_number(label) or bool(DRESSED_NUMBER.fullmatch(label)) for label in known)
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
