"""Ops that move cells about. Axes are counted without the batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Literal

from dlfc.compiler.ir import Layout, Op, Shape, TensorType, require
from dlfc.compiler.ops.window import Padding


@dataclass(frozen=True)
class Reshape(Op):
    """The same cells in row-major order, under another shape."""

    shape: Shape

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        (x,) = inputs
        require(prod(self.shape) == x.size, "as many elements as before")
        return x.rearranged(self.shape)


@dataclass(frozen=True)
class Transpose(Op):
    """Axis i of the result is axis `axes[i]` of the input."""

    axes: tuple[int, ...]

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        (x,) = inputs
        require(sorted(self.axes) == list(range(x.rank)), "each axis once")
        return x.rearranged(tuple(x.shape[axis] for axis in self.axes))


@dataclass(frozen=True)
class Reverse(Op):
    """The last axis, from its end to its start."""

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        (x,) = inputs
        return x


@dataclass(frozen=True)
class Relayout(Op):
    """The same value, in another order in memory."""

    layout: Layout

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        (x,) = inputs
        return x.rearranged(x.shape, self.layout)


@dataclass(frozen=True)
class Concat(Op):
    """The inputs, joined along the first axis."""

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        first = inputs[0]
        require(all(x.shape[1:] == first.shape[1:] for x in inputs), "equal other axes")
        return first.with_shape((sum(x.shape[0] for x in inputs), *first.shape[1:]))


@dataclass(frozen=True)
class Slice(Op):
    """`size` entries of the first axis, from `start`."""

    start: int
    size: int

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        (x,) = inputs
        require(0 <= self.start <= x.shape[0] - self.size, "a part of the input")
        return x.with_shape((self.size, *x.shape[1:]))


@dataclass(frozen=True)
class Pad(Op):
    """Zeros around the spatial axes."""

    padding: Padding

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        (x,) = inputs
        sizes = (n + sum(pair) for n, pair in zip(x.shape[1:], self.padding, strict=True))
        return x.with_shape((x.shape[0], *sizes))


@dataclass(frozen=True)
class Crop(Op):
    """`size` cells of each spatial axis, from `start`."""

    start: Shape
    size: Shape

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        (x,) = inputs
        axes = zip(self.start, self.size, x.shape[1:], strict=True)
        require(all(0 <= start <= n - size for start, size, n in axes), "a part of the input")
        return x.with_shape((x.shape[0], *self.size))


@dataclass(frozen=True)
class Upsample(Op):
    """Output i lies at (i + ½)/scale − ½ on the input: half-pixel centres."""

    scale: Shape
    mode: Literal["nearest", "bilinear"]

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        (x,) = inputs
        sizes = (n * scale for n, scale in zip(x.shape[1:], self.scale, strict=True))
        return x.with_shape((x.shape[0], *sizes))
