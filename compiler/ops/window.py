"""The geometry that convolutions and pools share."""

from dataclasses import dataclass

from dlfc.compiler.ir import Shape, require

Padding = tuple[tuple[int, int], ...]  # (before, after) for each spatial axis


@dataclass(frozen=True)
class WindowAxis:
    """How a window moves along one axis. Output i reads cells i·stride − before + tap·dilation."""

    kernel: int
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def extent(self) -> int:
        """The cells from the first tap to the last: d(k − 1) + 1."""
        return self.dilation * (self.kernel - 1) + 1

    def outputs(self, size: int) -> int:
        """⌊(n + padding − extent) / stride⌋ + 1"""
        return (size + self.before + self.after - self.extent) // self.stride + 1

    def outputs_rounded_up(self, size: int) -> int:
        """⌈(n + padding − extent) / stride⌉ + 1: with a last window that hangs over the edge."""
        return self.outputs(size + self.stride - 1)

    def covered(self, outputs: int) -> int:
        """The cells, padding included, that this many outputs read: (n − 1)·stride + extent."""
        return (outputs - 1) * self.stride + self.extent


@dataclass(frozen=True)
class Window:
    axes: tuple[WindowAxis, ...]

    @property
    def kernel(self) -> Shape:
        return tuple(axis.kernel for axis in self.axes)

    @property
    def stride(self) -> Shape:
        return tuple(axis.stride for axis in self.axes)

    @property
    def dilation(self) -> Shape:
        return tuple(axis.dilation for axis in self.axes)

    @property
    def padding(self) -> Padding:
        return tuple((axis.before, axis.after) for axis in self.axes)

    @property
    def padded(self) -> bool:
        return any(map(any, self.padding))

    @property
    def always_meets_input(self) -> bool:
        """Whether no window holds only padding, which would have neither a maximum nor a mean."""
        return all(max(axis.before, axis.after) < axis.kernel for axis in self.axes)

    def outputs(self, sizes: Shape) -> Shape:
        require(len(sizes) == len(self.axes), "a size for each axis of the window")
        result = tuple(axis.outputs(size) for axis, size in zip(self.axes, sizes, strict=True))
        require(min(result) >= 1, "a window that fits")
        return result
