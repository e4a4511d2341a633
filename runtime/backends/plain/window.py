"""A sliding window as a few strided views, one for each tap of the kernel."""

from collections.abc import Iterator

import numpy as np

from dlfc.compiler.ir import Shape
from dlfc.compiler.ops import Padding, Window
from dlfc.runtime.backends.arrays import Array


def padded(x: Array, padding: Padding, fill: float = 0.0) -> Array:
    return np.pad(x, ((0, 0), (0, 0), *padding), constant_values=fill)


def unpadded(x: Array, padding: Padding) -> Array:
    sizes = zip(x.shape[2:], padding, strict=True)
    return x[:, :, *(slice(before, size - after) for size, (before, after) in sizes)]


def taps(window: Window, x: Array, positions: Shape) -> Iterator[tuple[Shape, Array]]:
    """Each tap, with the cell of the padded `x` that it meets at each position of the window."""
    for tap in np.ndindex(window.kernel):
        cells = (
            slice(offset * axis.dilation, offset * axis.dilation + count * axis.stride, axis.stride)
            for axis, offset, count in zip(window.axes, tap, positions, strict=True)
        )
        yield tap, x[:, :, *cells]
