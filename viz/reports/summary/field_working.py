"""The arithmetic behind each layer's receptive field.

Along each axis, field′ = field + (window − 1) × jump and jump′ = jump × stride. The *jump* is the
distance in the input between neighbouring cells, and a dilated window counts its gaps. Where that
formula does not hold, the line says in words what the analysis did.
"""

from collections.abc import Iterator, Mapping

from dlfc.compiler.analysis.receptive_field import AxisField, Field, FieldSize, OpenField
from dlfc.compiler.base.notation import times
from dlfc.compiler.ir import Node
from dlfc.compiler.ir.facts import Reach
from dlfc.compiler.ir.program import Calculation, Layer


def field_text(field: FieldSize) -> str:
    if isinstance(field, OpenField):
        return f"{field.side.value}+{field.beyond}" if field.beyond else field.side.value
    if isinstance(field, tuple):
        return str(field[0]) if len(set(field)) == 1 else times(field)
    return "all" if field is Reach.ALL else ""


def field_calculations(
    layer: Layer, placed: Mapping[Node, Field], sizes: Mapping[Node, FieldSize]
) -> list[Calculation]:
    """There are none for a layer that leaves the field and the jump as they were."""
    size, after = sizes[layer.result], placed[layer.result]
    before = [sizes[source.result] for source in layer.sources]
    if not before or not (text := field_text(size)):
        return []
    first = placed[layer.sources[0].result]
    if len(before) == 1 and (old := _even(first)) and (new := _even(after)):
        lines = list(_by_formula(old, new))
        if lines:
            return lines
    if all(each == size for each in before):
        return []
    if size is Reach.ALL:
        return [Calculation("field", "each value depends on the whole input", text)]
    if isinstance(size, OpenField):
        side = "earlier" if size.side is Reach.PAST else "later"
        return [Calculation("field", f"each step depends on all {side} steps", text)]
    if len(before) > 1:
        joined = ", ".join(filter(None, map(field_text, before)))
        rule = "the span of the branches' fields, each in its place"
        return [Calculation("field", rule, f"span({joined}) = {text}")]
    return [Calculation("field", "the widest span of the input that one cell reads", text)]


def _even(field: Field) -> tuple[AxisField, ...]:
    """Its axes, if all its cells have fields of one finite size. After upsampling, they do not."""
    if not isinstance(field, tuple):
        return ()
    is_even = all(len(x.period) == 1 and not (x.open_before or x.open_after) for x in field)
    return field if is_even else ()


def _by_formula(old: tuple[AxisField, ...], new: tuple[AxisField, ...]) -> Iterator[Calculation]:
    if len(old) != len(new):
        return
    fields, jumps = [], []
    for a, b in zip(old, new, strict=True):
        steps, rest = divmod(b.size - a.size, a.advance)
        stride, drift = divmod(b.advance, a.advance)
        if rest or drift or steps < 0:
            return
        fields.append(f"{a.size} + ({steps + 1} − 1) × {a.advance} = {b.size}")
        jumps.append(f"{a.advance} × {stride} = {b.advance}")
    if [x.size for x in old] != [x.size for x in new]:
        yield Calculation("field", "field before + (window − 1) × jump before", _by_axis(fields))
    if [x.advance for x in old] != [x.advance for x in new]:
        yield Calculation("jump", "jump before × stride", _by_axis(jumps))


def _by_axis(texts: list[str]) -> str:
    return texts[0] if len(set(texts)) == 1 else f"{texts[0]} down, {texts[1]} across"
