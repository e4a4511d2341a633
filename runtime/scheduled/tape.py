"""What kernels write on. A scheduled kernel computes nothing: it records the calls that will."""

from collections.abc import Callable, Hashable
from functools import partial
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dlfc.compiler.ir import Shape
from dlfc.compiler.schedule.plan import ALIGNMENT, Target
from dlfc.runtime.arrays import Array, aligned

Call = Callable[[], object]

LONG_RUN = 1024  # elements; NumPy's cost for starting a run is lost in one this long
LARGEST_SPREAD = 32_768
SHORT_RUN = 4


class Spreads:
    """Small operands written out to larger shapes. Tiles, pieces and threads share one copy of
    each. Where the source has new values at every call, `updates` copies it again for a stage."""

    def __init__(self, changes: Callable[[Array], bool], arrays: dict[Hashable, Array]) -> None:
        self.updates: list[Call] = []
        self._changes, self._arrays = changes, arrays

    def __call__(self, values: Array, shape: Shape, order: Shape) -> Array:
        changes = self._changes(values)
        source = (id(self), values.ctypes.data, values.strides) if changes else values.tobytes()
        key = (source, values.shape, shape, order)
        if key not in self._arrays:
            written = self._arrays[key] = _in_order(lambda *sizes: aligned(sizes), shape, order)
            written[...] = values
            self.updates += [partial(np.copyto, written, values)] * changes
        return self._arrays[key]


class Tape:
    def __init__(self, scratch: Array, spreads: Spreads, target: Target) -> None:
        self.small_products = target.small_products and "blocking" not in target.without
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
        start, size = self._used, prod(shape)
        self._used += size + -size % (ALIGNMENT // 4)
        self.scratch_needed = max(self.scratch_needed, self._used)
        if self._used > len(self._scratch):  # as in the binder's trial, which measures the need
            return np.empty(shape, np.float32)
        return self._scratch[start : start + size].reshape(shape)

    def scratch_like(self, model: Array, shape: Shape | None = None) -> Array:
        """Scratch memory whose axes lie in the same order as the model's."""
        return _in_order(self.scratch, shape or model.shape, memory_order(model))

    def flags_like(self, model: Array) -> NDArray[np.bool_]:
        """Scratch memory for the result of a comparison."""
        flags = self.scratch(-(-model.size // 4)).view(np.bool_)[: model.size]
        return _in_order(flags.reshape, model.shape, memory_order(model))

    def copy(self, out: Array, source: Array) -> None:
        for target, cells in copy_parts(out, source):
            self.add(np.copyto, target, cells)

    def fill(self, out: Array, value: float) -> None:
        if out.size:
            self.add(out.fill, value)

    def spread(self, constant: Array | float, out: Array) -> Array:
        """A constant repeated along the innermost axes of `out`.

        Left to broadcast, a bias of 32 channels would make NumPy work in runs of 32, and
        `np.maximum` with a plain number does not use vector instructions at all.
        """
        values = np.asarray(constant, np.float32)
        values = values.reshape((1,) * (out.ndim - values.ndim) + values.shape)
        order, shape, run = memory_order(out), list(values.shape), 1
        for axis in reversed(order):
            if run >= LONG_RUN or prod(shape) // shape[axis] * out.shape[axis] > LARGEST_SPREAD:
                break
            shape[axis] = out.shape[axis]
            run *= shape[axis]
        return self.repeated(values, tuple(shape), order)

    def repeated(self, values: Array, shape: Shape, order: Shape | None = None) -> Array:
        return self._spreads(values, shape, order or tuple(range(len(shape))))


def memory_order(array: np.ndarray) -> tuple[int, ...]:
    """The axes from outermost to innermost. Of equal strides, the axis of size 1 is the inner."""
    return tuple(
        sorted(range(array.ndim), key=lambda axis: (-array.strides[axis], -array.shape[axis]))
    )


def _in_order(allocate: Callable[..., NDArray[Any]], shape: Shape, order: Shape) -> NDArray[Any]:
    return allocate(*(shape[axis] for axis in order)).transpose(*np.argsort(order))


def copy_parts(out: Array, source: np.ndarray) -> list[tuple[Array, np.ndarray]]:
    """Interleaving red, green and blue is far quicker plane by plane than in runs of three."""
    axis = next((axis for axis in reversed(memory_order(out)) if out.shape[axis] > 1), 0)
    interleaves = out.shape[axis] <= SHORT_RUN and source.strides[axis] != source.itemsize
    if not interleaves or out.size < LONG_RUN or source.shape != out.shape:
        return [(out, source)]
    return list(zip(np.moveaxis(out, axis, 0), np.moveaxis(source, axis, 0), strict=True))
