"""The syntax tree: what a program says, before anything is worked out."""

from dataclasses import dataclass
from typing import TypeVar, dataclass_transform

from dlfc.compiler.base.source import Span

T = TypeVar("T")


@dataclass_transform(frozen_default=True, eq_default=False)
def node(cls: type[T]) -> type[T]:
    return dataclass(frozen=True, eq=False, slots=True)(cls)


@node
class Name:
    span: Span
    text: str


@node
class Number:
    span: Span
    value: int | float


@node
class Quoted:
    """The language has no strings. They are parsed so that the error can say so."""

    span: Span


@node
class ListDisplay:
    """`[5, 3]`, `(5, 3)` or `5x3`"""

    span: Span
    items: tuple["Expression", ...]


@node
class Unary:
    span: Span
    operator: str
    operand: "Expression"


@node
class Operation:
    """`a + b - c`: operators of one precedence, from left to right.

    It is a flat list and not a tree, so that a long sum does not count as deep nesting.
    """

    span: Span
    first: "Expression"
    rest: tuple[tuple[str, "Expression"], ...]


@node
class Conditional:
    span: Span
    condition: "Expression"
    then: "Expression"
    otherwise: "Expression"


@node
class Index:
    span: Span
    target: "Expression"
    index: "Expression"


@node
class Argument:
    span: Span
    name: Name | None
    chain: "Chain"  # more than one plain expression only where the call is a merge

    @property
    def expression(self) -> "Expression | None":
        step, *more = self.chain.steps
        plain = not more and not step.label
        return step.action if plain and isinstance(step.action, Expression) else None


@node
class Call:
    span: Span
    callee: "Expression"
    arguments: tuple[Argument, ...]


Expression = Name | Number | Quoted | ListDisplay | Unary | Operation | Conditional | Index | Call


@node
class Body:
    """`{ … }`. Standing as a step, it is a group."""

    span: Span
    statements: tuple["Statement", ...]


@node
class Declaration:
    """`input image(28, 28, gray)`"""

    span: Span
    kind: Expression


@node
class Repeat:
    span: Span  # without the body
    count: Expression
    body: Body


@node
class For:
    span: Span  # without the body
    variables: tuple[Name, ...]
    values: Expression
    body: Body


Loop = Repeat | For


@node
class Step:
    span: Span
    label: Name | None
    action: Expression | Body | Declaration | Loop


@node
class Chain:
    span: Span
    steps: tuple[Step, ...]


@node
class Let:
    span: Span
    name: Name
    value: Expression


@node
class If:
    span: Span
    branches: tuple[tuple[Expression | None, Body], ...]  # `else` has no condition


@node
class Output:
    span: Span
    labels: tuple[Name, ...]


Statement = Chain | Let | If | Output


@node
class BlockParameter:
    name: Name
    default: Expression | None


@node
class Block:
    name: Name
    parameters: tuple[BlockParameter, ...]
    body: Body


@node
class Network:
    name: Name
    body: Body


@node
class File:
    lets: tuple[Let, ...]
    blocks: tuple[Block, ...]
    network: Network


def parts(expression: Expression) -> tuple[Expression, ...]:
    """The expressions directly inside another, apart from a call's arguments."""
    match expression:
        case ListDisplay():
            return expression.items
        case Unary():
            return (expression.operand,)
        case Operation():
            return (expression.first, *(operand for _, operand in expression.rest))
        case Conditional():
            return (expression.condition, expression.then, expression.otherwise)
        case Index():
            return (expression.target, expression.index)
        case Call():
            return (expression.callee,)
    return ()
