"""Threads that share out numbered portions of work."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from dlfc.runtime.threads import limit_this_thread

Work = Callable[[int, int], object]  # takes the number of the worker, and that of the share


class Crew:
    """The calling thread is worker 0. It serves one caller at a time."""

    def __init__(self, threads: int) -> None:
        self._helpers = ThreadPoolExecutor(max(1, threads - 1), "dlfc", limit_this_thread)

    def share_out(self, work: Work, shares: int, workers: int) -> None:
        """Each thread takes the next share when it is free, so a slow core holds up nobody."""
        take = partial(_take_shares, work, iter(range(shares)))
        helping = [self._helpers.submit(take, worker) for worker in range(1, workers)]
        take(0)
        for helper in helping:
            if not helper.cancel():  # one that has not woken yet has nothing left to do
                helper.result()


def _take_shares(work: Work, shares: Iterator[int], worker: int) -> None:
    with np.errstate(all="ignore"):  # a setting of each thread
        for share in shares:  # `next` on a range's iterator is atomic
            work(worker, share)
