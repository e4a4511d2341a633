"""A gap in a graph."""

from collections.abc import Sequence
from dataclasses import dataclass

from dlfc.compiler.ir import Op, Shape, TensorType


@dataclass(frozen=True)
class Opaque(Op):
    """An operator of an ONNX file that dlfc lacks. It can be shown, but not run."""

    shape: Shape  # empty where even that is unknown

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        return TensorType(self.shape)
