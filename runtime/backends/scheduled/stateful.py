"""Running a graph with state on one sample, call after call, as generation does.

Each token passes through all the weights once, so the time goes into fetching them. Packing would
gain nothing and double the memory. A product is also over too soon for our own threads to wake,
so the schedule has one thread, and BLAS divides each product among its own.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from dlfc.compiler.ir import Graph, Node
from dlfc.compiler.schedule.plan import Target
from dlfc.compiler.schedule.scheduler import schedule
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.scheduled.batch_free import BatchFreeValues, MutableArrays
from dlfc.runtime.backends.scheduled.binding import Arenas, BoundSchedule, CallerArrays
from dlfc.runtime.backends.scheduled.threads import blas_threads


class StatefulExecutor:
    """It updates the arrays of `state` in place. Its other outputs last until its next call."""

    def __init__(
        self,
        graph: Graph,
        constant: Callable[[Node], Array],
        target: Target,
        state: Mapping[str, Array],
    ) -> None:
        self._threads = target.threads
        self._outputs = {
            name: np.empty((1, *node.shape), np.float32)
            for name, node in graph.outputs.items()
            if name not in state
        }
        self._caller = CallerArrays({}, {**state, **self._outputs}, state)
        plan = schedule(graph, 1, replace(target, threads=1, packs=False))
        values = BatchFreeValues(plan, constant, MutableArrays())
        bound = BoundSchedule(plan, values, Arenas(), self._caller)
        tasks = (bound.bound_task(stage, worker=0, task=0) for stage in plan.stages)
        self._calls = [call for task in tasks for _, calls in task for call in calls]

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> Mapping[str, Array]:
        self._caller.inputs = inputs
        with blas_threads(self._threads), np.errstate(all="ignore"):
            for call in self._calls:
                call()
        return self._outputs
