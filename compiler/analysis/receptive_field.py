"""How many cells of the input one cell of each value depends on, along each axis.

For a plain chain, r′ = r + (extent − 1)·jump and jump′ = jump·stride. That formula loses track of
*where* the field lies, which matters when branches meet, and it cannot follow upsampling, after
which neighbouring cells have different fields. So each cell's interval is followed instead. The
intervals repeat with a short period, and one period is enough.

As is usual, the image's edges are ignored: a field may be larger than the image.

On a sequence, the cells are its steps. After a recurrent cell or causal attention, an interval is
*open*: it has no first step, or no last one. With several inputs, a field counts the steps of the
input that the queries come from, so attention over another input does not widen it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import gcd, lcm

from dlfc.compiler.ir import DType, Graph, Node, Shape
from dlfc.compiler.ir.facts import Reach, Reads, Stencil
from dlfc.compiler.ops import Input, MaskedSoftmax, MatMul, Slice, Sum

Interval = tuple[int, int] | None  # the first and last input cell; None if it depends on none
LONGEST_PERIOD = 256


@dataclass(frozen=True)
class AxisField:
    period: tuple[Interval, ...] = ((0, 0),)
    advance: int = 1  # input cells from one period to the next
    open_before: bool = False  # whether each cell also depends on all before its interval
    open_after: bool = False

    def at(self, cell: int) -> Interval:
        periods, phase = divmod(cell, len(self.period))
        interval, shift = self.period[phase], periods * self.advance
        return interval and (interval[0] + shift, interval[1] + shift)

    @property
    def size(self) -> int:
        return max((last - first + 1 for first, last in filter(None, self.period)), default=0)


@dataclass(frozen=True)
class OpenField:
    """All the steps on one side of a step, and so many on its other side."""

    side: Reach  # PAST or FUTURE
    beyond: int = 0


Field = tuple[AxisField, ...] | Reach | None  # None where the idea does not apply
FieldSize = Shape | OpenField | Reach | None


class _IrregularError(Exception):
    """The fields do not repeat soon enough to be followed."""


def receptive_fields(graph: Graph) -> dict[Node, FieldSize]:
    """The size of each value's largest field."""
    return {node: _size(field) for node, field in placed_fields(graph).items()}


def _size(field: Field) -> FieldSize:
    if not isinstance(field, tuple):
        return field
    steps = field[0]
    if not (steps.open_before or steps.open_after):
        return tuple(axis.size for axis in field)
    # Step t of the result stands at step t × jump of the input.
    jump = steps.advance / len(steps.period)
    offsets = [
        end - int(t * jump) for t, interval in enumerate(steps.period) for end in interval or ()
    ]
    if steps.open_before:
        return OpenField(Reach.PAST, max([0, *offsets]))
    return OpenField(Reach.FUTURE, -min([0, *offsets]))


def placed_fields(graph: Graph) -> dict[Node, Field]:
    fields: dict[Node, Field] = {}
    crossing = _cross_attention(graph)
    for node in graph.nodes:
        if node in crossing:
            fields[node] = fields[node.inputs[0]]
        elif node.batched:
            try:
                fields[node] = _field(node, [fields[x] for x in node.inputs if x.batched])
            except _IrregularError:
                fields[node] = Reach.SCATTERED
    return fields


def _cross_attention(graph: Graph) -> set[Node]:
    """The products and softmaxes of attention whose keys do not depend on the queries' input."""
    inputs: dict[Node, list[Node]] = {}  # those that a node depends on, its first operand's first
    crossing: set[Node] = set()
    for node in graph.nodes:
        read = dict.fromkeys(each for x in node.inputs for each in inputs[x])
        inputs[node] = [node] if isinstance(node.op, Input) else list(read)
        if isinstance(node.op, MatMul) and inputs[node][0] not in inputs[node.inputs[1]]:
            crossing.add(node)
        if isinstance(node.op, MaskedSoftmax) and node.inputs[0] in crossing:
            crossing.add(node)
    return crossing


def _field(node: Node, sources: list[Field]) -> Field:
    if isinstance(node.op, Input):
        if node.type.dtype is DType.INT64:  # tokens
            return (AxisField(),)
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
    if len(placed) < len(sources):
        return Reach.SCATTERED
    if reads is Reach.SCATTERED:
        return Reach.ALL if _takes_the_far_end(node, placed[0][0]) else Reach.SCATTERED
    return _widened(tuple(map(_merged, zip(*placed, strict=True))), reads)


def _widened(merged: tuple[AxisField, ...], reads: Reads) -> Field:
    """The field of an op's result, from that of its inputs together."""
    if reads is Reach.PAST:
        merged = (replace(merged[0], open_before=True),)
    elif reads is Reach.FUTURE:
        merged = (replace(merged[0], open_after=True),)
    elif isinstance(reads, tuple) and reads:
        merged = tuple(map(_through, reads, merged))
    return Reach.ALL if merged[0].open_before and merged[0].open_after else merged


def _takes_the_far_end(node: Node, steps: AxisField) -> bool:
    """Whether it takes the one step that has seen them all, such as a cell's last state."""
    if isinstance(node.op, Slice) and node.op.size == 1:
        is_first, is_last = node.op.start == 0, node.op.start == node.inputs[0].shape[0] - 1
        return (is_last and steps.open_before) or (is_first and steps.open_after)
    return isinstance(node.op, Sum) and steps.open_before  # over a mask of the last real step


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
    advance = repeats * stencil.stride // length * field.advance
    return replace(field, period=period, advance=advance)


def _merged(fields: Sequence[AxisField]) -> AxisField:
    length = lcm(*(len(field.period) for field in fields))
    advances = {field.advance * length // len(field.period) for field in fields}
    if len(advances) > 1 or length > LONGEST_PERIOD:  # the branches drift apart
        raise _IrregularError
    period = tuple(_hull(field.at(cell) for field in fields) for cell in range(length))
    before, after = any(f.open_before for f in fields), any(f.open_after for f in fields)
    return AxisField(period, advances.pop(), before, after)


def _hull(intervals: Iterable[Interval]) -> Interval:
    present = list(filter(None, intervals))
    return (min(a for a, _ in present), max(b for _, b in present)) if present else None
