"""The values that lowering works with, besides numbers, booleans and words such as `same`."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from dlfc.compiler.base import limits
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import listed, shorten
from dlfc.compiler.base.source import Span
from dlfc.compiler.frontend import syntax
from dlfc.compiler.frontend.report import AlreadyReportedError
from dlfc.compiler.frontend.resolve.frames import Frame
from dlfc.compiler.frontend.resolve.signatures import Callee
from dlfc.compiler.ir.program import Layer, Scope
from dlfc.compiler.layers import Definition
from dlfc.compiler.layers.arguments import LABEL, LabelValue, StepValue, Word, value_text

FAILED = object()  # the value of a variable whose `let` had an error
SHOWN_AS_WRITTEN = re.compile(r"\d{1,9}([x×]\d{1,9}){1,3}|[\d.]{1,9} ?/ ?[\d.]{1,9}")


@dataclass(frozen=True)
class NoInput:
    """No input has been declared yet."""


@dataclass(frozen=True)
class SeveralInputs:
    """Several inputs were just declared, and nothing has said which one comes next."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class Unknown:
    """An earlier error left the shape unknown. Layers that take it check only their arguments."""

    is_vector: bool = False  # if so, the shapes are known again after the next `dense`


# What the next step takes: the result of a layer, or the reason why there is none.
CurrentValue = Layer | NoInput | SeveralInputs | Unknown


def known(current: CurrentValue, span: Span) -> Layer:
    """The layer whose result is the current value. It is an error if there is none."""
    match current:
        case Layer():
            return current
        case NoInput():
            raise Error(
                "there is no value here yet: a network's first step is its input",
                span,
                help="start with `input image(height, width, channels)` or `input vector(size)`",
            )
        case SeveralInputs(names):
            raise Error(
                f"this step does not say which input it takes: {listed(names, 'or')}",
                span,
                help=f"start the chain with one of them, as in `{names[0]} -> …`",
            )
    raise AlreadyReportedError


class ListValue(tuple[object, ...]):
    """A list that counts its nested elements, since each `let b = [a, a]` doubles them."""

    size: int
    depth: int

    @classmethod
    def of(cls, items: Iterable[object], span: Span) -> "ListValue":
        made = cls(items)
        inner = [item for item in made if isinstance(item, ListValue)]
        made.size = len(made) + sum(max(item.size - 1, 0) for item in inner)
        made.depth = 1 + max((item.depth for item in inner), default=0)
        limits.LIST_ELEMENTS.check(made.size, span)
        limits.NESTING.check(made.depth, span)
        return made


@dataclass(slots=True)
class Located:
    """The value of an argument or a variable, with its place in the source."""

    value: object
    span: Span = field(compare=False)
    cause: Span = field(compare=False)  # where it was first written, before any `let` or call

    def __str__(self) -> str:
        """`5×5` and `1/255` stay as they were written, since that says more than 0.00392157."""
        if SHOWN_AS_WRITTEN.fullmatch(self.span.source.text, self.span.start, self.span.end):
            return self.span.text.replace("x", "×")
        return value_text(self.value)


@dataclass
class Partial(StepValue):
    """A partial application: a layer or a block that may have its arguments, but has no input."""

    callee: Callee
    arguments: Mapping[str, Located] = field(default_factory=dict)  # after their checks
    call: syntax.Call | None = field(default=None, compare=False)
    written: Mapping[str, Sequence[Located]] = field(default_factory=dict, compare=False)

    @property
    def spans(self) -> dict[str, Span]:
        return {name: argument.span for name, argument in self.arguments.items()}

    def with_defaults(self) -> dict[str, object]:
        """The value of every parameter of a built-in layer."""
        values = {parameter.name: parameter.default for parameter in self.callee.parameters}
        values |= {name: argument.value for name, argument in self.arguments.items()}
        for parameter in self.callee.parameters:
            if parameter.kind is LABEL and isinstance(label := values[parameter.name], StepResult):
                values[parameter.name] = known(label.result, self.arguments[parameter.name].span)
        return values

    def __str__(self) -> str:
        """`conv(8, 3, stride=2)`: the call, with values in place of its expressions."""
        texts = [str(each) for several in self.written.values() for each in several]
        names = self._written_names()
        # The operands of a merge come first, and are not among its values.
        for position, name in enumerate(names[len(names) - len(texts) :]):
            if name:
                texts[position] = f"{name}={texts[position]}"
        name = self.callee.name
        return shorten(f"{name}({', '.join(texts)})", 200) if texts else name

    def _written_names(self) -> list[str | None]:
        """The name before each argument, if it has one. A step of a stack has no call."""
        if self.call:
            return [each.name.text if each.name else None for each in self.call.arguments]
        named = {parameter.name for parameter in self.callee.parameters if parameter.named_only}
        return [name if name in named else None for name in self.written]


@dataclass(frozen=True, eq=False)
class Merge(StepValue):
    """`add(…)` with its operands, which are lowered only when it is applied."""

    definition: Definition
    options: Partial
    operands: tuple[syntax.Chain, ...]
    frame: "Environment"

    def __str__(self) -> str:
        return f"{self.definition.name}(…)"


@dataclass(eq=False)
class StepResult(LabelValue):
    """What one step did. This is the value of the step's label."""

    result: CurrentValue
    entry: CurrentValue  # the current value before the step
    item: Layer | Scope | None = None  # None for a step that only refers to a label
    inner: Mapping[str, "StepResult"] = field(default_factory=dict)  # the labels inside it
    label: str = "input"
    line: syntax.Chain | None = None  # set if the label could be taken to name this whole line

    def __str__(self) -> str:
        return self.label


@dataclass(frozen=True)
class Reuse(StepValue):
    original: StepResult

    def __str__(self) -> str:
        return f"reuse({self.original})"


@dataclass(frozen=True)
class Function:
    name: str
    least: int  # how many arguments it takes
    most: int
    run: Callable[..., object]

    def __str__(self) -> str:
        return self.name


@dataclass(eq=False)
class Environment(Frame[Located, StepResult]):
    entry: CurrentValue | None = None  # what `input` means here


def described(value: object) -> str:
    """The words that complete "but it is …" in an error."""
    if isinstance(value, StepResult):
        return f"the label `{value}`"
    if isinstance(value, StepValue):
        return f"the step `{value}`"
    if isinstance(value, Function):
        return f"the function `{value}`"
    return f"`{value}`" if isinstance(value, Word) else value_text(value)
