"""Ops that standardize a value, then scale and shift it by learned amounts."""

from collections.abc import Sequence
from dataclasses import dataclass

from dlfc.compiler.ir import Op, TensorType, require


@dataclass(frozen=True)
class BatchNorm(Op):
    """γ(x − μ)/√(σ² + ε) + β for each channel. The inputs are x, γ, β, μ and σ²."""

    eps: float
    momentum: float
    batch_statistics: bool = False  # whether μ and σ² are those of x itself, as in training

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        x, *vectors = inputs
        require([v.shape for v in vectors] == [x.shape[:1]] * 4, "four numbers for each channel")
        return x


@dataclass(frozen=True)
class LayerNorm(Op):
    """γ(x − mean)/√(variance + ε) + β along the last axis. The inputs are x, γ and β."""

    eps: float

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        x, *vectors = inputs
        require([v.shape for v in vectors] == [x.shape[-1:]] * 2, "two numbers for each feature")
        return x
