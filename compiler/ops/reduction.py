"""Ops that add cells up, within each sample or over the whole batch."""

from collections.abc import Sequence
from dataclasses import dataclass

from dlfc.compiler.ir import Op, TensorType, require


@dataclass(frozen=True)
class Sum(Op):
    """Σ along these axes, which are counted without the batch and stay with size 1."""

    axes: tuple[int, ...]

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        (x,) = inputs
        require(all(0 <= axis < x.rank for axis in self.axes), "axes that exist")
        return x.with_shape(tuple(1 if i in self.axes else n for i, n in enumerate(x.shape)))


@dataclass(frozen=True)
class BatchSum(Op):
    """Σ x, or Σ a·b, over every sample and along every axis but the kept one."""

    kept: int | None = None

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        x = inputs[0]
        require(len(inputs) <= 2, "one factor or two")
        require(all(each.batched and each.shape == x.shape for each in inputs), "equal batches")
        return TensorType(() if self.kept is None else (x.shape[self.kept],), batched=False)
