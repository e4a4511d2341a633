"""How well a network does on samples, outside training.

Validation calls this after every epoch, so it does little. `metrics` adds what a report needs.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import isnan, nan

import numpy as np

from dlfc.compiler.autodiff import LOSS, SCORES, TARGET
from dlfc.compiler.ir import Graph
from dlfc.runtime.backends.arrays import Runner
from dlfc.runtime.backends.plain import run_graph
from dlfc.runtime.data.dataset import Split
from dlfc.runtime.training.task import Task

BATCH_BYTES = 64 * 2**20
LARGEST_BATCH = 1024
OnBatch = Callable[[Split, dict[str, np.ndarray]], None]  # is given its scores and its target


@dataclass(frozen=True)
class Evaluation:
    samples: int
    loss_name: str | None  # None for nearest neighbours, which have no loss
    loss: float
    accuracy: float | None = None  # from 0 to 1; None for regression


def evaluate(run: Runner, task: Task, split: Split, on_batch: OnBatch | None = None) -> Evaluation:
    """`run` gives the outputs of `task.objective.forward`."""
    loss_graph, classes = task.objective.loss_graph(), task.classes
    loss = right = 0.0
    for batch in batches(split, loss_graph):
        values: dict[str, np.ndarray] = run(batch.arrays())
        if batch.targets is not None:
            values[TARGET] = task.encoded(batch.targets)
        loss += float(run_graph(loss_graph, {}, values, np.float64)[LOSS]) * len(batch)
        if batch.targets is not None and classes:
            actual, predicted = task.actual(batch.targets), task.predicted(values[SCORES])
            right += np.mean(actual == predicted) * len(batch)
        if on_batch:
            on_batch(batch, values)
    accuracy = (nan if isnan(loss) else float(right / len(split))) if classes else None
    return Evaluation(len(split), task.objective.loss, loss / len(split), accuracy)


def batches(split: Split, graph: Graph) -> Iterator[Split]:
    """In order, each small enough that its samples and this graph's results fit in memory."""
    sample = sum(4 * array.size for array in split.part(slice(1)).arrays().values())
    kept = sum(node.type.bytes for node in (*graph.inputs.values(), *graph.outputs.values()))
    size = min(max(1, BATCH_BYTES // (sample + kept)), LARGEST_BATCH)
    return (split.part(slice(start, start + size)) for start in range(0, len(split), size))
