"""Ops in which each cell of the result depends only on the same cell of the inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from dlfc.compiler.ir import Op, TensorType, require


@dataclass(frozen=True)
class Elementwise(Op):
    """Shapes broadcast as NumPy's do: aligned at the end, and axes of size 1 stretch."""

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        axes = list(zip_longest(*(reversed(x.shape) for x in inputs), fillvalue=1))
        require(all(len({*sizes} - {1}) <= 1 for sizes in axes), "shapes that broadcast")
        shape = tuple(max(sizes) for sizes in reversed(axes))
        flowing = [x for x in inputs if x.batched]
        require(all(x.rank == len(shape) for x in flowing), "batch axes that line up")
        return max(flowing or inputs, key=lambda x: x.size).with_shape(shape)


@dataclass(frozen=True)
class Add(Elementwise):
    """a + b"""


@dataclass(frozen=True)
class Sub(Elementwise):
    """a − b"""


@dataclass(frozen=True)
class Mul(Elementwise):
    """a · b"""


@dataclass(frozen=True)
class Div(Elementwise):
    """a / b"""


@dataclass(frozen=True)
class Sqrt(Elementwise):
    """√x"""


@dataclass(frozen=True)
class Identity(Elementwise):
    """x"""


@dataclass(frozen=True)
class Dropout(Elementwise):
    """x, outside training."""

    rate: float
