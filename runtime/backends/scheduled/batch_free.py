"""The values that have no batch axis: weights, sums over the batch, and formulas on them.

In inference they are all constants. In training most change at every step. Each of those gets an
array that stays where it is, so that kernels can be bound to it, and calls that bring it up to date
before the first stage that reads it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from dlfc.compiler import ops
from dlfc.compiler.ir import Node
from dlfc.compiler.schedule.plan import Schedule, ScheduleStep, Stage
from dlfc.runtime.backends.arrays import Array, aligned
from dlfc.runtime.backends.constants import ancestry
from dlfc.runtime.backends.plain import apply
from dlfc.runtime.backends.scheduled.tape import Call


@dataclass(frozen=True)
class MutableArrays:
    """Arrays that the caller keeps."""

    weights: Mapping[str, Array] = field(default_factory=dict)  # may change between calls
    results: Mapping[str, Array] = field(default_factory=dict)  # one for each batch-free output


class BatchFreeValues:
    """An array for each such operand of each step, and the calls to make between the stages."""

    def __init__(
        self, schedule: Schedule, constant: Callable[[Node], Array], mutable: MutableArrays
    ) -> None:
        self.before: dict[Stage, list[Call]] = {}
        self.at_the_end: list[Call] = []
        self.operands: dict[tuple[ScheduleStep, Node], Array] = {}
        self.subtotals: dict[Node, list[Array]] = {}  # one for each task of the stage
        self._batch, self._constant, self._weights = schedule.batch, constant, mutable.weights
        self._changing: dict[Node, Array] = {}
        self._fixed: set[Node] = set()
        self._allocations: set[int] = set()  # those of the changing arrays
        self._results = {
            schedule.graph.outputs[name]: array for name, array in mutable.results.items()
        }
        for stage in schedule.stages:
            self.before[stage] = []
            for step in stage.steps:
                self._prepare(step, self.before[stage], schedule.task_count(stage))
        for name, result in mutable.results.items():
            value = self._value(schedule.graph.outputs[name], self.at_the_end)
            if value is not result:
                self.at_the_end.append(partial(np.copyto, result, value))

    def changes(self, array: Array) -> bool:
        """Whether this is, or is a view of, one of the arrays that are brought up to date."""
        return _allocation(array) in self._allocations

    def _prepare(self, step: ScheduleStep, calls: list[Call], tasks: int) -> None:
        # BLAS takes a transposed matrix as it lies. All other kernels count on contiguous weights.
        any_strides = isinstance(ops.Fused.of(step.node).ops[0], ops.Dense)
        for node in step.operands:
            if not node.batched:
                value = self._value(node, calls)
                if not value.flags.c_contiguous and not any_strides:
                    value, strided = self._noted(_empty(node)), value
                    calls.append(partial(np.copyto, value, strided))
                self.operands[step, node] = value
        if step.node.sums_batch:
            self.subtotals[step.node] = [self._subtotal(step.node, n) for n in range(tasks)]

    def _subtotal(self, node: Node, task: int) -> Array:
        if isinstance(node.op, ops.ConvWeightGradient):  # with channels last, as kernels give it
            filters, channels, *kernel = node.shape
            return np.moveaxis(aligned((filters, *kernel, channels), node.type.dtype.value), -1, 1)
        if task == 0 and node in self._results:  # the others are added to the first
            return self._results[node]
        return _empty(node)

    def _value(self, wanted: Node, calls: list[Call]) -> Array:
        """Appends the calls that bring it up to date, unless an earlier stage has them."""
        for node in ancestry(wanted, self._changing):
            array = None if node in self._fixed else self._changing_array(node, calls)
            if array is None:
                self._fixed.add(node)
            else:
                self._changing[node] = self._noted(array)
        return self._array(wanted)

    def _array(self, node: Node) -> Array:
        return self._changing[node] if node in self._changing else self._constant(node)

    def _changing_array(self, node: Node, calls: list[Call]) -> Array | None:
        """None for a constant."""
        if isinstance(node.op, ops.Weight):
            return self._weights.get(node.op.key)
        if isinstance(node.op, ops.BatchSize):
            return np.array(self._batch, node.type.dtype.value)
        if node.sums_batch:
            total, *others = self.subtotals[node]
            calls += [partial(np.add, total, other, total) for other in others]
            return total
        return None if self._fixed.issuperset(node.inputs) else self._recomputed(node, calls)

    def _recomputed(self, node: Node, calls: list[Call]) -> Array:
        """A formula on values that change. The plain kernels evaluate all but the commonest."""
        formula = partial(apply, node, *map(self._array, node.inputs))
        with np.errstate(all="ignore"):
            trial = formula()
        if self.changes(trial):  # a reshape or a transpose that needed no copy
            return trial
        array = _empty(node)
        if isinstance(node.op, ops.Reshape):  # straight into place, and not by way of a copy
            source = self._array(node.inputs[0])
            calls.append(partial(np.copyto, array.reshape(source.shape), source))
        elif isinstance(node.op, ops.Dense):
            rows, weight = map(self._array, node.inputs)
            calls.append(partial(np.matmul, rows, weight.T, array))
        else:
            calls.append(lambda: np.copyto(array, formula()))
        return array

    def _noted(self, array: Array) -> Array:
        self._allocations.add(_allocation(array))
        return array


def _empty(node: Node) -> Array:
    return aligned(node.shape, node.type.dtype.value)


def _allocation(array: Array) -> int:
    """All the views of one allocation have it as their `base`."""
    return id(array if array.base is None else array.base)
