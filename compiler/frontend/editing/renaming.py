"""Renaming a symbol. The edits are tried first, and refused unless the program means the same."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from dlfc.compiler.base.diagnostics import Edit, Error
from dlfc.compiler.base.notation import listed
from dlfc.compiler.frontend.editing.analysis import Analysis
from dlfc.compiler.frontend.editing.symbols import Symbol
from dlfc.compiler.ir.program import Layer


@dataclass(frozen=True)
class Renaming:
    edits: list[Edit]
    note: str | None  # what else knows the old name, and is not edited


def rename(symbol: Symbol, name: str, programs: Sequence[Analysis]) -> Renaming:
    """`programs` are all that include the symbol's file. A refusal is an `Error`."""
    refusal = f"cannot rename `{symbol.name}` to `{name}`"
    if not re.fullmatch(r"\w+(\.\w+)*", name):
        raise Error(f"{refusal}: a name is made of letters, digits and underscores")
    edits: dict[tuple[str, int], Edit] = {}
    for program in programs:
        if program.syntax_errors:  # a use of the name could hide in the text that was not read
            place = program.syntax_errors[0].span or program.file.source.name
            raise Error(f"{refusal}: mend the error at {place} first")
        for span, other in program.symbols.occurrences:
            if _home(other) == _home(symbol):
                edits[span.source.name, span.start] = Edit(span, name)
    moved: dict[str, str] = {}
    for before in programs:
        after = before.after(edits.values())
        if reason := _objection(before, after, name):
            raise Error(f"{refusal}: {reason}")
        pairs = zip(before.layers, after.layers, strict=True)
        moved |= {old.name: new.name for old, new in pairs if old.weights and old.name != new.name}
    is_option = any(let.name.span in symbol.definitions for let in programs[0].file.every_let)
    note = _note(moved, symbol.name if is_option else None)
    if not note and symbol.kind in ("label", "block") and not any(x.program for x in programs):
        note = "Weights are stored by name, so saved ones may no longer fit."
    return Renaming(list(edits.values()), note)


def _home(symbol: Symbol) -> tuple[str, int]:
    """What identifies a symbol in each of the programs that use its file."""
    return symbol.definitions[0].source.name, symbol.definitions[0].start


def _objection(before: Analysis, after: Analysis, name: str) -> str | None:
    if after.syntax_errors:
        return "that name cannot stand there"
    if len(after.errors) > len(before.errors):
        known = {each.message for each in before.errors}
        added = [each for each in after.errors if each.message not in known] or after.errors
        return f"it would give the error: {added[0].message}"
    if _links(before) != _links(after):
        return f"`{name}` has another meaning in {before.file.source.name}"
    if _wiring(before.layers) != _wiring(after.layers):
        return f"it would change the network in {before.file.source.name}"
    # `conv1` as a label would take over the stored weights of the first unlabelled `conv`.
    taken = {layer.name for layer in before.layers}
    for old, new in zip(before.layers, after.layers, strict=True):
        if old.name != new.name and new.name in taken and f".{name}." in f".{new.name}.":
            return f"another step is named `{new.name}` already"
    return None


def _links(analysis: Analysis) -> list[int]:
    """Which names mean the same, whatever they are called."""
    numbers: dict[Symbol, int] = {}
    return [numbers.setdefault(each, len(numbers)) for _, each in analysis.symbols.occurrences]


def _wiring(layers: Sequence[Layer]) -> list[object]:
    """The network without its names."""
    numbers = {layer: number for number, layer in enumerate(layers)}

    def unnamed(value: object) -> object:
        return numbers.get(value) if isinstance(value, Layer) else value

    return [(x.kind, *map(unnamed, (*x.sources, *x.arguments.values()))) for x in layers]


def _note(moved: dict[str, str], option: str | None) -> str | None:
    if moved:
        changes = listed((f"{old} → {new}" for old, new in moved.items()), most=3)
        return f"Weights are stored by name, so saved ones no longer fit: {changes}."
    return f"`-D {option}` must change too, and saved weights may record it." if option else None
