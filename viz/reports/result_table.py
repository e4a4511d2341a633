"""What a run gave, as CSV: a row for each sample, with its class and every value."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from dlfc.compiler.ir.program import Layer
from dlfc.viz.reports.results import gives_classes, top_classes
from dlfc.viz.reports.spreadsheets import csv_text


@dataclass(frozen=True)
class Result:
    layer: Layer
    values: np.ndarray  # of every sample
    classes: Sequence[str] | None = None
    quantities: Sequence[str] | None = None  # what each value predicts

    def best_class(self, values: np.ndarray) -> str | int | None:
        for number, _ in top_classes(self.layer, values, self.classes, top=1):
            return self.classes[number] if self.classes else number
        return None

    @property
    def has_classes(self) -> bool:
        return gives_classes(self.layer, self.classes)

    def headings(self) -> list[str]:
        size = self.layer.result.type.size
        # Of two classes, a single value is the second's.
        names = (self.quantities or self.classes or [str(n) for n in range(size)])[-size:]
        return [*["class"] * self.has_classes, *names]

    def rows(self) -> Iterator[list[object]]:
        has_classes = self.has_classes
        for values in self.values:
            yield [self.best_class(values), *values.flat] if has_classes else [*values.flat]


def results_csv(samples: Sequence[str], results: Mapping[str, Result]) -> str:
    """Of several results, each heading starts with its result's name."""
    headings = [
        f"{name}.{heading}" if len(results) > 1 else heading
        for name, result in results.items()
        for heading in result.headings()
    ]
    parts = zip(samples, *(result.rows() for result in results.values()), strict=True)
    rows = ([sample, *chain.from_iterable(cells)] for sample, *cells in parts)
    return csv_text(chain([["sample", *headings]], rows))
