"""Small operands, written out to larger shapes beforehand.

Left to broadcast, a bias of 32 channels would make NumPy work in runs of 32, and `np.maximum` with
a plain number does not use vector instructions at all.
"""

from collections.abc import Callable, Hashable
from functools import partial
from math import prod

import numpy as np

from dlfc.compiler.ir import Shape
from dlfc.runtime.backends.arrays import Array, aligned
from dlfc.runtime.backends.scheduled.strides import LONG_RUN, in_order, memory_order

LARGEST_SPREAD = 32_768  # elements; a spread takes room in the cache too


def spread_shape(shape: Shape, out: Array) -> Shape:
    """The shape, grown towards that of `out`, innermost axis first, until runs are long."""
    sizes, run = list(shape), 1
    for axis in reversed(memory_order(out)):
        if run >= LONG_RUN or prod(sizes) // sizes[axis] * out.shape[axis] > LARGEST_SPREAD:
            break
        sizes[axis] = out.shape[axis]
        run *= sizes[axis]
    return tuple(sizes)


class Spreads:
    """Those of one stage. Tiles, pieces and threads share one copy of each, and so do stages if its
    source is constant. Otherwise `updates` copies it again before the stage."""

    def __init__(self, changes: Callable[[Array], bool], arrays: dict[Hashable, Array]) -> None:
        self.updates: list[Callable[[], None]] = []
        self._changes, self._arrays = changes, arrays

    def __call__(self, values: Array, shape: Shape, order: Shape) -> Array:
        changes = self._changes(values)
        # A constant is known by its numbers, and an array that changes by where it lies.
        source = (id(self), values.ctypes.data, values.strides) if changes else values.tobytes()
        key = (source, values.shape, shape, order)
        if key not in self._arrays:
            written = in_order(aligned, shape, order)
            written[...] = values
            self._arrays[key] = written
            if changes:
                self.updates.append(partial(np.copyto, written, values))
        return self._arrays[key]
