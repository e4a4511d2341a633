"""Ops that scale a value by its own size, or by one that was measured in training."""

from collections.abc import Sequence
from dataclasses import dataclass

from dlfc.compiler.ir import Op, TensorType, require
from dlfc.compiler.ops.pooling import AvgPool
from dlfc.compiler.ops.window import Window, WindowAxis


@dataclass(frozen=True)
class BatchNorm(Op):
    """γ(x − μ)/√(σ² + ε) + β for each channel. The inputs are x, γ, β, μ and σ²."""

    eps: float
    momentum: float

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        x, *vectors = inputs
        require([v.shape for v in vectors] == [x.shape[:1]] * 4, "four numbers for each channel")
        return x


@dataclass(frozen=True)
class TrainingBatchNorm(Op):
    """Batch norm with the batch's own μ and σ². The inputs are x, x − μ, γ, β and σ².

    Its gradient allows for how μ and σ² depend on x, and so goes straight to x.
    """

    eps: float

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        x, centred, *vectors = inputs
        require([v.shape for v in vectors] == [x.shape[:1]] * 3, "three numbers for each channel")
        return centred


@dataclass(frozen=True)
class LayerNorm(Op):
    """γ(x − mean)/√(variance + ε) + β along the last axis. The inputs are x, γ and β."""

    eps: float

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        x, *vectors = inputs
        require([v.shape for v in vectors] == [x.shape[-1:]] * 2, "two numbers for each feature")
        return x


@dataclass(frozen=True)
class Standardize(Op):
    """(x − mean)/√(variance + ε) along each row of a value of two axes."""

    eps: float

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        (x,) = inputs
        require(x.rank == 2, "rows")
        return x


@dataclass(frozen=True)
class LocalResponseNorm(Op):
    """x / (k + α·mean(x²))^β, where the mean is over `size` neighbouring channels."""

    size: int
    alpha: float
    beta: float
    k: float

    @property
    def neighbours(self) -> AvgPool:
        """That mean, as a pool down the rows of 1 × channels × cells."""
        half = self.size // 2
        window = Window((WindowAxis(self.size, before=half, after=half), WindowAxis(1)))
        return AvgPool(window, counted=window.padding)

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        (x,) = inputs
        require(self.size % 2 == 1, "as many neighbours on each side")
        return x
