"""How an array lies in memory.

NumPy's innermost loop goes along a *run*: elements that follow each other at one stride. Starting
a run costs as much as many elements do, so most tricks of the kernels are there to make runs long.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dlfc.compiler.ir import Shape
from dlfc.runtime.backends.arrays import Array

LONG_RUN = 1024  # elements; the cost of starting is lost in a run this long
SHORT_RUN = 4


def memory_order(array: np.ndarray) -> tuple[int, ...]:
    """The axes from outermost to innermost. Of equal strides, the axis of size 1 is the inner."""
    return tuple(
        sorted(range(array.ndim), key=lambda axis: (-array.strides[axis], -array.shape[axis]))
    )


def in_order(allocate: Callable[[Shape], NDArray[Any]], shape: Shape, order: Shape) -> NDArray[Any]:
    """An array of this shape, whose axes lie in this order in memory."""
    return allocate(tuple(shape[axis] for axis in order)).transpose(*np.argsort(order))


def copy_parts(out: Array, source: np.ndarray) -> list[tuple[Array, np.ndarray]]:
    """A copy as (target, source) pairs: usually one. But interleaving red, green and blue is far
    quicker plane by plane than in runs of three."""
    axis = next((axis for axis in reversed(memory_order(out)) if out.shape[axis] > 1), 0)
    interleaves = out.shape[axis] <= SHORT_RUN and source.strides[axis] != source.itemsize
    if not interleaves or out.size < LONG_RUN or source.shape != out.shape:
        return [(out, source)]
    return list(zip(np.moveaxis(out, axis, 0), np.moveaxis(source, axis, 0), strict=True))
