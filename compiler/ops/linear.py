"""Ops that multiply by weights, and the gradients of those weights.

The gradient at the input needs no op of its own: that of a dense layer is another dense layer, and
that of a convolution is a transposed convolution.
"""

from abc import abstractmethod
from dataclasses import field, replace
from math import prod

from dlfc.compiler.base.notation import times
from dlfc.compiler.ir import Layout, Op, Shape, TensorType
from dlfc.compiler.ir.facts import Algorithm, Caption, Fusion, Reads, Scheduling, mixing
from dlfc.compiler.ir.op import SimpleOp, Types, require
from dlfc.compiler.ops.pooling import Window, spatial_sizes


class Linear(Op):
    """(x, weight) or (x, weight, bias). The passes may fold a scale or a shift into these."""

    @property
    @abstractmethod
    def output_axis(self) -> int:
        """The axis of the result that has one entry for each bias."""

    @staticmethod
    def check_bias(bias: Types, width: int) -> None:
        require([each.shape for each in bias] in ([], [(width,)]), "a bias for each output")


class Dense(Linear):
    """y = x·Wᵀ + b on the last axis. W is units×inputs."""

    output_axis = -1
    scheduling = Scheduling(
        Layout.PLAIN, Fusion.FIRST, bands=False, passes=1, algorithms=(Algorithm.GEMM,)
    )

    def shape_rule(self, x: TensorType, weight: TensorType, *bias: TensorType) -> TensorType:
        require(weight.shape[1:] == x.shape[-1:], "a column of weights for each input")
        self.check_bias(bias, weight.shape[0])
        return x.resized(x.rank - 1, weight.shape[0]).with_layout(Layout.PLAIN)

    def macs(self, inputs: Types, output: TensorType) -> int:
        return output.size * inputs[0].shape[-1]

    def reads(self, x: TensorType) -> Reads:
        return mixing(x.rank - 1, x)

    def caption(self, inputs: Types, output: TensorType) -> Caption:
        return Caption(str(output.shape[-1]))


class Convolution(Linear):
    """What a convolution and a transposed one have in common."""

    window: Window
    groups: int = field(default=1, kw_only=True)
    output_axis = 0

    def caption(self, inputs: Types, output: TensorType) -> Caption:
        details = self.window.details(usual_stride=(1,) * len(self.window.axes))
        if self.groups > 1:
            is_depthwise = self.groups == inputs[0].features
            details += ("depthwise" if is_depthwise else f"{self.groups} groups",)
        kernel = self.window.kernel
        return Caption(f"{times(kernel)}, {output.features}", details, kernel)

    def _scheduling(self, *algorithms: Algorithm) -> Scheduling:
        if self.groups == 1:
            algorithms = (Algorithm.BATCH_LAST, *algorithms)
        layout = Layout.CHANNELS_LAST
        return Scheduling(layout, Fusion.FIRST, bands=True, passes=1, algorithms=algorithms)


class Conv(Convolution):
    """Cross-correlation, as in every framework. W is filters×(channels/groups)×kernel."""

    def shape_rule(self, x: TensorType, weight: TensorType, *bias: TensorType) -> TensorType:
        filters, channels_per_group = weight.shape[:2]
        require(weight.shape[2:] == self.window.kernel, "weights the size of the kernel")
        require(channels_per_group * self.groups == x.features, "weights for each channel")
        require(filters % self.groups == 0, "equally many filters in each group")
        self.check_bias(bias, filters)
        return x.with_shape((filters, *self.window.outputs(spatial_sizes(x))))

    def macs(self, inputs: Types, output: TensorType) -> int:
        # Each output cell is one filter's dot product with one window.
        return output.size * prod(inputs[1].shape[1:])

    def reads(self, x: TensorType) -> Reads:
        return self.window.stencils

    @property
    def scheduling(self) -> Scheduling:
        return self._scheduling(
            Algorithm.DEPTHWISE, Algorithm.GEMM, Algorithm.IM2COL, Algorithm.WINOGRAD
        )


class ConvTranspose(Convolution):
    """Each input cell adds a scaled kernel to the output. W is channels×(filters/groups)×kernel.

    The window is that of the convolution which leads back from the output to the input, so its
    padding is cut from the output.
    """

    output_padding: Shape

    def outputs(self, sizes: Shape) -> Shape:
        """(n − 1)·stride + extent − padding + output_padding"""
        return tuple(
            axis.covered(size) - axis.before - axis.after + extra
            for axis, size, extra in zip(self.window.axes, sizes, self.output_padding, strict=True)
        )

    def shape_rule(self, x: TensorType, weight: TensorType, *bias: TensorType) -> TensorType:
        require(weight.shape[2:] == self.window.kernel, "weights the size of the kernel")
        require(weight.shape[0] == x.features, "weights for each channel")
        filters, sizes = weight.shape[1] * self.groups, self.outputs(spatial_sizes(x))
        require(min(sizes) >= 1, "padding that leaves something")
        self.check_bias(bias, filters)
        return x.with_shape((filters, *sizes))

    def macs(self, inputs: Types, output: TensorType) -> int:
        # Each input cell is multiplied by one kernel for each filter of its group.
        return inputs[0].size * prod(inputs[1].shape[1:])

    def reads(self, x: TensorType) -> Reads:
        return self.window.transposed_stencils

    @property
    def scheduling(self) -> Scheduling:
        return self._scheduling(Algorithm.SCATTER)


class WeightGradient(SimpleOp):
    """(dy, x): a weight's gradient is Σ dy·x over all the places and samples that use it."""

    @property
    @abstractmethod
    def forward(self) -> Linear:
        """The op whose weight it is. Both take the same multiplications and the same kernels."""

    def macs(self, inputs: Types, output: TensorType) -> int:
        dy, x = inputs
        return self.forward.macs([x, output], dy)

    def reads(self, x: TensorType) -> Reads:
        return None

    @property
    def scheduling(self) -> Scheduling:
        return replace(self.forward.scheduling, fusion=Fusion.NEVER)


class DenseWeightGradient(WeightGradient):
    """dW = dyᵀ·x"""

    forward = Dense()

    def shape_rule(self, dy: TensorType, x: TensorType) -> TensorType:
        require(dy.shape[:-1] == x.shape[:-1], "a row of gradients for each row of inputs")
        return TensorType((dy.shape[-1], x.shape[-1]), batched=False)


class ConvWeightGradient(WeightGradient):
    """dW[f, c, t] = Σ over cells i of dy[f, i] · x[c, i·stride + t·dilation]"""

    window: Window
    groups: int = 1

    @property
    def forward(self) -> Conv:
        return Conv(self.window, groups=self.groups)

    def shape_rule(self, dy: TensorType, x: TensorType) -> TensorType:
        positions = zip(spatial_sizes(dy), self.window.outputs(spatial_sizes(x)), strict=True)
        require(all(used <= there for used, there in positions), "a window for each cell")
        shape = (dy.features, x.features // self.groups, *self.window.kernel)
        return TensorType(shape, batched=False)
