"""Ops in which each cell of the result depends only on the same cell of the inputs."""

from abc import abstractmethod
from itertools import zip_longest
from math import inf, pi, sqrt

from dlfc.compiler.ir import Shape, TensorType
from dlfc.compiler.ir.facts import SAME_CELL, Caption, Fusion, Reads, Scheduling
from dlfc.compiler.ir.op import SimpleOp, Types, require


def _in_passes(passes: int) -> Scheduling:
    return Scheduling(layout=None, fusion=Fusion.ANYWHERE, bands=True, passes=passes)


class Elementwise(SimpleOp):
    """Shapes broadcast as NumPy's do: aligned at the end, with each axis of size 1 repeated."""

    scheduling = _in_passes(1)

    def shape_rule(self, *inputs: TensorType) -> TensorType:
        axes = list(zip_longest(*(reversed(x.shape) for x in inputs), fillvalue=1))
        require(all(len({*sizes} - {1}) <= 1 for sizes in axes), "shapes that broadcast")
        shape = tuple(max(sizes) for sizes in reversed(axes))
        batched = [x for x in inputs if x.batched]
        require(all(x.rank == len(shape) for x in batched), "batch axes that line up")
        require(len({x.feature_axis for x in batched}) <= 1, "feature axes that line up")
        return max(batched or inputs, key=lambda x: x.size).with_shape(shape)

    def reads(self, x: TensorType) -> Reads:
        return SAME_CELL


class Add(Elementwise):
    """a + b"""


class Sub(Elementwise):
    """a − b"""


class Mul(Elementwise):
    """a · b"""


class Div(Elementwise):
    """a / b"""


class Sqrt(Elementwise):
    """√x"""


class Identity(Elementwise):
    """x"""


class Dropout(Elementwise):
    """x, outside training."""

    rate: float

    def caption(self, inputs: Types, output: TensorType) -> Caption:
        return Caption(f"{self.rate:g}")


class Augmentation(Elementwise):
    """x, outside training. In training, a `Take` along each of its axes stands in its place."""

    @property
    @abstractmethod
    def axes(self) -> Shape:
        """Those along which it moves cells."""


class RandomFlip(Augmentation):
    mirrored: Shape

    @property
    def axes(self) -> Shape:
        return self.mirrored

    def caption(self, inputs: Types, output: TensorType) -> Caption:
        last = output.rank - 1
        if last - 1 not in self.mirrored:
            return Caption()
        return Caption("both ways" if last in self.mirrored else "vertical")


class RandomShift(Augmentation):
    distances: Shape  # the largest, for each spatial axis

    @property
    def axes(self) -> Shape:
        return tuple(axis for axis, distance in enumerate(self.distances, start=1) if distance)

    def caption(self, inputs: Types, output: TensorType) -> Caption:
        shown = self.distances[:1] if len(set(self.distances)) == 1 else self.distances
        return Caption(", ".join(f"±{distance}" for distance in shown))


class Activation(Elementwise):
    """A nonlinear function of one input."""

    @property
    def monotonic(self) -> bool:
        """Whether a ≤ b is known to imply f(a) ≤ f(b), so that f commutes with a maximum."""
        return False


class Monotonic(Activation):
    monotonic = True


class Relu(Monotonic):
    """max(x, 0)"""


class Clip(Monotonic):
    """min(max(x, low), high)"""

    low: float
    high: float


class LeakyRelu(Activation):
    """x if x > 0, else slope · x"""

    slope: float

    @property
    def monotonic(self) -> bool:
        return self.slope >= 0


class PRelu(Elementwise):
    """(x, slope): x if x > 0, else slope · x"""


class Elu(Activation):
    """x if x > 0, else α(eˣ − 1)"""

    alpha: float

    @property
    def monotonic(self) -> bool:
        return self.alpha >= 0


class Sigmoid(Monotonic):
    """1 / (1 + e⁻ˣ)"""

    scheduling = _in_passes(5)


class Tanh(Monotonic):
    """tanh(x)"""


class Softplus(Monotonic):
    """log(1 + eˣ)"""


class Exp(Monotonic):
    """eˣ"""


class HardSigmoid(Monotonic):
    """min(max(x/6 + ½, 0), 1)"""


class Gelu(Activation):
    """x · ½(1 + erf(x/√2))"""

    scheduling = _in_passes(18)


class TanhGelu(Activation):
    """x · ½(1 + tanh(√(2/π)·(x + 0.044715·x³))), which is within 0.0005 of the exact GELU."""

    scheduling = _in_passes(8)
    LINEAR = sqrt(2 / pi)  # the argument of tanh is LINEAR·x + CUBIC·x³
    CUBIC = 0.044715 * LINEAR


class Silu(Activation):
    """x · sigmoid(x)"""

    scheduling = _in_passes(5)


class HardSwish(Activation):
    """x · hardsigmoid(x)"""

    scheduling = _in_passes(4)


# Only gradients need the rest.


class PassBetween(Elementwise):
    """(dy, x): dy where low < x < high, and 0 elsewhere."""

    low: float
    high: float = inf


class Equal(Elementwise):
    """1 where a = b, and 0 elsewhere."""


class Broadcast(Elementwise):
    """(a, b): a, repeated to the shape of b."""


class NormalCdf(Elementwise):
    """Φ(x) = ½(1 + erf(x/√2))"""

    scheduling = _in_passes(18)


class Power(Elementwise):
    """x to this power"""

    exponent: float
