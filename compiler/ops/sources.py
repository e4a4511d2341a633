"""Ops without inputs: where values come from."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from dlfc.compiler.ir import Op, Shape, TensorType, along_channels, require


@dataclass(frozen=True)
class Input(Op):
    """An array that the caller passes."""

    key: str
    type: TensorType

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        return self.type


@dataclass(frozen=True)
class Weight(Op):
    """A stored array. The graph holds only its name, so compiling needs no numbers."""

    key: str
    shape: Shape

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        return TensorType(self.shape, batched=False)


@dataclass(frozen=True)
class BatchSize(Op):
    """N, by which a sum over the batch becomes a mean."""

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        return TensorType((), batched=False)


@dataclass(frozen=True)
class Constant(Op):
    """A few numbers that the source or a pass wrote out, in row-major order."""

    values: tuple[float, ...]
    shape: Shape = ()

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        require(len(self.values) == prod(self.shape), "one value for each element")
        return TensorType(self.shape, batched=False)

    @staticmethod
    def per_channel(values: Sequence[float], rank: int) -> "Constant":
        """One number for all, or one for each channel."""
        shape = () if len(values) == 1 else along_channels(len(values), rank)
        return Constant(tuple(map(float, values)), shape)
