"""Threads that share out numbered portions of work.

A `ThreadPoolExecutor` would do, but its futures take about as long as a small layer does.
"""

import threading
import weakref
from collections.abc import Callable, Iterator
from functools import partial
from queue import Empty, SimpleQueue

import numpy as np

from dlfc.runtime.backends.scheduled.blas import limit_this_thread

# NumPy copies a strided operand into a buffer if its runs are much shorter than the buffer. With
# its usual 8,192 elements, it does so even for runs that it could work on well where they lie.
UFUNC_BUFFER = 1024

Work = Callable[[int, int], object]  # takes the number of the worker, and that of the share
Job = Callable[[], None] | None  # None sends a helper home


class Crew:
    """The calling thread is worker 0. It serves one caller at a time, and none after an error."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Job] = SimpleQueue()
        self._outcomes: SimpleQueue[Exception | None] = SimpleQueue()
        self._helpers = 0

    def share_out(self, work: Work, shares: int, workers: int) -> None:
        """Each thread takes the next share when it is free, so a slow core holds up nobody."""
        take = partial(_take_shares, work, iter(range(shares)))
        for worker in range(1, workers):
            if worker > self._helpers:
                self._hire()
            self._jobs.put(partial(take, worker))
        take(0)
        for _ in range(1, workers):
            try:
                self._jobs.get_nowait()  # a helper that has not woken yet has nothing left to do
            except Empty:
                if error := self._outcomes.get():
                    raise error from None

    def _hire(self) -> None:
        queues = (self._jobs, self._outcomes)
        threading.Thread(target=_help, args=queues, name="dlfc", daemon=True).start()
        weakref.finalize(self, self._jobs.put, None)  # the helper goes when the crew does
        self._helpers += 1


def _help(jobs: SimpleQueue[Job], outcomes: SimpleQueue[Exception | None]) -> None:
    limit_this_thread()
    while job := jobs.get():
        try:
            job()
        except Exception as error:
            outcomes.put(error)
        else:
            outcomes.put(None)
        del job  # or it would keep the caller's buffers, and this crew, alive


def _take_shares(work: Work, shares: Iterator[int], worker: int) -> None:
    with np.errstate(all="ignore"):  # these are settings of each thread, and end with the block
        np.setbufsize(UFUNC_BUFFER)
        for share in shares:  # `next` on a range's iterator is atomic
            work(worker, share)
