"""The constants of the cost model, in nanoseconds, for each of the two kinds of BLAS.

`python benchmarks/cost_model.py` fits them to timings of many layers. Only their ratios
matter, and only enough to rank the choices.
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
    usable: float  # the share of the cache that they can fill before that begins


SMALL_PRODUCTS = Rates(
    16, 2000, 0.037, 3.4, 0.12, 32, 0.0076, 0.013, 0.0061, 0.0091, 0.01, 0.01, 0.8
)
PACKED_PRODUCTS = Rates(8, 2000, 0.06, 2.2, 0.13, 42, 0.014, 0.066, 0.09, 0.04, 0.016, 0.015, 0.8)

BARRIER = 100_000  # waking the other threads, and waiting for them
REPACK = 1.0  # one weight, moved to another place in another order
STRAGGLING = 0.12  # the part of a task by which the last thread finishes after the others
SHARED_CACHE = 8  # a core's part of the next cache, as a multiple of its own
