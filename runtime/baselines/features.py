"""Samples as points: their own values, or what a layer makes of them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from dlfc.compiler.autodiff.objective import first_output
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.ir.program import Layer, Program
from dlfc.runtime.data.dataset import Split

BATCH_VALUES = 2**22  # of the samples, or of their features


@dataclass(frozen=True)
class Features:
    description: str
    of_batch: Callable[[Mapping[str, np.ndarray]], np.ndarray]

    def size(self, split: Split) -> int:
        return self.of_batch(split.part(slice(1)).arrays()).size

    def matrix(self, split: Split) -> np.ndarray:
        """A row for each sample. Only a batch of the samples is ever in memory."""
        own = sum(array.size for array in split.part(slice(1)).arrays().values())
        points = np.empty((len(split), self.size(split)), np.float32)
        for rows in slices(len(split), BATCH_VALUES // max(own, points.shape[1])):
            points[rows] = self.of_batch(split.part(rows).arrays()).reshape(points[rows].shape)
            if not np.isfinite(points[rows]).all():
                raise Error(f"{self.description} overflow: some are NaN or infinite")
        return points


OWN_VALUES = Features("the samples' own values", lambda batch: next(iter(batch.values())))


def slices(count: int, size: int) -> Iterator[slice]:
    return (slice(start, start + max(size, 1)) for start in range(0, count, max(size, 1)))


def usual_layer(program: Program) -> Layer:
    """What the last layer with weights reads: the network's own description of a sample."""
    weighted = [layer for layer in program.layers.values() if layer.weights]
    return weighted[-1].sources[0].computed_by if weighted else first_output(program)
