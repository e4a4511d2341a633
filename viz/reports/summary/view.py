"""What the table says, whatever its format."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from dlfc.compiler.analysis.receptive_field import Reach, receptive_fields
from dlfc.compiler.base.notation import byte_size, compact, printable, times
from dlfc.compiler.ir import Node, Shape
from dlfc.compiler.ir.program import Category, Layer, Program, Scope

FITTING_ROWS = 64  # a screen or two
FLOAT_BYTES = 4


@dataclass(frozen=True)
class Row:
    """A layer, a folded scope, or the heading of an open one."""

    name: str = ""
    local_name: str = ""
    kind: str = ""
    call: str = ""
    line: int = 0
    level: int = 0
    heading: bool = False
    folded: bool = False
    shape: Shape = ()
    params: int = 0
    buffers: int = 0
    macs: int = 0
    field: Shape | Reach | None = None
    shared: bool = False


@dataclass(frozen=True)
class View:
    program: Program
    depth: int | None
    explain: bool

    @cached_property
    def applied(self) -> list[Layer]:
        return [
            each for each in self.program.layers.values() if each.category is not Category.INPUT
        ]

    @cached_property
    def fields(self) -> dict[Node, Shape | Reach | None]:
        return receptive_fields(self.program.graph)

    @cached_property
    def fitting_depth(self) -> int:
        """The depth that was asked for, or else the greatest at which the table stays short."""
        if self.depth is not None:
            return self.depth
        level, depth, rows = list(self.program.root.children), 0, 0
        while True:
            rows += len(level)
            level = [child for each in level if isinstance(each, Scope) for child in each.children]
            if not level or rows + len(level) > FITTING_ROWS:
                return depth
            depth += 1

    def rows(self, depth: int | None) -> Iterator[Row]:
        """With `depth` levels of scopes open, or all of them."""
        pending = [(child, "", 0) for child in reversed(self.program.root.children)]
        while pending:
            item, parent, level = pending.pop()
            local = item.name.removeprefix(f"{parent}.") if parent else item.name
            if parent and local.isdecimal():  # a loop's pass
                local = f"{parent.rpartition('.')[2]}.{local}"
            is_open = isinstance(item, Scope) and (depth is None or level < depth)
            yield self._row(item, local, level, is_open)
            if isinstance(item, Scope) and is_open:
                pending += [(child, item.name, level + 1) for child in reversed(item.children)]

    def _row(self, item: Layer | Scope, local: str, level: int, is_open: bool) -> Row:
        original = item.shares if isinstance(item, Layer) else item.reuses
        call = f"reuse({original})" if original else item.call
        kind = (item.block_name if isinstance(item, Scope) else "") or item.kind
        row = Row(item.name, local, kind, call, item.span.line, level)
        if isinstance(item, Layer):
            return self._with_counts(row, [item], item)
        if is_open or item.result is None:
            return replace(row, heading=True)
        return self._with_counts(replace(row, folded=True), list(item.layers()), item.result)

    def _with_counts(self, row: Row, layers: list[Layer], last: Layer) -> Row:
        return replace(
            row,
            shape=last.shape,
            params=sum(layer.params for layer in layers),
            buffers=sum(layer.buffers for layer in layers),
            macs=sum(layer.macs for layer in layers),
            field=self.fields[last.result],
            shared=any(layer.shares for layer in layers),
        )

    @cached_property
    def headings(self) -> list[str]:
        """The columns after the name. One that would be empty is left out."""
        has_field = any(
            isinstance(field, tuple) and max(field) > 1 for field in self.fields.values()
        )
        optional = {"Buffers": self.program.buffers, "Field": has_field}
        every = ("Shape", "Params", "Share", "Buffers", "MACs", "Field")
        return [heading for heading in every if optional.get(heading, True)]

    def cells(self, row: Row, *, exact_macs: bool = True) -> list[str]:
        if row.heading:
            return [""] * len(self.headings)
        texts = {
            "Shape": times(row.shape),
            "Params": "shared" if row.shared and not row.params else _count(row.params),
            "Share": _share(row.params, self.program.params),
            "Buffers": _count(row.buffers),
            "MACs": _count(row.macs) if exact_macs or not row.macs else compact(row.macs),
            "Field": field_text(row.field),
        }
        return [texts[heading] for heading in self.headings]

    def total_cells(self, *, exact_macs: bool = True) -> list[str]:
        program = self.program
        total = Row(params=program.params, buffers=program.buffers, macs=program.macs)
        return self.cells(total, exact_macs=exact_macs)

    def document_rows(self) -> list[list[str]]:
        """The headings, then rows with full names and no indentation, then the totals."""
        rows = (row for row in self.rows(self.fitting_depth) if not row.heading)
        return [
            ["Layer", "Kind", *self.headings],
            *([printable(row.name), printable(row.kind), *self.cells(row)] for row in rows),
            ["Total" + " (incomplete)" * bool(self.program.gaps), "", *self.total_cells()],
        ]

    @property
    def weight_bytes(self) -> int:
        return FLOAT_BYTES * (self.program.params + self.program.buffers)

    @property
    def activation_bytes(self) -> int:
        """Every layer's result for one sample, and its input: the need if nothing is freed."""
        return sum(layer.result.type.bytes for layer in self.program.layers.values())

    @property
    def totals(self) -> list[tuple[str, str]]:
        program = self.program
        return [
            *[("Incomplete", "the counts leave out the unsupported nodes")] * bool(program.gaps),
            ("Parameters", f"{program.params:,}"),
            *[("Buffers", f"{program.buffers:,}")] * bool(program.buffers),
            ("MACs", f"{program.macs:,} for each sample"),
            *self.memory_totals,
        ]

    @property
    def memory_totals(self) -> list[tuple[str, str]]:
        largest = max(self.program.layers.values(), key=lambda layer: layer.result.type.size)
        return [
            ("Weights", f"{byte_size(self.weight_bytes)} as float32"),
            (
                "Activations",
                f"{byte_size(self.activation_bytes)} for each sample; "
                f"the largest is {byte_size(largest.result.type.bytes)}",
            ),
        ]


def field_text(field: Shape | Reach | None) -> str:
    if isinstance(field, tuple):
        return str(field[0]) if len(set(field)) == 1 else times(field)
    return "all" if field is Reach.ALL else ""


def _count(count: int) -> str:
    return f"{count:,}" if count else ""


def _share(part: int, whole: int) -> str:
    if not part:
        return ""
    if part == whole:
        return "100%"
    return f"{part / whole:.1%}" if part / whole >= 0.0005 else "<0.1%"
