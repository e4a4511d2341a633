"""The array type, and allocating arrays that vector instructions can read at full speed."""

from collections.abc import Callable, Mapping
from math import prod

import numpy as np
from numpy.typing import NDArray

from dlfc.compiler.ir import Shape
from dlfc.compiler.schedule.plan import ALIGNMENT

Array = NDArray[np.float32]
Runner = Callable[[Mapping[str, np.ndarray]], dict[str, Array]]  # a graph's inputs to its outputs


def aligned(shape: Shape) -> Array:
    """An uninitialized array that starts on a cache line, which `np.empty` does not promise."""
    size = prod(shape)
    block = np.empty(size + ALIGNMENT // 4, np.float32)
    skip = -block.ctypes.data % ALIGNMENT // 4
    return block[skip : skip + size].reshape(shape)
