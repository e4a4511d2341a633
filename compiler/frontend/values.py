"""What an expression can be, besides a number, a boolean or a `Word`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from dlfc.compiler.base import limits
from dlfc.compiler.base.notation import shorten
from dlfc.compiler.base.source import Span
from dlfc.compiler.frontend import syntax
from dlfc.compiler.frontend.flow import Flow
from dlfc.compiler.frontend.frames import Frame
from dlfc.compiler.frontend.signatures import Callee
from dlfc.compiler.ir.program import Layer, Scope
from dlfc.compiler.layers import Definition
from dlfc.compiler.layers.arguments import StepValue, Word, value_text


class ListValue(tuple[object, ...]):
    """A list that knows its whole size. `let b = [a, a]` doubles that with every line."""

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


FAILED = object()  # a variable whose value is not known, as after a mistake in its `let`


@dataclass(frozen=True, slots=True)
class Given:
    """The value of an argument or a variable, with where it came from."""

    value: object
    span: Span = field(compare=False)
    cause: Span = field(compare=False)  # followed back through `let`s and block arguments


@dataclass(frozen=True)
class Bound(StepValue):
    """A layer or block, with the arguments that it has been given so far."""

    callee: Callee
    arguments: Mapping[str, Given] = field(default_factory=dict)
    text: str = field(default="", compare=False)

    @property
    def spans(self) -> dict[str, Span]:
        return {name: given.span for name, given in self.arguments.items()}

    def __str__(self) -> str:
        return self.text or self.callee.name


def call_text(name: str, arguments: Iterable[tuple[str | None, str]]) -> str:
    inside = ", ".join(f"{key}=" * bool(key) + text for key, text in arguments)
    return shorten(f"{name}({inside})", 200) if inside else name


@dataclass(frozen=True, eq=False)
class Merge(StepValue):
    """`add(…)` with its operands, which run only when it is applied."""

    definition: Definition
    operands: tuple[syntax.Chain, ...]
    frame: "Environment"

    def __str__(self) -> str:
        return f"{self.definition.name}(…)"


@dataclass(eq=False)
class Applied(StepValue):
    """What one step did. This is the value of its label."""

    result: Flow
    entry: Flow
    item: Layer | Scope | None = None  # none for a step that only refers to a label
    inner: Mapping[str, "Applied"] = field(default_factory=dict)  # the labels within
    label: str = "input"
    line: syntax.Chain | None = None  # set if the label could be taken to name this whole line

    def __str__(self) -> str:
        return self.label


@dataclass(frozen=True)
class Reuse(StepValue):
    original: Applied

    def __str__(self) -> str:
        return f"reuse({self.original})"


@dataclass(frozen=True)
class Function:
    name: str
    least: int  # arguments
    most: int
    run: Callable[..., object]

    def __str__(self) -> str:
        return self.name


@dataclass(eq=False)
class Environment(Frame[Given, Applied]):
    entry: Flow | None = None  # what `input` means here


def described(value: object) -> str:
    """Completes "but it is …"."""
    if isinstance(value, Applied):
        return f"the label `{value}`"
    if isinstance(value, StepValue):
        return f"the step `{value}`"
    if isinstance(value, Function):
        return f"the function `{value}`"
    return f"`{value}`" if isinstance(value, Word) else value_text(value)
