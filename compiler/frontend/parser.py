"""From text to the syntax tree, by the grammar in `grammar.lark`."""

from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from dlfc.compiler.base.diagnostics import Diagnostic, Error
from dlfc.compiler.base.source import Source
from dlfc.compiler.frontend import syntax, syntax_errors
from dlfc.compiler.frontend.tokens import keyword_type, own_names, prepare, span_of
from dlfc.compiler.frontend.tree_builder import TreeBuilder

RETRY_BUDGET = 200_000  # tokens to parse again in search of further mistakes
MOST_SYNTAX_ERRORS = 10


def parse_file(source: Source) -> syntax.File:
    file: syntax.File = TreeBuilder(source).transform(_parse(source, "file"))
    return file


def parse_expression(source: Source) -> syntax.Expression:
    value: syntax.Expression = TreeBuilder(source).transform(_parse(source, "definition_value"))
    return value


@cache
def _grammar() -> Lark:
    text = files("dlfc.compiler.frontend").joinpath("grammar.lark").read_text(encoding="utf-8")
    return Lark(text, parser="lalr", lexer="basic", start=["file", "definition_value"])


def _lex(source: Source) -> Iterator[Token]:
    try:
        for token in _grammar().lex(source.text):
            if token.type == "NAME" and not token.value.isascii():
                syntax_errors.check_letters(span_of(source, token))
            yield token
    except UnexpectedCharacters as error:
        raise syntax_errors.stray_character(source, error.pos_in_stream or 0) from None


def _parse(source: Source, start: str) -> Tree[Token]:
    """After a mistake, leave its statement out and start again, to find the others too."""
    tokens = prepare(source, _lex(source))
    found: list[Diagnostic] = []
    while True:
        try:
            tree: Tree[Token] = _feed(tokens, start)
        except _StuckError as stuck:
            first, last = _statement_around(tokens, stuck.index)
            error = syntax_errors.unexpected(source, tokens, first, stuck.index, stuck.expected)
            found += error.diagnostics
            too_many = len(found) >= min(MOST_SYNTAX_ERRORS, RETRY_BUDGET / len(tokens))
            if first == last or tokens[last].value == "{" or start != "file" or too_many:
                raise Error.of(found) from None
            del tokens[first:last]
        else:
            if found:
                raise Error.of(found)
            return tree


class _StuckError(Exception):
    def __init__(self, index: int, expected: set[str]) -> None:
        self.index, self.expected = index, expected


def _feed(tokens: list[Token], start: str) -> Any:
    parser: Any = _grammar().parse_interactive(start=start)
    own = own_names(tokens)
    for index, (token, following) in enumerate(pairwise([*tokens, tokens[-1]])):
        if token.type == "NAME" and (
            keyword := keyword_type(token, following, parser.choices(), own)
        ):
            token = token.update(type=keyword)
        try:
            parser.feed_token(token)
        except UnexpectedToken as error:
            raise _StuckError(index, error.expected) from None
    try:
        return parser.feed_eof()
    except UnexpectedToken as error:
        raise _StuckError(len(tokens) - 1, error.expected) from None


def _statement_around(tokens: list[Token], index: int) -> tuple[int, int]:
    boundaries = ("_END", "OPEN_BRACE", "CLOSE_BRACE")
    first = last = index
    while first and tokens[first - 1].type not in boundaries:
        first -= 1
    while tokens[last].type not in boundaries:
        last += 1
    return first, last
