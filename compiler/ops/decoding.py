"""Ops that go on from where an earlier call stopped, which the pass `decode` makes.

`positions` is an input with the place of each new step in the whole text.
"""

from dlfc.compiler.ir import DType, Op, TensorType
from dlfc.compiler.ir.facts import Caption, Reach, Reads
from dlfc.compiler.ir.op import SimpleOp, Types, require, require_axis
from dlfc.compiler.ops.fused_attention import Attention
from dlfc.compiler.ops.sequence import WHOLE, Recurrent, Rotary, StepByStep, sequence_type
from dlfc.compiler.ops.sources import Input


class State(Input):
    """An input that lasts from call to call. The output of its name, if any, is its next value."""

    initial: float = 0.0  # each element, before the first call

    @property
    def attributes(self) -> str:
        return self.key


class EndsWithIndices(Op):
    scheduling = WHOLE

    def accepts(self, dtypes: list[DType]) -> bool:
        return dtypes[-1] is DType.INT64 and super().accepts(dtypes[:-1])

    def reads(self, x: TensorType) -> Reads:
        return None  # receptive fields are worked out before decoding


class Append(EndsWithIndices, SimpleOp):
    """(cache, x, positions): the cache, with the steps of x written at their positions."""

    def shape_rule(self, cache: TensorType, x: TensorType, positions: TensorType) -> TensorType:
        require(x.shape == (positions.size, cache.features), "a row of the cache for each position")
        return cache


class CachedAttention(EndsWithIndices):
    """(q, keys, values, positions): attention in which query i sees the keys j ≤ positions[i]."""

    attention: Attention

    def shape_rule(
        self, q: TensorType, keys: TensorType, values: TensorType, positions: TensorType
    ) -> TensorType:
        require(q.shape[:1] == positions.shape, "a position for each query")
        whole = self.attention.infer([q.resized(0, keys.shape[0]), keys, values])
        return whole.resized(0, q.shape[0])

    def macs(self, inputs: Types, output: TensorType) -> int:
        """With a full cache."""
        return self.attention.macs(inputs, output)

    def caption(self, inputs: Types, output: TensorType) -> Caption:
        return self.attention.caption(inputs, output)


class LastSteps(EndsWithIndices, SimpleOp):
    """(x, padding): the last `size` entries of an axis, without the `padding` at its end."""

    axis: int
    size: int

    def shape_rule(self, x: TensorType, padding: TensorType) -> TensorType:
        require_axis(self.axis, x)
        require(padding.size == 1 and self.size <= x.shape[self.axis], "a part of the input")
        return x.resized(self.axis, self.size)


class Angles(EndsWithIndices, SimpleOp):
    """(positions): for each, the cosines by which `rotary` multiplies a head, then the sines."""

    rotary: Rotary

    def shape_rule(self, positions: TensorType) -> TensorType:
        return sequence_type(positions.size, 2 * self.rotary.head_size)


class Rotate(StepByStep):
    """(x, angles): `rotary`, by angles that were worked out once for all the layers."""

    rotary: Rotary

    def shape_rule(self, x: TensorType, angles: TensorType) -> TensorType:
        require(angles.shape == (x.shape[0], 2 * self.rotary.head_size), "angles for each step")
        return self.rotary.infer([x])


class ContinuedCell(Op):
    """(x, W, U, b, c, state): a cell's state after each step, from the given one and not from 0.

    The state is h. An LSTM's has s after it.
    """

    cell: Recurrent
    scheduling = WHOLE

    @property
    def parts(self) -> int:
        return 2 if self.cell.cell == "lstm" else 1

    def shape_rule(self, *inputs: TensorType) -> TensorType:
        h = self.cell.infer(inputs[:-1])
        require(inputs[-1].shape == (1, self.parts * h.features), "one step's state")
        return h.resized(1, inputs[-1].features)

    def macs(self, inputs: Types, output: TensorType) -> int:
        return self.cell.macs(inputs, output)

    def reads(self, x: TensorType) -> Reads:
        return Reach.PAST

    def caption(self, inputs: Types, output: TensorType) -> Caption:
        return self.cell.caption(inputs, output.resized(1, output.features // self.parts))
