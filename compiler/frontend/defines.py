"""`-D name=value`: replacing the expression of a top-level `let`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import listed
from dlfc.compiler.base.source import Source
from dlfc.compiler.base.spelling import did_you_mean
from dlfc.compiler.frontend import syntax
from dlfc.compiler.frontend.parser import parse_expression


def with_defines(file: syntax.File, defines: Mapping[str, object]) -> syntax.File:
    names = [let.name.text for let in file.lets]
    for name in defines:
        if name not in names:
            raise Error(
                f"-D {name}: this file has no top-level `let {name}`",
                notes=[f"it has {listed(names)}" if names else "it has no top-level `let` at all"],
                help=did_you_mean(str(name), names),
            )
    values = {
        name: parse_expression(Source.from_text(f"-D {name}", _source_text(value)))
        for name, value in defines.items()
    }
    lets = (replace(let, value=values.get(let.name.text, let.value)) for let in file.lets)
    return replace(file, lets=tuple(lets))


def _source_text(value: object) -> str:
    """A string is an expression already. Python's numbers and booleans print as ours do."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return f"[{', '.join(map(_source_text, value))}]"
    return str(value)
