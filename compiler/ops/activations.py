"""The nonlinear functions."""

from collections.abc import Sequence
from dataclasses import dataclass

from dlfc.compiler.ir import Op, TensorType, require
from dlfc.compiler.ops.elementwise import Elementwise


@dataclass(frozen=True)
class Activation(Elementwise):
    @property
    def monotonic(self) -> bool:
        """Whether a ≤ b implies f(a) ≤ f(b), so that f commutes with a maximum."""
        return True


@dataclass(frozen=True)
class Relu(Activation):
    """max(x, 0)"""


@dataclass(frozen=True)
class Clip(Activation):
    """min(max(x, low), high)"""

    low: float
    high: float


@dataclass(frozen=True)
class LeakyRelu(Activation):
    """x if x > 0, else slope · x"""

    slope: float

    @property
    def monotonic(self) -> bool:
        return self.slope >= 0


@dataclass(frozen=True)
class PRelu(Elementwise):
    """(x, slope): x if x > 0, else slope · x"""


@dataclass(frozen=True)
class Elu(Activation):
    """x if x > 0, else α(eˣ − 1)"""

    alpha: float

    @property
    def monotonic(self) -> bool:
        return self.alpha >= 0


@dataclass(frozen=True)
class Sigmoid(Activation):
    """1 / (1 + e⁻ˣ)"""


@dataclass(frozen=True)
class Tanh(Activation):
    """tanh(x)"""


@dataclass(frozen=True)
class Softplus(Activation):
    """log(1 + eˣ)"""


@dataclass(frozen=True)
class HardSigmoid(Activation):
    """min(max(x/6 + ½, 0), 1)"""


@dataclass(frozen=True)
class Gate(Activation):
    """x · g(x) for an S-shaped g. All of these dip below zero and come back."""

    @property
    def monotonic(self) -> bool:
        return False


@dataclass(frozen=True)
class Gelu(Gate):
    """x · ½(1 + erf(x/√2))"""


@dataclass(frozen=True)
class Silu(Gate):
    """x · sigmoid(x)"""


@dataclass(frozen=True)
class HardSwish(Gate):
    """x · hardsigmoid(x)"""


@dataclass(frozen=True)
class AlongAxis(Op):
    axis: int  # counted without the batch

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        (x,) = inputs
        require(0 <= self.axis < x.rank, "an axis that exists")
        return x


@dataclass(frozen=True)
class Softmax(AlongAxis):
    """exp(xᵢ) / Σⱼ exp(xⱼ)"""


@dataclass(frozen=True)
class LogSoftmax(AlongAxis):
    """xᵢ − log Σⱼ exp(xⱼ)"""
