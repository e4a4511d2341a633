"""How many cells of the input one cell of each value depends on, along each axis.

For a plain chain, r′ = r + (extent − 1)·jump and jump′ = jump·stride. That formula loses track of
*where* the field lies, which matters when branches meet, and it cannot follow upsampling, after
which neighbouring cells have different fields. So each cell's interval is followed instead. The
intervals repeat with a short period, and one period is enough.

As is usual, the image's edges are ignored: a field may be larger than the image.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from math import gcd, lcm

from dlfc.compiler import ops
from dlfc.compiler.ir import Graph, Node, Shape

Interval = tuple[int, int] | None  # the first and last input cell; None if it depends on none
LONGEST_PERIOD = 256


class Reach(Enum):
    ALL = "all"  # the whole input, as after `flatten` and `dense`
    SCATTERED = "scattered"  # as after `flatten` alone: each cell has its field, but no place


@dataclass(frozen=True)
class AxisField:
    period: tuple[Interval, ...] = ((0, 0),)
    advance: int = 1  # input cells from one period to the next

    def at(self, cell: int) -> Interval:
        turns, phase = divmod(cell, len(self.period))
        interval, shift = self.period[phase], turns * self.advance
        return interval and (interval[0] + shift, interval[1] + shift)

    @property
    def size(self) -> int:
        return max((last - first + 1 for first, last in filter(None, self.period)), default=0)


Field = tuple[AxisField, ...] | Reach | None  # None where the idea does not apply


class _IrregularError(Exception):
    """The fields do not repeat soon enough to be followed."""


def receptive_fields(graph: Graph) -> dict[Node, Shape | Reach | None]:
    """The size of each value's largest field."""
    return {
        node: tuple(axis.size for axis in field) if isinstance(field, tuple) else field
        for node, field in placed_fields(graph).items()
    }


def placed_fields(graph: Graph) -> dict[Node, Field]:
    fields: dict[Node, Field] = {}
    for node in graph.nodes:
        if node.batched:
            try:
                fields[node] = _field(node, [fields[x] for x in node.inputs if x.batched])
            except _IrregularError:
                fields[node] = Reach.SCATTERED
    return fields


def _field(node: Node, sources: list[Field]) -> Field:
    op = node.op
    if isinstance(op, ops.Input):
        return (AxisField(),) * (node.type.rank - 1) if node.type.rank in (2, 3) else None
    sources = [source for source in sources if source]
    if not sources or isinstance(op, ops.Opaque):
        return None
    if Reach.ALL in sources or _sees_everything(node):
        return Reach.ALL
    placed = [source for source in sources if isinstance(source, tuple)]
    if len(placed) < len(sources) or isinstance(op, ops.Reshape | ops.Transpose | ops.Dense):
        return Reach.SCATTERED
    if len(placed) > 1:
        return tuple(map(_merged, zip(*placed, strict=True)))
    if isinstance(op, ops.LayerNorm) or (isinstance(op, ops.AlongAxis) and op.axis):
        return Reach.SCATTERED
    return tuple(_through(op, index, axis) for index, axis in enumerate(placed[0]))


def _sees_everything(node: Node) -> bool:
    mixes_a_vector = isinstance(node.op, ops.Dense | ops.LayerNorm | ops.AlongAxis)
    return isinstance(node.op, ops.GlobalPool | ops.Standardize) or (
        mixes_a_vector and node.type.rank == 1
    )


def _through(op: object, index: int, field: AxisField) -> AxisField:
    match op:
        case ops.Conv(window) | ops.Pool(window):
            dim = window.axes[index]
            taps = _outermost(range(-dim.before, dim.extent - dim.before, dim.dilation), field)
            return _mapped(field, dim.stride, 1, lambda i: (i * dim.stride + t for t in taps))
        case ops.ConvTranspose(window):
            return _transposed(field, window.axes[index])
        case ops.Upsample(scales, "nearest"):
            return _mapped(field, 1, scales[index], lambda i: [i // scales[index]])
        case ops.Upsample(scales):  # output i lies at (2i + 1 − scale) / (2·scale)
            scale = scales[index]
            return _mapped(field, 1, scale, lambda i: _neighbours(2 * i + 1 - scale, 2 * scale))
        case ops.Pad(padding):
            return _mapped(field, 1, 1, lambda i: [i - padding[index][0]])
        case ops.Crop(start):
            return _mapped(field, 1, 1, lambda i: [i + start[index]])
    return field


def _outermost(taps: range, field: AxisField) -> list[int]:
    """Only the first and the last period of a long kernel can be its ends."""
    return [*taps[: len(field.period)], *taps[-len(field.period) :]]


def _neighbours(numerator: int, denominator: int) -> list[int]:
    return [numerator // denominator, -(-numerator // denominator)]


def _transposed(field: AxisField, dim: ops.WindowAxis) -> AxisField:
    if dim.kernel > LONGEST_PERIOD:
        raise _IrregularError

    def stamping(cell: int) -> Iterable[int]:
        starts = (cell + dim.before - tap * dim.dilation for tap in range(dim.kernel))
        return (start // dim.stride for start in starts if start % dim.stride == 0)

    return _mapped(field, 1, dim.stride, stamping)


def _mapped(
    field: AxisField, stride: int, scale: int, reads: Callable[[int], Iterable[int]]
) -> AxisField:
    """The field of an op that moves `stride` cells on for every `scale` cells that it gives."""
    turns = len(field.period) // gcd(len(field.period), stride)
    if turns * scale > LONGEST_PERIOD:
        raise _IrregularError
    period = tuple(_hull(map(field.at, reads(cell))) for cell in range(turns * scale))
    return AxisField(period, turns * stride // len(field.period) * field.advance)


def _merged(fields: Sequence[AxisField]) -> AxisField:
    length = lcm(*(len(field.period) for field in fields))
    advances = {field.advance * length // len(field.period) for field in fields}
    if len(advances) > 1 or length > LONGEST_PERIOD:  # the branches drift apart
        raise _IrregularError
    period = tuple(_hull(field.at(cell) for field in fields) for cell in range(length))
    return AxisField(period, advances.pop())


def _hull(intervals: Iterable[Interval]) -> Interval:
    present = list(filter(None, intervals))
    return (min(a for a, _ in present), max(b for _, b in present)) if present else None
