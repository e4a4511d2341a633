"""Ops that multiply by weights. Each takes (x, weight) or (x, weight, bias)."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from dlfc.compiler.ir import Op, Shape, TensorType, require
from dlfc.compiler.ops.window import Window


@dataclass(frozen=True)
class Linear(Op):
    @staticmethod
    def check_bias(inputs: Sequence[TensorType], width: int) -> None:
        require([bias.shape for bias in inputs[2:]] in ([], [(width,)]), "a bias for each output")


@dataclass(frozen=True)
class Dense(Linear):
    """y = x·Wᵀ + b on the last axis. W is units×inputs."""

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        x, weight = inputs[:2]
        require(weight.shape[1:] == x.shape[-1:], "a column of weights for each input")
        self.check_bias(inputs, weight.shape[0])
        return x.rearranged((*x.shape[:-1], weight.shape[0]))

    def macs(self, inputs: Sequence[TensorType], output: TensorType) -> int:
        return output.size * inputs[0].shape[-1]


@dataclass(frozen=True)
class Conv(Linear):
    """Cross-correlation, as in every framework. W is filters×(channels/groups)×kernel."""

    window: Window
    groups: int = 1

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        x, weight = inputs[:2]
        filters, channels_per_group = weight.shape[:2]
        require(weight.shape[2:] == self.window.kernel, "weights the size of the kernel")
        require(channels_per_group * self.groups == x.shape[0], "weights for each channel")
        require(filters % self.groups == 0, "equally many filters in each group")
        self.check_bias(inputs, filters)
        return x.with_shape((filters, *self.window.outputs(x.shape[1:])))

    def macs(self, inputs: Sequence[TensorType], output: TensorType) -> int:
        # Each output cell is one filter's dot product with one window.
        return output.size * prod(inputs[1].shape[1:])


@dataclass(frozen=True)
class ConvTranspose(Linear):
    """Each input cell stamps the kernel on the output. W is channels×(filters/groups)×kernel.

    The window is that of the convolution which leads back from the output to the input, so its
    padding is cut from the output.
    """

    window: Window
    output_padding: Shape
    groups: int = 1

    def outputs(self, sizes: Shape) -> Shape:
        """(n − 1)·stride + extent − padding + output_padding"""
        return tuple(
            axis.covered(size) - axis.before - axis.after + extra
            for axis, size, extra in zip(self.window.axes, sizes, self.output_padding, strict=True)
        )

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        x, weight = inputs[:2]
        require(weight.shape[2:] == self.window.kernel, "weights the size of the kernel")
        require(weight.shape[0] == x.shape[0], "weights for each channel")
        filters, sizes = weight.shape[1] * self.groups, self.outputs(x.shape[1:])
        require(min(sizes) >= 1, "padding that leaves something")
        self.check_bias(inputs, filters)
        return x.with_shape((filters, *sizes))

    def macs(self, inputs: Sequence[TensorType], output: TensorType) -> int:
        # Each input cell is multiplied by one kernel for each filter of its group.
        return inputs[0].size * prod(inputs[1].shape[1:])
