"""dlfc shares out the work itself, so BLAS must stay on one thread while it does.

BLAS is the library behind NumPy's matrix products. `this_machine` tells the scheduler which kind it
is and how many threads there are, and `with single_threaded_blas():` holds it to one.
"""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np  # noqa: F401  (loads the BLAS that the controller looks for)
from threadpoolctl import OpenBLASController, ThreadpoolController

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.schedule.plan import Target

MOST_DEFAULT_THREADS = 8  # every NumPy call holds Python's lock for a moment
# OpenBLAS's AVX-512 kernels multiply small matrices where they lie, without packing them first.
SMALL_PRODUCT_CORES = ("SkylakeX", "Cooperlake", "SapphireRapids")


@cache
def blas() -> Any:
    """threadpoolctl's handle on the BLAS libraries that are loaded."""
    return ThreadpoolController().select(user_api="blas")


def thread_count(wanted: int | None) -> int:
    if wanted is None:
        affinity = getattr(os, "sched_getaffinity", None)
        return min(len(affinity(0)) if affinity else os.cpu_count() or 1, MOST_DEFAULT_THREADS)
    if not isinstance(wanted, Integral) or wanted < 1:
        raise Error(f"threads must be a positive whole number, but it is {wanted!r}")
    return int(wanted)


def this_machine(threads: int | None = None) -> Target:
    cores = {library.get("architecture") for library in blas().info()}
    return Target(thread_count(threads), bool(cores) and cores <= {*SMALL_PRODUCT_CORES})


def _has_a_limit_for_each_thread(library: Any) -> bool:
    return bool(library.internal_api == "mkl" or library.info().get("threading_layer") == "openmp")


@cache
def _libraries(*, for_each_thread: bool) -> list[Any]:
    every = blas().lib_controllers
    return [each for each in every if _has_a_limit_for_each_thread(each) == for_each_thread]


def _set_threads(counts: Mapping[Any, int]) -> dict[Any, int]:
    """Returns the old counts of the libraries that did change."""
    old = {library: library.get_num_threads() for library in counts}
    for library, count in counts.items():
        if count != old[library]:
            library.set_num_threads(count)
    # threadpoolctl lets only the thread that set a limit change it, but another may be last out.
    OpenBLASController.clear_controlling_thread()
    return {library: count for library, count in old.items() if library.get_num_threads() != count}


def limit_this_thread() -> dict[Any, int]:
    """For the libraries that keep a limit for each thread. Returns the counts to restore."""
    return _set_threads(dict.fromkeys(_libraries(for_each_thread=True), 1))


class _BlasGuard:
    """OpenBLAS's limit is process-wide. If two callers each set and restored it, the second would
    "restore" the first one's limit for good. So the first in sets it and the last out lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers = 0
        self._found: dict[Any, int] = {}

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._callers:
                self._found = _set_threads(dict.fromkeys(_libraries(for_each_thread=False), 1))
            self._callers += 1
        own = limit_this_thread()
        try:
            yield
        finally:
            with self._lock:
                self._callers -= 1
                _set_threads(own if self._callers else own | self._found)


single_threaded_blas = _BlasGuard()
