"""Driving Lark's parser a token at a time, so that its state can say which names are keywords."""

from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import Any

from lark import Lark, Token, UnexpectedToken

from dlfc.compiler.frontend.parse.tokens import keyword_type, own_names

RETRY_BUDGET = 200_000  # tokens to parse again in search of further errors


@cache
def grammar() -> Lark:
    text = files("dlfc.compiler.frontend").joinpath("grammar.lark").read_text(encoding="utf-8")
    return Lark(text, parser="lalr", lexer="basic", start=["file", "definition_value"])


class UnexpectedTokenError(Exception):
    def __init__(self, index: int, expected: set[str]) -> None:
        self.index, self.expected = index, expected


def feed(tokens: list[Token], start: str) -> Any:
    parser: Any = grammar().parse_interactive(start=start)
    own = own_names(tokens)
    for index, (token, following) in enumerate(pairwise([*tokens, tokens[-1]])):
        if token.type == "NAME" and (
            keyword := keyword_type(token, following, parser.choices(), own)
        ):
            token = token.update(type=keyword)
        try:
            parser.feed_token(token)
        except UnexpectedToken as error:
            raise UnexpectedTokenError(index, error.expected) from None
    try:
        return parser.feed_eof()
    except UnexpectedToken as error:
        raise UnexpectedTokenError(len(tokens) - 1, error.expected) from None


def statement_around(tokens: list[Token], index: int) -> tuple[int, int]:
    boundaries = ("_END", "OPEN_BRACE", "CLOSE_BRACE")
    first = last = index
    while first and tokens[first - 1].type not in boundaries:
        first -= 1
    while tokens[last].type not in boundaries:
        last += 1
    return first, last
