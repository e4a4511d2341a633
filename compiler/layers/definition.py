"""`@layer`: from a Python function to a word of the language.

The function's signature is the layer's signature. Keyword-only parameters are the ones that a
program must name, the annotations are the checks, and the docstring is the reference entry.
"""

import inspect
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeVar

from dlfc.compiler.base.spelling import fold_name
from dlfc.compiler.ir.program import Category, Layer, LayerFacts, Notation
from dlfc.compiler.layers.arguments import Kind, StepValue, value_text
from dlfc.compiler.layers.context import LayerContext

Function = TypeVar("Function", bound=Callable[..., Any])
BY_NAME = Notation("function")  # an equation writes `flatten(x)`


class Role(Enum):
    LAYER = auto()  # takes the current value
    INPUT = auto()  # follows the word `input`
    MERGE = auto()  # its arguments are chains, whose results it takes
    STACK = auto()  # stands for a scope of other steps


@dataclass(frozen=True)
class StackStep:
    """A built-in layer within a stack. Without `sources`, it follows the step before."""

    kind: str
    arguments: Mapping[str, object]
    label: str | None = None
    sources: Sequence[Layer] = ()


# A stack's function yields its steps, and each `yield` gives back that step's result.
Stack = Generator[StackStep | StepValue, Layer, None]


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: Kind | None = None  # a block's parameters take anything
    required: bool = True
    default: object = None
    default_text: str = ""
    named_only: bool = False
    variadic: bool = False

    def __str__(self) -> str:
        if self.variadic:
            return f"{self.name}…"
        return self.name if self.required else f"{self.name}={self.default_text}"


@dataclass(frozen=True, eq=False)
class Definition:
    name: str
    facts: LayerFacts
    role: Role
    function: Callable[..., Any]
    parameters: tuple[Parameter, ...]
    aliases: tuple[str, ...]  # what other frameworks call it: hints, never accepted spellings
    operands: tuple[str, ...] = ()  # of a merge that takes a fixed number of them
    takes_tokens: bool = False

    @property
    def category(self) -> Category:
        return self.facts.category

    @property
    def signature(self) -> str:
        operands = (self.operands or ("x", "y", "…")) if self.role is Role.MERGE else ()
        inside = ", ".join((*operands, *map(str, self.parameters)))
        call = f"{self.name}({inside})" if inside else self.name
        return f"input {call}" if self.role is Role.INPUT else call

    @property
    def description(self) -> str:
        return inspect.cleandoc(self.function.__doc__ or "")

    @property
    def stands_alone(self) -> bool:
        """Whether its bare name is a whole step."""
        return self.role is Role.LAYER and not any(p.required for p in self.parameters)

    def call(self, ctx: LayerContext, arguments: Mapping[str, Any]) -> Any:
        if not self.takes_tokens:
            ctx.refuse_tokens()
        if self.parameters and self.parameters[0].variadic:
            return self.function(ctx, *arguments[self.parameters[0].name])
        return self.function(ctx, **arguments)


DEFINITIONS: dict[str, Definition] = {}  # by folded name


def definition_of(kind: str) -> Definition:
    return DEFINITIONS[fold_name(kind)]


def layer(
    facts: LayerFacts,
    *,
    role: Role = Role.LAYER,
    aliases: str = "",
    defaults: Mapping[str, str] | None = None,
    operands: str = "",
    takes_tokens: bool = False,
) -> Callable[[Function], Function]:
    """Register a layer. `defaults` says how to show one that depends on other arguments."""

    def register(function: Function) -> Function:
        _, *parameters = inspect.signature(function).parameters.values()
        DEFINITIONS[fold_name(function.__name__)] = Definition(
            function.__name__,
            facts,
            role,
            function,
            tuple(_parameter(parameter, defaults or {}) for parameter in parameters),
            tuple(aliases.split()),
            tuple(operands.split()),
            takes_tokens,
        )
        return function

    return register


def _parameter(python: inspect.Parameter, shown: Mapping[str, str]) -> Parameter:
    required = python.default is python.empty
    return Parameter(
        python.name,
        kind=python.annotation.__metadata__[0],
        required=required,
        default=None if required else python.default,
        default_text="" if required else shown.get(python.name) or value_text(python.default),
        named_only=python.kind is python.KEYWORD_ONLY,
        variadic=python.kind is python.VAR_POSITIONAL,
    )
