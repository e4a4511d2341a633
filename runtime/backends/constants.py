"""The values of batch-free nodes: folded and packed weights, each worked out once."""

import threading
from collections.abc import Container, Mapping
from weakref import WeakValueDictionary

import numpy as np

from dlfc.compiler.ir import Node, Op
from dlfc.compiler.ops import Weight
from dlfc.runtime.backends.arrays import Array, aligned
from dlfc.runtime.backends.plain import evaluate


class Constants:
    """Schedules for different batch sizes build equal formulas from different nodes, so values are
    kept by formula. One is dropped when the last schedule that uses it is."""

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self._weights = weights
        self._numbers: dict[tuple[Op, tuple[int, ...]], int] = {}
        self._values: WeakValueDictionary[int, Array] = WeakValueDictionary()
        self._lock = threading.Lock()

    def __call__(self, node: Node) -> Array:
        if isinstance(node.op, Weight):
            return self._weights[node.op.key]
        formula = ancestry(node)
        with self._lock:
            numbers: dict[Node, int] = {}
            for each in formula:
                expression = (each.op, tuple(numbers[source] for source in each.inputs))
                numbers[each] = self._numbers.setdefault(expression, len(self._numbers))
            value = self._values.get(numbers[node])
            if value is None:
                computed = evaluate(formula, {node}, self._weights, {})[node]
                value = aligned(node.shape, node.type.dtype.value)
                np.copyto(value, computed)
                self._values[numbers[node]] = value
            return value


def ancestry(node: Node, known: Container[Node] = ()) -> list[Node]:
    """The node and the batch-free values that it depends on, each after its inputs."""
    ordered: dict[Node, None] = {}
    pending = [] if node in known else [node]
    while pending:
        sources = (each for each in pending[-1].inputs if not each.batched and each not in known)
        if waiting := [source for source in sources if source not in ordered]:
            pending += waiting
        else:
            ordered[pending.pop()] = None
    return list(ordered)
