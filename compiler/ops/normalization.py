"""Ops that standardize a value, then scale and shift it by learned amounts."""

from collections.abc import Sequence
from dataclasses import dataclass

from dlfc.compiler.ir import Op, TensorType, require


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
