"""The columns of a table that have a role: those that the user names, and the time axis."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.spelling import did_you_mean
from dlfc.runtime.data.dataset import RANDOM, ReadOptions
from dlfc.runtime.data.formats.cells import as_number
from dlfc.runtime.data.formats.dates import formats_of, is_time_axis, times_of
from dlfc.runtime.data.formats.table_layout import TableLayout
from dlfc.runtime.data.labels import class_name, quoted


def all_columns(layout: TableLayout) -> str:
    if layout.headings is None:
        return f"there are no headings, so the columns are 1 to {layout.width}"
    return f"the columns are {quoted(layout.headings[layout.columns.start :])}"


def named_columns(target: Sequence[str], layout: TableLayout, path: Path) -> list[int]:
    columns: list[int] = []
    for wanted in target:
        found = _columns_named(wanted, layout)
        if not found:
            raise Error(
                f"{path} has no column `{wanted}`",
                notes=[all_columns(layout)],
                help=did_you_mean(wanted, layout.headings or ()),
            )
        if len(found) > 1:
            raise Error(f"{path} has {len(found)} columns named `{wanted}`", help="rename them")
        if found[0] in columns:
            raise Error(f"the options name `{wanted}` twice")
        columns += found
    return columns


def _columns_named(name: str, layout: TableLayout) -> list[int]:
    """Letter case counts only where it tells columns apart."""
    wanted, names = class_name(name), [class_name(_key(layout, i)) for i in range(layout.width)]
    alike = [column for column, each in enumerate(names) if each.casefold() == wanted.casefold()]
    return [column for column in alike if names[column] == wanted] or alike


def _key(layout: TableLayout, column: int) -> str:
    """What an option calls a column: its heading, or else its number from 1."""
    return (layout.headings[column] if layout.headings else "") or str(column + 1)


class TimeColumns:
    """The columns that hold dates, and the choice of one to split the rows by."""

    def __init__(
        self,
        layout: TableLayout,
        first_rows: Sequence[Sequence[str]],
        targets: Collection[int],
        options: ReadOptions,
        path: Path,
    ) -> None:
        self._layout, self._path = layout, path
        self.formats: dict[int, list[str]] = {}  # of each column of dates
        for column in range(layout.width):
            cells = [row[column] for row in first_rows if column < len(row)]
            if column not in targets and (formats := formats_of(cells, _key(layout, column))):
                self.formats[column] = formats
        self._chosen: list[int] = []  # by the user, or by the training of the weights
        self.candidates: list[int] = []
        by = options.split_by or options.rule.by
        if options.inference or by == RANDOM:
            return
        if options.split_by:
            self._chosen = named_columns([options.split_by], layout, path)
        elif by:
            self._chosen = _columns_named(by, layout)[:1]
        self.candidates = self._chosen or list(self.formats)

    def axis(self, rows: Sequence[Sequence[str]]) -> tuple[str | None, np.ndarray | None]:
        """The name of the time axis and each row's time. `rows` has the cells of the candidates."""
        for place, column in enumerate(self.candidates):
            cells, name = [row[place] for row in rows], _key(self._layout, column)
            if column in self.formats:
                times = times_of(cells, self.formats[column])
            else:
                times = np.array(list(map(as_number, cells)))
            if self._chosen and np.isnan(times).all():
                raise Error(
                    f"{self._layout.name(column)} of {self._path} holds neither dates nor numbers",
                    help=f"split by a column of times, or use --split-by {RANDOM}",
                )
            if self._chosen or is_time_axis(times, name):
                return name, _without_gaps(times)
        return None, None


def _without_gaps(times: np.ndarray) -> np.ndarray:
    """A row without a time gets one between those of its neighbours in the file."""
    (known,) = np.nonzero(np.isfinite(times))
    return np.asarray(np.interp(np.arange(len(times)), known, times[known]))
