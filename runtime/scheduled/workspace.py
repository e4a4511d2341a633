"""The buffers and threads that one call at a time runs on."""

import os
from collections import OrderedDict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter

import numpy as np

from dlfc.compiler.ir import Node
from dlfc.compiler.schedule.plan import Schedule, Step
from dlfc.runtime.arrays import Array
from dlfc.runtime.scheduled.binding import BoundSchedule, Memory, Port, Task
from dlfc.runtime.threads import limit_this_thread

KEPT_SCHEDULES = 8
Timings = list[tuple[Step, float]]  # seconds of the whole call's time


class Workspace:
    def __init__(self, constant: Callable[[Node], Array], threads: int) -> None:
        self.process = os.getpid()  # threads do not survive a fork
        self._constant = constant
        self._memory, self._port = Memory(), Port()
        self._bound: OrderedDict[Schedule, BoundSchedule] = OrderedDict()
        self._helpers = ThreadPoolExecutor(max(1, threads - 1), "dlfc", limit_this_thread)

    def run(
        self,
        schedule: Schedule,
        inputs: Mapping[str, np.ndarray],
        outputs: Mapping[str, Array],
        timings: Timings | None = None,
    ) -> None:
        stages = self._bind(schedule).stages
        self._port.inputs, self._port.outputs = inputs, outputs
        for own, *others in stages:
            share = 1 / (1 + len(others))
            helping = [self._helpers.submit(_perform, task, timings, share) for task in others]
            _perform(own, timings, share)
            for helper in helping:
                helper.result()
        self._port.inputs = self._port.outputs = {}

    def _bind(self, schedule: Schedule) -> BoundSchedule:
        if schedule not in self._bound:
            generation = self._memory.generation
            bound = BoundSchedule(schedule, self._constant, self._memory, self._port)
            if self._memory.generation != generation:
                self._bound.clear()
            self._bound[schedule] = bound
            if len(self._bound) > KEPT_SCHEDULES:
                self._bound.popitem(last=False)
        self._bound.move_to_end(schedule)
        return self._bound[schedule]


def _perform(task: Task, timings: Timings | None, share: float) -> None:
    with np.errstate(all="ignore"):  # a setting of each thread
        for step, calls in task:
            start = perf_counter()
            for call in calls:
                call()
            if timings is not None:
                timings.append((step, (perf_counter() - start) * share))
