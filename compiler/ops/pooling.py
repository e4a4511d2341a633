"""Ops that sum up a neighbourhood, channel by channel."""

from collections.abc import Sequence
from dataclasses import dataclass

from dlfc.compiler.ir import Op, TensorType, along_channels, require
from dlfc.compiler.ops.window import Padding, Window


@dataclass(frozen=True)
class Pool(Op):
    """There is no `ceil` here: lowering turns its overhang into padding at the end."""

    window: Window

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        (x,) = inputs
        require(self.window.always_meets_input, "a real cell in every window")
        return x.with_shape((x.shape[0], *self.window.outputs(x.shape[1:])))


@dataclass(frozen=True)
class MaxPool(Pool):
    """The largest cell in each window. Padding never wins."""


@dataclass(frozen=True)
class AvgPool(Pool):
    """The mean of each window. Only the `counted` part of the padding adds to the divisor."""

    counted: Padding

    @property
    def uncounted(self) -> Padding:
        """The rest of the padding, which lies outside the counted part."""
        pairs = zip(self.window.padding, self.counted, strict=True)
        return tuple((before - a, after - b) for (before, after), (a, b) in pairs)


@dataclass(frozen=True)
class GlobalPool(Op):
    """C×H×W to C×1×1."""

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        (x,) = inputs
        require(x.rank >= 2, "a spatial axis")
        return x.with_shape(along_channels(x.shape[0], x.rank))


@dataclass(frozen=True)
class GlobalAvgPool(GlobalPool):
    """The mean of each channel."""


@dataclass(frozen=True)
class GlobalMaxPool(GlobalPool):
    """The largest cell of each channel."""
