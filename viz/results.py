"""What a run gave, as text: the top classes, or the values."""

from collections.abc import Iterator, Sequence

import numpy as np

from dlfc.compiler.notation import printable, times
from dlfc.compiler.program import Layer
from dlfc.viz.columns import lined_up

MOST_VALUES = 32  # a longer result is described, not listed


def result_lines(
    title: str, layer: Layer, values: np.ndarray, classes: Sequence[str] | None, top: int
) -> Iterator[str]:
    """One sample's result. `layer` is the one that gave it."""
    while layer.kind in ("identity", "dropout"):
        layer = layer.sources[0]
    ranks = layer.kind in ("softmax", "log_softmax") or classes is not None
    if values.ndim > 1 or not ranks or not np.isfinite(values).all():
        yield printable(f"{title}: {_values_text(values)}")
        return
    scores = np.exp(values) if layer.kind == "log_softmax" else values
    if len(scores) == 1 and layer.kind == "sigmoid":  # the probability of the second of two classes
        scores = np.array([1 - scores[0], scores[0]])
    best = np.argsort(-scores, kind="stable")[:top]
    rows = [["", f"{scores[i]:.4f}", f"class {i}", classes[i] if classes else ""] for i in best]
    yield printable(title)
    yield from lined_up(rows, "<><<")


def class_count(layer: Layer) -> int | None:
    """How many class names a result takes, if it can take any."""
    if len(layer.shape) > 1:
        return None
    return 2 if layer.shape == (1,) and layer.kind == "sigmoid" else layer.shape[0]


def _values_text(values: np.ndarray) -> str:
    if values.size <= MOST_VALUES:
        shape = f" ({times(values.shape)})" * (values.ndim > 1)
        return " ".join(f"{value:.6g}" for value in values.flat) + shape
    with np.errstate(all="ignore"):
        mean = values.mean(dtype=np.float64)
    extent = f"from {values.min():.6g} to {values.max():.6g}"
    return f"{times(values.shape)} values {extent}, mean {mean:.6g}"
