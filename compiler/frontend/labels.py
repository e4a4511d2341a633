"""Questions about labels that the syntax alone answers."""

import re
from collections.abc import Iterator

from dlfc.compiler.frontend import syntax


def as_label(expression: syntax.Expression) -> syntax.Name | None:
    """Where a step is expected, `0` and `1x1` are labels and not numbers."""
    if isinstance(expression, syntax.Name):
        return expression
    literal = isinstance(expression, syntax.Number | syntax.ListDisplay)
    if literal and re.fullmatch(r"\d[\w.]*", expression.span.text):
        return syntax.Name(expression.span, expression.span.text)
    return None


def written_in(body: syntax.Body, *, nested: bool = False) -> Iterator[syntax.Name]:
    """The labels of a scope. `if` and merge operands are part of it; groups and loops are not."""
    for statement in body.statements:
        if isinstance(statement, syntax.Chain):
            yield from _in_chain(statement, nested)
        elif isinstance(statement, syntax.If):
            for _, branch in statement.branches:
                yield from written_in(branch, nested=nested)


def _in_chain(chain: syntax.Chain, nested: bool) -> Iterator[syntax.Name]:
    for step in chain.steps:
        if step.label:
            yield step.label
        match step.action:
            case (syntax.Body() as body) | syntax.Repeat(body=body) | syntax.For(body=body):
                yield from written_in(body, nested=True) if nested else ()
            case syntax.Declaration():
                pass
            case expression:
                yield from _in_expression(expression, nested)


def _in_expression(expression: syntax.Expression, nested: bool) -> Iterator[syntax.Name]:
    for part in syntax.parts(expression):
        yield from _in_expression(part, nested)
    if isinstance(expression, syntax.Call):
        for argument in expression.arguments:
            yield from _in_chain(argument.chain, nested)
