"""A data set, named as `--data` names it."""

from collections.abc import Sequence

import numpy as np

from dlfc.runtime.data.source import DataSource
from dlfc.runtime.data.splits import part_named


class Data(DataSource):
    """A named set or a path, for `fit`, `evaluate`, `knn` and `cluster`.

    It is read when it is first used, because a model decides which columns are read, and how.
    """

    @property
    def classes(self) -> Sequence[str] | None:
        return self.without_a_network().classes

    @property
    def columns(self) -> Sequence[str] | None:
        return self.without_a_network().columns

    def arrays(self, split: str = "train") -> tuple[np.ndarray, np.ndarray | None]:
        """The samples and the targets of `train`, `test` or `all`, in memory."""
        chosen = part_named(self.without_a_network(), split)
        return next(iter(chosen.arrays().values())), chosen.targets

    def __repr__(self) -> str:
        return f"<Data {self.source}>"
