"""Ops that move cells from place to place, and their gradients."""

from dataclasses import field
from functools import partial
from math import ceil, floor, prod
from typing import Literal

from dlfc.compiler.base.notation import shorten, times
from dlfc.compiler.ir import DType, Layout, Shape, TensorType
from dlfc.compiler.ir.facts import (
    ONE_PASS,
    SAME_CELL,
    Caption,
    Fusion,
    Reach,
    Reads,
    Scheduling,
    Stencil,
)
from dlfc.compiler.ir.op import SimpleOp, Types, require, require_axis
from dlfc.compiler.ops.pooling import InputGradient, Padding, WindowAxis, spatial_sizes


class Movement(SimpleOp):
    """It does no arithmetic, so it takes any dtype."""

    scheduling = ONE_PASS

    def accepts(self, dtypes: list[DType]) -> bool:
        return len(set(dtypes)) == 1

    def reads(self, x: TensorType) -> Reads:
        return Reach.SCATTERED


class Rearrangement(Movement):
    """Its result has new axes, so it gets a new layout, and the op says where its features are."""

    feature_axis: int = field(default=0, kw_only=True)

    def rearranged(self, x: TensorType, shape: Shape) -> TensorType:
        require(0 <= self.feature_axis < max(len(shape), 1), "a feature axis that exists")
        return TensorType(shape, x.batched, Layout.PLAIN, x.dtype, self.feature_axis)


class Reshape(Rearrangement):
    """The same cells in row-major order, under another shape."""

    shape: Shape

    def shape_rule(self, x: TensorType) -> TensorType:
        require(prod(self.shape) == x.size, "as many elements as before")
        result = self.rearranged(x, self.shape)
        return result.with_layout(x.layout) if self.keeps_channels(x) else result

    def keeps_channels(self, x: TensorType) -> bool:
        """As from C×H×W to C×(H·W), which in every layout moves no cell."""
        has_places = min(x.rank, len(self.shape)) > 1 and x.feature_axis == self.feature_axis == 0
        return has_places and self.shape[0] == x.shape[0]


class Transpose(Rearrangement):
    """Axis i of the result is axis `axes[i]` of the input."""

    axes: Shape
    layout: Layout = field(default=Layout.PLAIN, kw_only=True)  # the pass `layout` may choose it

    def shape_rule(self, x: TensorType) -> TensorType:
        require(sorted(self.axes) == list(range(x.rank)), "each axis once")
        shape = tuple(x.shape[axis] for axis in self.axes)
        return self.rearranged(x, shape).with_layout(self.layout)

    def reads(self, x: TensorType) -> Reads:
        """From T×D to D×T or back, each step keeps its place."""
        keeps_features = x.rank == 2 and self.axes[self.feature_axis] == x.feature_axis
        return SAME_CELL if keeps_features else Reach.SCATTERED


# From a sequence, T×D, to D×T as convolutions and pools take it, and back.
TO_CHANNELS, TO_STEPS = Transpose((1, 0)), Transpose((1, 0), feature_axis=1)


class Reverse(Movement):
    """The last axis, from its end to its start."""

    def shape_rule(self, x: TensorType) -> TensorType:
        return x


class Relayout(Movement):
    """The same value, in another order in memory."""

    layout: Layout

    def shape_rule(self, x: TensorType) -> TensorType:
        return x.with_layout(self.layout)

    def reads(self, x: TensorType) -> Reads:
        return SAME_CELL

    def caption(self, inputs: Types, output: TensorType) -> Caption:
        return Caption(details=(self.layout.value,))


class MovementAlongAxis(Movement):
    axis: int

    def reads(self, x: TensorType) -> Reads:
        return SAME_CELL if self.axis == x.feature_axis else Reach.SCATTERED

    def check_other_axes(self, inputs: Types) -> None:
        """All but `axis` must agree, the batch and the place of the features included."""
        for x in inputs:
            require_axis(self.axis, x)
        others = {(x.resized(self.axis, 1).shape, x.batched, x.feature_axis) for x in inputs}
        require(len(others) == 1, "equal other axes")


class Concat(MovementAlongAxis):
    """The inputs, joined along an axis."""

    def shape_rule(self, *inputs: TensorType) -> TensorType:
        self.check_other_axes(inputs)
        return inputs[0].resized(self.axis, sum(x.shape[self.axis] for x in inputs))

    def caption(self, inputs: Types, output: TensorType) -> Caption:
        sizes = " + ".join(str(x.shape[self.axis]) for x in inputs[:20])
        return Caption(details=(shorten(sizes, 32),))


class Slice(MovementAlongAxis):
    """`size` entries of an axis, from `start`."""

    start: int
    size: int

    def shape_rule(self, x: TensorType) -> TensorType:
        require_axis(self.axis, x)
        require(0 <= self.start <= x.shape[self.axis] - self.size, "a part of the input")
        return x.resized(self.axis, self.size)


class Gather(MovementAlongAxis):
    """(x, indices): y[i] = x[indices[i]] along an axis, for each place on the other axes."""

    def accepts(self, dtypes: list[DType]) -> bool:
        return dtypes[1:] == [DType.INT64]

    def shape_rule(self, x: TensorType, indices: TensorType) -> TensorType:
        self.check_other_axes([x, indices])
        return x.with_shape(indices.shape)


class ScatterAdd(MovementAlongAxis):
    """(x, indices, values): x, with values[i] added at indices[i]. It is a gather's gradient.

    Values for the same index add up. `values` may also be one number for all.
    """

    def accepts(self, dtypes: list[DType]) -> bool:
        return dtypes == [DType.FLOAT32, DType.INT64, DType.FLOAT32]

    def shape_rule(self, x: TensorType, indices: TensorType, values: TensorType) -> TensorType:
        self.check_other_axes([x, indices])
        require(values.shape in (indices.shape, ()), "a value for each index")
        return x


class Take(MovementAlongAxis):
    """(x, indices): y[i] = x[indices[i]] along an axis. Each sample has its own indices.

    Unlike a gather, it takes whole rows or columns, so the indices have size 1 on the other axes.
    """

    def accepts(self, dtypes: list[DType]) -> bool:
        return dtypes == [DType.FLOAT32, DType.INT64]

    def shape_rule(self, x: TensorType, indices: TensorType) -> TensorType:
        require_axis(self.axis, x)
        require(indices.shape == self.index_type(x).shape, "an index for each entry of the axis")
        require(x.batched and indices.batched, "indices for each sample")
        return x

    def index_type(self, x: TensorType) -> TensorType:
        shape = tuple(size if axis == self.axis else 1 for axis, size in enumerate(x.shape))
        return TensorType(shape, dtype=DType.INT64)


class TakeGradient(MovementAlongAxis):
    """(dy, indices): each dy[i] is added to dx[indices[i]]."""

    def accepts(self, dtypes: list[DType]) -> bool:
        return Take(self.axis).accepts(dtypes)

    def shape_rule(self, dy: TensorType, indices: TensorType) -> TensorType:
        return Take(self.axis).shape_rule(dy, indices)


class Pad(Movement):
    """Zeros around the spatial axes."""

    padding: Padding

    def shape_rule(self, x: TensorType) -> TensorType:
        sizes = (n + sum(pair) for n, pair in zip(spatial_sizes(x), self.padding, strict=True))
        return x.with_shape((x.features, *sizes))

    def reads(self, x: TensorType) -> Reads:
        return tuple(Stencil(WindowAxis(1, before=before).cells) for before, _ in self.padding)


class BorderPad(Movement):
    """Padding with the value's own cells: a b c becomes c b a b c, or with `edge`, a a a b c."""

    padding: Padding
    mode: Literal["reflect", "edge"]

    def shape_rule(self, x: TensorType) -> TensorType:
        return Pad(self.padding).shape_rule(x)

    def reads(self, x: TensorType) -> Reads:
        return Pad(self.padding).reads(x)  # a receptive field ignores the edges

    def caption(self, inputs: Types, output: TensorType) -> Caption:
        return Caption(details=(self.mode,))


class BorderPadGradient(InputGradient):
    """Each cell collects dy from all its copies."""

    pad: BorderPad
    scheduling = ONE_PASS


class Crop(Movement):
    """`size` cells of each spatial axis, from `start`."""

    start: Shape
    size: Shape

    def shape_rule(self, x: TensorType) -> TensorType:
        axes = zip(self.start, self.size, spatial_sizes(x), strict=True)
        require(all(0 <= start <= n - size for start, size, n in axes), "a part of the input")
        return x.with_shape((x.features, *self.size))

    def reads(self, x: TensorType) -> Reads:
        return tuple(Stencil(WindowAxis(1, before=-start).cells) for start in self.start)


class Interleave(Movement):
    """y[f, q·scale + r − start] = x[(r, f), q] along each spatial axis, for `size` cells."""

    scale: Shape
    start: Shape
    size: Shape
    scheduling = Scheduling(None, Fusion.FIRST, bands=False, passes=2)

    def shape_rule(self, x: TensorType) -> TensorType:
        require(x.features % prod(self.scale) == 0, "equally many channels for each phase")
        sizes = (n * scale for n, scale in zip(spatial_sizes(x), self.scale, strict=True))
        whole = x.with_shape((x.features // prod(self.scale), *sizes))
        return Crop(self.start, self.size).shape_rule(whole)


class Deinterleave(Movement):
    """y[(r, c), q] = x[c, q·scale + r] along each spatial axis, with 0 past the end of x."""

    scale: Shape
    scheduling = Interleave.scheduling

    def shape_rule(self, x: TensorType) -> TensorType:
        sizes = (ceil(n / scale) for n, scale in zip(spatial_sizes(x), self.scale, strict=True))
        return x.with_shape((x.features * prod(self.scale), *sizes))


class Upsample(SimpleOp):
    """Output i lies at (i + ½)/scale − ½ on the input: half-pixel centres."""

    scale: Shape
    mode: Literal["nearest", "bilinear"]
    scheduling = ONE_PASS

    def shape_rule(self, x: TensorType) -> TensorType:
        sizes = (n * scale for n, scale in zip(spatial_sizes(x), self.scale, strict=True))
        return x.with_shape((x.features, *sizes))

    def reads(self, x: TensorType) -> Reads:
        return tuple(Stencil(partial(self._cells, scale), scale=scale) for scale in self.scale)

    def _cells(self, scale: int, output: int) -> list[int]:
        place = (output + 0.5) / scale - 0.5
        return [output // scale] if self.mode == "nearest" else [floor(place), ceil(place)]

    def caption(self, inputs: Types, output: TensorType) -> Caption:
        return Caption(times(self.scale))


class UpsampleGradient(InputGradient):
    """Each cell collects dy from the cells that were made from it, in the same proportions."""

    upsample: Upsample
    scheduling = ONE_PASS
