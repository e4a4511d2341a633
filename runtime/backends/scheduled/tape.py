"""What kernels write on. A scheduled kernel computes nothing: it records the calls that will.

    tape.add(np.add, a, b, out)     # at each run: np.add(a, b, out)

The arrays hold nothing yet when a kernel sees them, so it may look at their shapes and strides
but never at their numbers. Only constants are known.
"""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dlfc.compiler.ir import Shape
from dlfc.compiler.schedule.plan import ALIGNMENT, Target
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.scheduled.spreads import Spreads, spread_shape
from dlfc.runtime.backends.scheduled.strides import copy_parts, in_order, memory_order

Call = Callable[[], object]


class Tape:
    def __init__(self, scratch: Array, spreads: Spreads, target: Target) -> None:
        self.cuts_products = target.cuts_products
        self.calls: list[Call] = []
        self.scratch_needed = 0
        self._scratch = scratch
        self._used = 0
        self._spreads = spreads

    def add(self, function: Callable[..., Any], *arguments: object, **options: object) -> None:
        self.calls.append(partial(function, *arguments, **options))

    def start_piece(self) -> None:
        """Scratch memory belongs to one piece, and the next one uses the same bytes."""
        self._used = 0

    def scratch(self, *shape: int) -> Array:
        """Memory for a kernel's own use, starting on a cache line."""
        start, size = self._used, prod(shape)
        self._used += size + -size % (ALIGNMENT // 4)
        self.scratch_needed = max(self.scratch_needed, self._used)
        if self._used > len(self._scratch):  # as in the binder's trial, which measures the need
            return np.empty(shape, np.float32)
        return self._scratch[start : start + size].reshape(shape)

    def scratch_like(self, model: Array, shape: Shape | None = None) -> Array:
        """Scratch memory whose axes lie in the same order as the model's."""
        return in_order(
            lambda sizes: self.scratch(*sizes), shape or model.shape, memory_order(model)
        )

    def flags_like(self, model: Array) -> NDArray[np.bool_]:
        """Scratch memory for the result of a comparison."""
        flags = self.scratch(-(-model.size // 4)).view(np.bool_)[: model.size]
        return in_order(flags.reshape, model.shape, memory_order(model))

    def copy(self, out: Array, source: Array) -> None:
        for target, cells in copy_parts(out, source):
            self.add(np.copyto, target, cells)

    def fill(self, out: Array, value: float) -> None:
        if out.size:
            self.add(out.fill, value)

    def spread(self, constant: Array | float, out: Array) -> Array:
        """A constant repeated along the innermost axes of `out`, so that runs are long."""
        values = np.asarray(constant, np.float32)
        values = values.reshape((1,) * (out.ndim - values.ndim) + values.shape)
        return self._spreads(values, spread_shape(values.shape, out), memory_order(out))

    def repeated(self, values: Array, shape: Shape) -> Array:
        """A constant broadcast to a shape, as a contiguous array."""
        return self._spreads(values, shape, tuple(range(len(shape))))
