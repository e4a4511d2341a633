"""Ops that remove an axis."""

from collections.abc import Sequence
from dataclasses import dataclass

from dlfc.compiler.ir import Op, TensorType, require


@dataclass(frozen=True)
class Sum(Op):
    """Σ along one axis, counted without the batch."""

    axis: int

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        (x,) = inputs
        require(0 <= self.axis < x.rank, "an axis that exists")
        return x.rearranged((*x.shape[: self.axis], *x.shape[self.axis + 1 :]))
