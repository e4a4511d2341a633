"""The buffers and threads that one call at a time runs on."""

import os
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from time import perf_counter

import numpy as np

from dlfc.compiler.ir import Node
from dlfc.compiler.schedule.plan import Schedule, Stage, Step
from dlfc.runtime.arrays import Array
from dlfc.runtime.scheduled.binding import BoundSchedule, Memory, Port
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
        bound = self._bind(schedule)
        self._port.inputs, self._port.outputs = inputs, outputs
        for stage in schedule.stages:
            # Each thread takes the next share when it is free, so a slow core holds up nobody.
            # Which thread computes a share makes no difference to its bits.
            work = partial(_take_shares, bound, stage, iter(range(schedule.shares(stage))), timings)
            helping = [self._helpers.submit(work, n) for n in range(1, schedule.workers(stage))]
            work(0)
            for helper in helping:
                if not helper.cancel():  # one that has not woken yet has nothing left to do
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


def _take_shares(
    bound: BoundSchedule, stage: Stage, shares: Iterator[int], timings: Timings | None, worker: int
) -> None:
    with np.errstate(all="ignore"):  # a setting of each thread
        for share in shares:  # `next` on a range's iterator is atomic
            for step, calls in bound.task(stage, worker, share):
                start = perf_counter()
                for call in calls:
                    call()
                if timings is not None:
                    timings.append((step, (perf_counter() - start) / bound.schedule.workers(stage)))
