"""Ops that reduce along an axis: sums, and the softmaxes and normalizations that divide by one."""

from dlfc.compiler.ir import Layout, Shape, TensorType
from dlfc.compiler.ir.facts import ONE_PASS, SAME_CELL, Fusion, Reach, Reads, Scheduling, mixing
from dlfc.compiler.ir.op import SimpleOp, Types, require, require_axis
from dlfc.compiler.ops.pooling import AvgPool, Window, WindowAxis


class Sum(SimpleOp):
    """Σ along these axes of each sample, which stay with size 1."""

    axes: Shape
    scheduling = ONE_PASS

    def shape_rule(self, x: TensorType) -> TensorType:
        require(all(0 <= axis < x.rank for axis in self.axes), "axes that exist")
        return x.with_shape(tuple(1 if i in self.axes else n for i, n in enumerate(x.shape)))

    def reads(self, x: TensorType) -> Reads:
        return Reach.ALL if len(self.axes) == x.rank else Reach.SCATTERED


class BatchSum(SimpleOp):
    """Σ x, or Σ a·b, over every sample and along every axis but the kept ones."""

    kept: Shape = ()
    scheduling = ONE_PASS

    def shape_rule(self, *inputs: TensorType) -> TensorType:
        x = inputs[0]
        require(len(inputs) <= 2, "one factor or two")
        require(all(each.batched and each.shape == x.shape for each in inputs), "equal batches")
        existing = tuple(axis for axis in range(x.rank) if axis in self.kept)
        require(self.kept == existing, "axes that exist, in their order")
        return TensorType(tuple(x.shape[axis] for axis in self.kept), batched=False)

    def reads(self, x: TensorType) -> Reads:
        return None


class AlongAxis(SimpleOp):
    axis: int
    scheduling = ONE_PASS

    def shape_rule(self, x: TensorType) -> TensorType:
        require_axis(self.axis, x)
        return x

    def reads(self, x: TensorType) -> Reads:
        return mixing(self.axis, x)


class Softmax(AlongAxis):
    """exp(xᵢ) / Σⱼ exp(xⱼ)"""


class LogSoftmax(AlongAxis):
    """xᵢ − log Σⱼ exp(xⱼ)"""


class PerChannelNorm(SimpleOp):
    """A normalization with statistics and weights for each entry of `axis`."""

    axis: int
    eps: float
    scheduling = ONE_PASS

    def check_vectors(self, x: TensorType, vectors: Types, count: int) -> None:
        require_axis(self.axis, x)
        shapes = [vector.shape for vector in vectors]
        require(shapes == [(x.shape[self.axis],)] * count, f"{count} numbers for each channel")

    def reads(self, x: TensorType) -> Reads:
        return SAME_CELL


class BatchNorm(PerChannelNorm):
    """(x, γ, β, μ, σ²): γ(x − μ)/√(σ² + ε) + β"""

    momentum: float

    def shape_rule(self, x: TensorType, *vectors: TensorType) -> TensorType:
        self.check_vectors(x, vectors, 4)
        return x


class TrainingBatchNorm(PerChannelNorm):
    """(x, x − μ, γ, β, σ²): batch norm with the batch's own μ and σ².

    Its gradient allows for how μ and σ² depend on x, and so goes straight to x.
    """

    def shape_rule(self, x: TensorType, centred: TensorType, *vectors: TensorType) -> TensorType:
        self.check_vectors(x, vectors, 3)
        return centred


class LayerNorm(SimpleOp):
    """(x, γ, β): γ(x − mean)/√(variance + ε) + β along the last axis."""

    eps: float
    scheduling = Scheduling(Layout.PLAIN, Fusion.FIRST, bands=False, passes=1)

    def shape_rule(self, x: TensorType, *vectors: TensorType) -> TensorType:
        require([v.shape for v in vectors] == [x.shape[-1:]] * 2, "two numbers for each feature")
        return x

    def reads(self, x: TensorType) -> Reads:
        return mixing(x.rank - 1, x)


class RmsNorm(SimpleOp):
    """(x, γ): γ·x/√(mean(x²) + ε) along the last axis."""

    eps: float
    scheduling = Scheduling(Layout.PLAIN, Fusion.FIRST, bands=False, passes=1)

    def shape_rule(self, x: TensorType, gamma: TensorType) -> TensorType:
        require(gamma.shape == x.shape[-1:], "a number for each feature")
        return x

    def reads(self, x: TensorType) -> Reads:
        return mixing(x.rank - 1, x)


class Standardize(SimpleOp):
    """(x − mean)/√(variance + ε) along the last axis."""

    eps: float
    scheduling = Scheduling(Layout.PLAIN, Fusion.NEVER, bands=False, passes=1)

    def shape_rule(self, x: TensorType) -> TensorType:
        require(x.rank >= 2, "rows")
        return x

    def reads(self, x: TensorType) -> Reads:
        return SAME_CELL if x.feature_axis else Reach.ALL  # or a row holds whole channels


class LocalResponseNorm(SimpleOp):
    """x / (k + α·mean(x²))^β, where the mean is over `size` neighbouring channels."""

    size: int
    alpha: float
    beta: float
    k: float
    scheduling = ONE_PASS

    @property
    def neighbours(self) -> AvgPool:
        """That mean, as a pool down the rows of 1 × channels × cells."""
        half = self.size // 2
        window = Window((WindowAxis(self.size, before=half, after=half), WindowAxis(1)))
        return AvgPool(window, counted=window.padding)

    def shape_rule(self, x: TensorType) -> TensorType:
        require(x.feature_axis == 0, "the channels first")
        require(self.size % 2 == 1, "as many neighbours on each side")
        return x

    def reads(self, x: TensorType) -> Reads:
        return SAME_CELL
