"""Where data is to come from, and how the user wants it read."""

import os
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from pathlib import Path

from dlfc.compiler.base.files import PathLike
from dlfc.compiler.ir.program import Program
from dlfc.runtime.data import load_dataset
from dlfc.runtime.data.dataset import Dataset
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
    ) -> None:
        self.source, self.pixels = os.fspath(source), pixels
        self.target, self.ignore = as_names(target), as_names(ignore)
        self._load = lru_cache(1)(partial(load_dataset, self.source, tell=first_notes()))

    def without_a_network(self) -> Dataset:
        return self._load(target=self.target, ignore=self.ignore)

    def for_network(
        self, program: Program, columns: Sequence[str] | None, targets: Sequence[str] | None
    ) -> Dataset:
        """Prepared for a network whose weights were trained on these columns and targets."""
        return self._load(
            program,
            target=self._target_for(tuple(targets or ())),
            ignore=self.ignore,
            trained_on=tuple(columns or ()),
            pixels=self.pixels,
        )

    def _target_for(self, trained: tuple[str, ...]) -> tuple[str, ...]:
        """The columns that the weights were trained on, unless others are given. If the same ones
        are given in another order, each must still go to its own output."""
        if not self.target and Path(self.source).suffix.lower() in TABLES:
            return trained
        same = sorted(map(str.casefold, self.target)) == sorted(map(str.casefold, trained))
        return trained if same else self.target
