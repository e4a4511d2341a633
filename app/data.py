"""A data set, named as `--data` names it."""

import os
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from dlfc.compiler.base.files import PathLike
from dlfc.compiler.ir.program import Program
from dlfc.runtime.data import load_dataset
from dlfc.runtime.data.dataset import Dataset
from dlfc.runtime.data.formats import TABLES
from dlfc.runtime.data.notes import first_notes
from dlfc.runtime.data.splits import part_named
from dlfc.runtime.weights.data_names import DataNames


def as_names(names: str | Iterable[object]) -> tuple[str, ...]:
    """One name, or a column's number, may stand without a list."""
    return tuple(map(str, [names] if isinstance(names, str | int) else names))


class Data:
    """A named set or a path, for `fit`, `evaluate`, `knn` and `cluster`.

    It is read when it is first used, because a model decides which columns are read, and how.
    """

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

    @property
    def classes(self) -> Sequence[str] | None:
        return self._without_a_network().classes

    @property
    def columns(self) -> Sequence[str] | None:
        return self._without_a_network().columns

    def arrays(self, split: str = "train") -> tuple[np.ndarray, np.ndarray | None]:
        """The samples and the targets of `train`, `test` or `all`, in memory."""
        chosen = part_named(self._without_a_network(), split)
        return next(iter(chosen.arrays().values())), chosen.targets

    def _without_a_network(self) -> Dataset:
        return self._load(target=self.target, ignore=self.ignore)

    def for_network(self, program: Program, known: DataNames) -> Dataset:
        """Prepared for a network whose weights remember these names."""
        return self._load(
            program,
            target=self._target_for(tuple(known.targets or ())),
            ignore=self.ignore,
            trained_on=tuple(known.columns or ()),
            pixels=self.pixels,
        )

    def _target_for(self, trained: tuple[str, ...]) -> tuple[str, ...]:
        """The columns that the weights were trained on, unless others are given. If the same ones
        are given in another order, each must still go to its own output."""
        if not self.target and Path(self.source).suffix.lower() in TABLES:
            return trained
        same = sorted(map(str.casefold, self.target)) == sorted(map(str.casefold, trained))
        return trained if same else self.target

    def __repr__(self) -> str:
        return f"<Data {self.source}>"
