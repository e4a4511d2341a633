"""What a classifier says about every place on a plane."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import times

Classifier = Callable[[np.ndarray], np.ndarray]

RESOLUTION = 300  # places along each axis
MARGIN = 0.1  # around the points, as a share of their spread


@dataclass(frozen=True)
class Regions:
    xs: np.ndarray
    ys: np.ndarray
    probabilities: np.ndarray  # by y, x and class

    @property
    def class_count(self) -> int:
        return int(self.probabilities.shape[-1])

    @property
    def winners(self) -> np.ndarray:
        return np.asarray(self.probabilities.argmax(axis=-1))

    @property
    def confidence(self) -> np.ndarray:
        """0 where the two likeliest classes tie, which is on a boundary, and 1 for certainty."""
        second, first = np.moveaxis(np.sort(self.probabilities)[..., -2:], -1, 0)
        return np.asarray(first - second)

    def lead(self, label: int) -> np.ndarray:
        """How far a class is ahead of its best rival. Its region ends where this is 0.

        Probabilities jump at a sharp boundary, but their logarithms change evenly, so a line
        interpolated between the places of the grid has no steps.
        """
        own = self.probabilities[..., label]
        rival = np.delete(self.probabilities, label, axis=-1).max(axis=-1)
        tiny = np.finfo(np.float32).tiny
        return np.asarray(np.log(own + tiny) - np.log(rival + tiny))


def regions_around(points: np.ndarray, classifier: Classifier) -> Regions:
    xs, ys = (_places(values) for values in points.T)
    grid = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    found = np.asarray(classifier(grid.astype(np.float32)), float)
    if found.ndim != 2 or len(found) != len(grid) or found.shape[1] < 2:
        raise Error(
            "a decision boundary needs the probabilities of two or more classes at each point",
            help=f"{len(grid)} points gave a result of shape {times(found.shape)}",
        )
    if not np.isfinite(found).all():
        raise Error("cannot draw a decision boundary: some probabilities are not finite")
    return Regions(xs, ys, found.clip(0, 1).reshape(RESOLUTION, RESOLUTION, -1))


def _places(values: np.ndarray) -> np.ndarray:
    low, high = values.min(), values.max()
    margin = MARGIN * ((high - low) or max(abs(high), 1))
    return np.linspace(low - margin, high + margin, RESOLUTION)
