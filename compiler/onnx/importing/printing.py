"""Phrases as source text."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from dlfc.compiler.layers import DEFINITIONS
from dlfc.compiler.notation import times
from dlfc.compiler.onnx.importing.labels import labels_for, public_names
from dlfc.compiler.onnx.importing.phrases import GO_TO, REUSE, Phrase, chain
from dlfc.compiler.onnx.importing.rolling import FOR, REPEAT
from dlfc.compiler.onnx.importing.steps import Flow, Step, decimal
from dlfc.compiler.onnx.importing.templates import WIDTH, Template
from dlfc.compiler.spelling import fold_name

INDENT = "    "
COLUMNS = 92  # before a merge's operands or a loop's body take lines of their own


def source_text(
    name: str, origin: str, blocks: Mapping[str, Template], lines: list[Phrase], flow: Flow
) -> str:
    paragraphs = [f"# Imported from {origin}."]
    for block, template in blocks.items():
        scope = _Scope(template.body.lines, template.body.entry, {*blocks, *template.variables}, {})
        header = f"block {block}" + f"({', '.join(template.variables)})" * bool(template.variables)
        paragraphs.append(_braced(header, scope.statements()))

    inputs = public_names(flow.inputs, "input", blocks)
    outputs = public_names(flow.outputs, "output", {*blocks, *inputs.values()})
    declared = [chain([Phrase(s.kind, s, s.arguments)]) for s in flow.inputs.values()]
    entry = None if inputs else declared[0].result
    scope = _Scope([*declared, *lines], entry, blocks, inputs | outputs)
    ending = [f"output {', '.join(outputs.values())}"] * bool(outputs)
    paragraphs.append(_braced(f"network {name}", [*scope.statements(), *ending]))
    return "\n\n".join(paragraphs) + "\n"


def _braced(header: str, statements: Sequence[str], brackets: str = "{}") -> str:
    body = "".join(f"{INDENT}{row}\n" for each in statements for row in each.split("\n"))
    return f"{header}{' ' * (brackets == '{}')}{brackets[0]}\n{body}{brackets[1]}"


class _Scope:
    def __init__(
        self,
        lines: Sequence[Phrase],
        entry: Step | None,
        reserved: Collection[str],
        public: Mapping[Step, str],
    ) -> None:
        self.lines, self.reserved = lines, reserved
        self.labels = labels_for(lines, entry, reserved, public)
        self.results = {entry: "input"} | {p.result: name for p, name in self.labels.items()}

    def statements(self) -> list[str]:
        return list(map(self.wrapped, self.lines))

    def chain(self, line: Phrase) -> str:
        return " -> ".join(map(self.step, line.parts)) or "identity"

    def wrapped(self, line: Phrase) -> str:
        rows: list[str] = []
        for text in map(self.step, line.parts):
            if rows and len(rows[-1].rpartition("\n")[2] + text) <= COLUMNS - len(INDENT):
                rows[-1] += f" -> {text}"
            else:
                rows.append(f"{INDENT}-> {text}" if rows else text)
        return "\n".join(rows) or "identity"

    def step(self, phrase: Phrase) -> str:
        label = f"{self.labels[phrase]}: " if phrase in self.labels else ""
        if phrase.kind in (GO_TO, REUSE):
            target = self.results[phrase.target]
            return target if phrase.kind == GO_TO else f"{label}reuse({target})"
        if phrase.kind in (REPEAT, FOR):
            return self.loop(label, phrase)
        if phrase.kind in self.reserved and phrase.kind[0].isupper():
            return label + _block_call(phrase)
        if not phrase.parts:
            return (
                label
                + "input " * (not phrase.result.sources)
                + layer_call(phrase.kind, phrase.arguments)
            )
        operands = list(map(self.chain, phrase.parts))
        text = f"{label}{phrase.kind}({', '.join(operands)})"
        return (
            text
            if len(text) <= COLUMNS
            else _braced(
                label + phrase.kind, [f"{self.wrapped(operand)}," for operand in phrase.parts], "()"
            )
        )

    def loop(self, label: str, phrase: Phrase) -> str:
        variables = dict(phrase.arguments.get("values", ()))
        if variables:
            rows = [row if row[1:] else row[0] for row in zip(*variables.values(), strict=True)]
            header = f"{label}for {', '.join(variables)} in {_text(tuple(rows))}"
        else:
            header = f"{label}repeat {phrase.arguments['count']}"
        body = _Scope(phrase.parts, phrase.target, {*self.reserved, *variables}, {}).statements()
        text = f"{header} {{ {body[0]} }}"
        fits = len(body) == 1 and len(text) <= COLUMNS and "\n" not in text
        return text if fits else _braced(header, body)


def _block_call(phrase: Phrase) -> str:
    """The leading widths go without their names."""
    texts: list[str] = []
    for name, value in phrase.arguments.items():
        bare = name.startswith(WIDTH) and not any("=" in text for text in texts)
        texts.append(f"{name}=" * (not bare) + _text(value))
    return phrase.kind + f"({', '.join(texts)})" * bool(texts)


def layer_call(kind: str, arguments: Mapping[str, Any]) -> str:
    texts = list(_arguments(kind, arguments))
    return kind + f"({', '.join(texts)})" * bool(texts)


def _arguments(kind: str, arguments: Mapping[str, Any]) -> Iterator[str]:
    for parameter in DEFINITIONS[fold_name(kind)].parameters:
        name, value = parameter.name, arguments[parameter.name]
        if parameter.variadic:
            yield from map(_text, value)
        elif name in ("kernel", "size") and isinstance(value, tuple):
            yield times(value).replace("×", "x")
        elif parameter.required or value != parameter.default:
            yield f"{name}=" * (parameter.named_only or name == "stride") + _text(value)


def _text(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_text, value))}]"
    if isinstance(value, float):
        return _number(decimal(value))
    return str(value).lower()


def _number(value: float) -> str:
    """`1/255` and not `0.003921569`, where both are the same float32."""
    if value.is_integer() and abs(value) < 1e9:
        return str(int(value))
    divisor = round(2 / value) / 2
    is_reciprocal = 1 < abs(divisor) < 1e6 and decimal(1 / divisor) == value
    return f"1/{divisor:.7g}" if is_reciprocal and len(repr(value)) > 8 else repr(value)
