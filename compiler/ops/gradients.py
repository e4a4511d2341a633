"""Ops that only a backward graph holds. `dy` is the gradient at the forward op's result.

Most gradients need none of these: that of a dense layer's input is another dense layer, and that of
a convolution's is a transposed convolution.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, prod

from dlfc.compiler.ir import Op, TensorType, require
from dlfc.compiler.ops.elementwise import Elementwise
from dlfc.compiler.ops.pooling import AvgPool
from dlfc.compiler.ops.shape import Upsample
from dlfc.compiler.ops.window import Window


@dataclass(frozen=True)
class PassBetween(Elementwise):
    """(dy, x): dy where low < x < high, and 0 elsewhere."""

    low: float
    high: float = inf


@dataclass(frozen=True)
class Equal(Elementwise):
    """1 where a = b, and 0 elsewhere."""


@dataclass(frozen=True)
class Stretch(Elementwise):
    """(a, b): a, repeated to the shape of b."""


@dataclass(frozen=True)
class Exp(Elementwise):
    """eˣ"""


@dataclass(frozen=True)
class NormalCdf(Elementwise):
    """Φ(x) = ½(1 + erf(x/√2))"""


@dataclass(frozen=True)
class Power(Elementwise):
    """x to this power"""

    exponent: float


@dataclass(frozen=True)
class WeightGradient(Op):
    """(dy, x): a weight's gradient is Σ dy·x over all the places and samples that use it."""


@dataclass(frozen=True)
class DenseWeightGradient(WeightGradient):
    """dW = dyᵀ·x"""

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        dy, x = inputs
        require(dy.shape[:-1] == x.shape[:-1], "a row of gradients for each row of inputs")
        return TensorType((dy.shape[-1], x.shape[-1]), batched=False)

    def macs(self, inputs: Sequence[TensorType], output: TensorType) -> int:
        return output.size * prod(inputs[0].shape[:-1])


@dataclass(frozen=True)
class ConvWeightGradient(WeightGradient):
    """dW[f, c, t] = Σ over cells i of dy[f, i] · x[c, i·stride + t·dilation]"""

    window: Window
    groups: int = 1

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        dy, x = inputs
        positions = zip(dy.shape[1:], self.window.outputs(x.shape[1:]), strict=True)
        require(all(used <= there for used, there in positions), "a window for each cell")
        shape = (dy.shape[0], x.shape[0] // self.groups, *self.window.kernel)
        return TensorType(shape, batched=False)

    def macs(self, inputs: Sequence[TensorType], output: TensorType) -> int:
        return output.size * prod(inputs[0].shape[1:])


@dataclass(frozen=True)
class InputGradient(Op):
    """(dy, x, …): the gradient at x, which has the type of x."""

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        dy, x, *_ = inputs
        require(dy.shape[0] == x.shape[0], "as many channels as the input")
        return x


@dataclass(frozen=True)
class MaxPoolGradient(InputGradient):
    """(dy, x, y): each window's dy goes to its largest cell; of several, to the first."""

    window: Window


@dataclass(frozen=True)
class AvgPoolGradient(InputGradient):
    """Each window's dy is shared out equally among its cells."""

    pool: AvgPool


@dataclass(frozen=True)
class UpsampleGradient(InputGradient):
    """Each cell collects dy from the cells that were made from it, in the same proportions."""

    upsample: Upsample
