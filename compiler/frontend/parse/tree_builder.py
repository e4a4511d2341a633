"""From the parser's generic tree to the classes of `syntax.py`: a method for each grammar rule."""

import math
import re
from itertools import pairwise
from typing import Any

from lark import Token, Tree

from dlfc.compiler.base import limits
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.source import Source, Span
from dlfc.compiler.base.spelling import fold_name
from dlfc.compiler.frontend import syntax
from dlfc.compiler.frontend.parse.tokens import span_of
from dlfc.compiler.frontend.syntax import Expression

# `tokens.py` limits the nesting of brackets. These rules can nest without brackets.
NESTING_RULES = ("unary", "power", "conditional", "call", "index")


class TreeBuilder:
    def __init__(self, source: Source) -> None:
        self.source = source

    def transform(self, tree: Tree[Token], depth: int = 0) -> Any:
        depth += tree.data in NESTING_RULES
        if depth > limits.NESTING.most:
            raise limits.NESTING.error(self._span(_first_token(tree)))
        children = [
            self.transform(child, depth) if isinstance(child, Tree) else child
            for child in tree.children
        ]
        return getattr(self, tree.data)(*children)

    def _span(self, first: Any, last: Any = None) -> Span:
        span = span_of(self.source, first) if isinstance(first, Token) else first.span
        return span if last is None else span.to(self._span(last))

    def file(self, *definitions: object) -> syntax.File:
        for before, item in pairwise(definitions):
            if isinstance(item, syntax.Use) and not isinstance(before, syntax.Use):
                help = "move it above every `let`, `block` and `network`"
                raise Error("`use` stands at the top of a file", item.span, help=help)
        networks = [item for item in definitions if isinstance(item, syntax.NetworkDefinition)]
        if len(networks) > 1:
            raise Error(
                "a file holds exactly one network",
                networks[1].name.span,
                notes=[f"the first is on line {networks[0].name.span.line}"],
                help="make one of them a `block`, or move it to another file",
            )
        return syntax.File(
            self.source,
            tuple(item for item in definitions if isinstance(item, syntax.Use)),
            tuple(item for item in definitions if isinstance(item, syntax.Let)),
            tuple(item for item in definitions if isinstance(item, syntax.BlockDefinition)),
            networks[0] if networks else None,
        )

    def use(self, keyword: Token, name: Token) -> syntax.Use:
        return syntax.Use(self._span(keyword, name), self.name(name))

    def definition_value(self, value: Expression) -> Expression:
        return value

    def network(self, name: Token, body: syntax.Body) -> syntax.NetworkDefinition:
        return syntax.NetworkDefinition(self.name(name), body)

    def block(
        self, name: Token, parameters: tuple[syntax.BlockParameter, ...] | None, body: syntax.Body
    ) -> syntax.BlockDefinition:
        return syntax.BlockDefinition(self.name(name), parameters or (), body)

    def parameters(self, *each: syntax.BlockParameter) -> tuple[syntax.BlockParameter, ...]:
        return each

    def parameter(self, name: Token, default: Expression | None) -> syntax.BlockParameter:
        return syntax.BlockParameter(self.name(name), default)

    def body(self, *parts: Any) -> syntax.Body:
        return syntax.Body(self._span(parts[0], parts[-1]), parts[1:-1])

    def let(self, name: Token, value: Expression) -> syntax.Let:
        return syntax.Let(self._span(name, value), self.name(name), value)

    def choice(self, *parts: Any) -> syntax.If:
        branches = list(zip(parts[::2], parts[1::2], strict=False))
        if len(parts) % 2:
            branches.append((None, parts[-1]))
        return syntax.If(parts[0].span, tuple(branches))

    def output(self, keyword: Token, *labels: Token) -> syntax.Output:
        return syntax.Output(self._span(keyword, labels[-1]), tuple(map(self.name, labels)))

    def chain(self, *steps: syntax.ChainStep) -> syntax.Chain:
        return syntax.Chain(self._span(steps[0], steps[-1]), steps)

    def step(self, label: Token | None, action: Any) -> syntax.ChainStep:
        if label is None:
            return self.unlabelled_step(action)
        return syntax.ChainStep(self._span(label, action), self.name(label), action)

    def unlabelled_step(self, action: Any) -> syntax.ChainStep:
        return syntax.ChainStep(action.span, None, action)

    def declaration(self, keyword: Token, kind: Expression) -> syntax.Declaration:
        return syntax.Declaration(self._span(keyword, kind), kind)

    def repeat(self, keyword: Token, count: Expression, body: syntax.Body) -> syntax.Repeat:
        return syntax.Repeat(self._span(keyword, count), count, body)

    def for_loop(self, keyword: Token, *parts: Any) -> syntax.For:
        *variables, values, body = parts
        names = tuple(map(self.name, variables))
        return syntax.For(self._span(keyword, values), names, values, body)

    def conditional(
        self, then: Expression, condition: Expression, otherwise: Expression
    ) -> Expression:
        return syntax.Conditional(self._span(then, otherwise), condition, then, otherwise)

    def _operation(self, first: Expression, *rest: Any) -> Expression:
        operators = (fold_name(token.value) for token in rest[::2])
        pairs = tuple(zip(operators, rest[1::2], strict=True))
        return syntax.Operation(self._span(first, rest[-1]), first, pairs)

    disjunction = conjunction = comparison = sum = product = power = _operation

    def unary(self, operator: Token, operand: Expression) -> Expression:
        return syntax.Unary(self._span(operator, operand), fold_name(operator.value), operand)

    def call(self, callee: Expression, *parts: Any) -> Expression:
        return syntax.Call(self._span(callee, parts[-1]), callee, parts[:-1])

    def index(self, target: Expression, index: Expression, closer: Token) -> Expression:
        return syntax.Index(self._span(target, closer), target, index)

    def argument(self, chain: syntax.Chain) -> syntax.Argument:
        return syntax.Argument(chain.span, None, chain)

    def named_argument(self, name: Token, chain: syntax.Chain) -> syntax.Argument:
        return syntax.Argument(self._span(name, chain), self.name(name), chain)

    def parenthesized(self, opener: Token, inner: Expression, closer: Token) -> Expression:
        # An operation with no operators, so that the span of `(a + b) * c` starts at the bracket.
        return syntax.Operation(self._span(opener, closer), inner, ())

    def list(self, *parts: Any) -> Expression:
        span = self._span(parts[0], parts[-1])
        limits.LIST_ELEMENTS.check(len(parts) - 2, span)
        return syntax.ListDisplay(span, parts[1:-1])

    def name(self, token: Token) -> syntax.Name:
        span = self._span(token)
        limits.NAME_LENGTH.check(len(token.value), span)
        return syntax.Name(span, token.value)

    def string(self, token: Token) -> Expression:
        return syntax.Quoted(self._span(token))

    def number(self, token: Token) -> Expression:
        return _number(self._span(token))

    def size(self, token: Token) -> Expression:
        span = self._span(token)
        sizes = (
            _number(Span(self.source, span.start + digits.start(), span.start + digits.end()))
            for digits in re.finditer(r"\d+", token.value)
        )
        return syntax.ListDisplay(span, tuple(sizes))


def _number(span: Span) -> syntax.Number:
    text = span.text.replace("_", "")
    if not text.isdecimal():
        if not math.isfinite(float(text)):
            raise Error("this number is too large to be finite", span)
        return syntax.Number(span, float(text))
    digits = text.lstrip("0") or "0"
    limits.INTEGER.check(int(digits[:25]), span)  # Python refuses to read a very long integer
    return syntax.Number(span, int(digits))


def _first_token(tree: Tree[Token]) -> Token:
    while isinstance(first := next(child for child in tree.children if child is not None), Tree):
        tree = first
    return first
