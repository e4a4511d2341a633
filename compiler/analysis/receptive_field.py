"""How many cells of the input one cell of each value depends on, along each axis.

For a plain chain, r′ = r + (extent − 1)·jump and jump′ = jump·stride. That formula loses track of
*where* the field lies, which matters when branches meet, and it cannot follow upsampling, after
which neighbouring cells have different fields. So each cell's interval is followed instead. The
intervals repeat with a short period, and one period is enough.

As is usual, the image's edges are ignored: a field may be larger than the image.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import gcd, lcm

from dlfc.compiler.ir import Graph, Node, Shape
from dlfc.compiler.ir.facts import Reach, Stencil
from dlfc.compiler.ops import Input

Interval = tuple[int, int] | None  # the first and last input cell; None if it depends on none
LONGEST_PERIOD = 256


@dataclass(frozen=True)
class AxisField:
    period: tuple[Interval, ...] = ((0, 0),)
    advance: int = 1  # input cells from one period to the next

    def at(self, cell: int) -> Interval:
        periods, phase = divmod(cell, len(self.period))
        interval, shift = self.period[phase], periods * self.advance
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
    if isinstance(node.op, Input):
        return (AxisField(),) * (node.type.rank - 1) if node.type.rank in (2, 3) else None
    sources = [source for source in sources if source]
    if not sources:
        return None
    reads = node.op.reads(next(x.type for x in node.inputs if x.batched))
    if reads is None:
        return None
    if Reach.ALL in (reads, *sources):
        return Reach.ALL
    placed = [source for source in sources if isinstance(source, tuple)]
    if isinstance(reads, Reach) or len(placed) < len(sources):
        return Reach.SCATTERED
    merged = tuple(map(_merged, zip(*placed, strict=True)))
    return tuple(map(_through, reads, merged)) if reads else merged


def _through(stencil: Stencil, field: AxisField) -> AxisField:
    """The field of an op's result along one axis, from that of its input."""
    length = len(field.period)
    repeats = length // gcd(length, stencil.stride)
    if repeats * stencil.scale > LONGEST_PERIOD:
        raise _IrregularError

    def interval(output: int) -> Interval:
        cells = stencil.cells(output)  # only the first and the last period can hold the ends
        return _hull(map(field.at, [*cells[:length], *cells[-length:]]))

    period = tuple(map(interval, range(repeats * stencil.scale)))
    return AxisField(period, repeats * stencil.stride // length * field.advance)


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
