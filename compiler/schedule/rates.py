"""The constants of the cost model, in nanoseconds, for each of the two kinds of BLAS.

`python benchmarks/cost_model.py` fits them to timings of single layers. It leaves `call`, `fetch`
and `spill` as they are, since a layer that runs again and again has the cache and Python's lock
more to itself than one in a network does. Those three are the best of trials on whole networks.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rates:
    lanes: int  # floats in a vector register. A product's width is rounded up to whole ones
    call: float  # one NumPy call, with its wait for Python's lock
    element: float  # one element read and written by a NumPy call, within the cache
    run: float  # starting on one contiguous run of elements
    tap: float  # one multiply-accumulate of `einsum`
    start: float  # starting on one matrix product
    multiply: float  # one multiply-accumulate of it
    left: float  # one element of its left matrix
    right: float  # one of its right matrix
    result: float  # one of its result
    fetch: float  # one weight that is not in the cache
    spill: float  # more for each element moved, if the values in use do not fit the cache


SMALL_PRODUCTS = Rates(16, 3000, 0.094, 4, 0.17, 11, 0.0084, 0.044, 0.0006, 0.0024, 0.1, 0.016)
PACKED_PRODUCTS = Rates(8, 3000, 0.098, 0.12, 0.17, 89, 0.015, 0.011, 0.0069, 0.1, 0.1, 0.016)

BARRIER = 100_000  # waking the other threads, and waiting for them
REPACK = 1.0  # one weight, moved to another place in another order
STRAGGLING = 0.12  # the part of a task by which the last thread finishes after the others
USABLE = 0.7  # the share of a cache that values can fill before they push each other out
SHARED_CACHE = 8  # a core's part of the next cache, as a multiple of its own
