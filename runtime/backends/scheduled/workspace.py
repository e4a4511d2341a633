"""The buffers and threads that one call at a time runs on."""

import os
from collections import OrderedDict
from collections.abc import Callable, Mapping
from functools import partial
from time import perf_counter

import numpy as np

from dlfc.compiler.schedule.plan import Schedule, ScheduleStep, Stage
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.scheduled.arenas import Arenas
from dlfc.runtime.backends.scheduled.batch_free import BatchFreeValues
from dlfc.runtime.backends.scheduled.binding import BoundSchedule, Port
from dlfc.runtime.backends.scheduled.thread_pool import ThreadPool

KEPT_SCHEDULES = 8
Timings = list[tuple[ScheduleStep, float]]  # seconds, divided by the threads that ran side by side


class Workspace:
    def __init__(self, values_for: Callable[[Schedule], BatchFreeValues]) -> None:
        self.process = os.getpid()  # threads do not survive a fork
        self._values_for = values_for
        self._arenas, self._port, self._pool = Arenas(), Port(), ThreadPool()
        self._bound: OrderedDict[Schedule, BoundSchedule] = OrderedDict()

    @np.errstate(all="ignore")
    def run(
        self,
        schedule: Schedule,
        inputs: Mapping[str, np.ndarray],
        outputs: Mapping[str, Array],
        timings: Timings | None = None,
    ) -> None:
        bound = self._bind(schedule)
        self._port.inputs, self._port.outputs = inputs, outputs
        for stage in schedule.stages:
            for call in bound.before(stage):
                call()
            # Which thread computes a share makes no difference to its bits.
            work = partial(_run_share, bound, stage, timings)
            self._pool.run(work, schedule.shares(stage), schedule.workers(stage))
        for call in bound.at_the_end():
            call()
        self._port.inputs = self._port.outputs = {}

    def _bind(self, schedule: Schedule) -> BoundSchedule:
        """The most recently used are kept, until an arena has to grow."""
        if schedule not in self._bound:
            generation = self._arenas.generation
            bound = BoundSchedule(schedule, self._values_for(schedule), self._arenas, self._port)
            if self._arenas.generation != generation:
                self._bound.clear()
            self._bound[schedule] = bound
            if len(self._bound) > KEPT_SCHEDULES:
                self._bound.popitem(last=False)
        self._bound.move_to_end(schedule)
        return self._bound[schedule]


def _run_share(
    bound: BoundSchedule, stage: Stage, timings: Timings | None, worker: int, share: int
) -> None:
    for step, calls in bound.task(stage, worker, share):
        start = perf_counter()
        for call in calls:
            call()
        if timings is not None:
            timings.append((step, (perf_counter() - start) / bound.schedule.workers(stage)))
