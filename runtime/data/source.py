"""Where data is to come from, and how the user wants it read."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache, partial
from pathlib import Path

from dlfc.compiler.base.files import PathLike
from dlfc.compiler.ir.program import Program
from dlfc.runtime.data import load_dataset
from dlfc.runtime.data.dataset import Dataset, SplitRule
from dlfc.runtime.data.formats import TABLES
from dlfc.runtime.data.notes import first_notes


def as_names(names: str | Iterable[object]) -> tuple[str, ...]:
    """One name, or a column's number, may stand without a list."""
    return tuple(map(str, [names] if isinstance(names, str | int) else names))


class DataSource:
    """It keeps what it read last, so a second use by the same model costs nothing."""

    def __init__(
        self,
        source: PathLike,
        *,
        target: str | Sequence[str] = (),
        ignore: str | Sequence[str] = (),
        pixels: str | None = None,
        split_by: str | None = None,
    ) -> None:
        self.source, self.pixels = os.fspath(source), pixels
        self.target, self.ignore = as_names(target), as_names(ignore)
        self.split_by = split_by

    @cached_property
    def _load(self) -> Callable[..., Dataset]:
        read = partial(load_dataset, self.source, split_by=self.split_by, tell=first_notes())
        return lru_cache(1)(read)

    def __getstate__(self) -> dict[str, object]:
        """A copy, or another process, reads the data for itself."""
        return {name: value for name, value in vars(self).items() if name != "_load"}

    def without_a_network(self) -> Dataset:
        return self._load(target=self.target, ignore=self.ignore)

    def for_network(
        self,
        program: Program,
        columns: Sequence[str] | None,
        targets: Sequence[str] | None,
        rule: SplitRule,
    ) -> Dataset:
        """Prepared for weights that were trained on these columns and targets, with this rule."""
        return self._load(
            program,
            target=self._target_for(tuple(targets or ())),
            ignore=self.ignore,
            trained_on=tuple(columns or ()),
            pixels=self.pixels,
            rule=rule,
        )

    def _target_for(self, trained: tuple[str, ...]) -> tuple[str, ...]:
        """The columns that the weights were trained on, unless others are given. If the same ones
        are given in another order, each must still go to its own output."""
        if not self.target and Path(self.source).suffix.lower() in TABLES:
            return trained
        same = sorted(map(str.casefold, self.target)) == sorted(map(str.casefold, trained))
        return trained if same else self.target
