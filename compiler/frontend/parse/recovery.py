"""Error recovery: a syntax tree for any text, so that an editor can help in a half-typed file.

Brackets are balanced first. Then, each time the parser stops, the rest of its statement gives way
to a *hole*, and the parser starts again. A hole is a `Quoted` in the tree. Like any string it has
no value, so lowering goes on from an unknown shape and guesses nothing.

>>> file, damaged = recover(Source("net.dl", "network N { relu -> top: dense(3 4); tanh"))
>>> [[type(step.action).__name__ for step in each.steps] for each in file.network.body.statements]
[['Name', 'Quoted'], ['Name']]
>>> [span.text for span in damaged]
['top: dense(3 4)']

Nothing here writes a message. Those are `parse_file`'s, in an editor as on the command line.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

from lark import Token, UnexpectedCharacters

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.source import Source, Span
from dlfc.compiler.base.spelling import fold_name
from dlfc.compiler.frontend import syntax
from dlfc.compiler.frontend.parse.driver import (
    RETRY_BUDGET,
    UnexpectedTokenError,
    feed,
    grammar,
    statement_around,
)
from dlfc.compiler.frontend.parse.tokens import CLOSERS, missing_braces, prepare, span_of
from dlfc.compiler.frontend.parse.tree_builder import TreeBuilder

STRAY = "STRAY"  # the type of a token that no rule of the grammar accepts
MOST_STRAYS = 20  # characters in one line, after which the rest of it is skipped


def recover(source: Source) -> tuple[syntax.File, list[Span]]:
    """The tree, and the pieces of the text that it does not stand for."""
    damaged: list[Span] = []
    with suppress(Error):  # past a limit, such as that on nesting
        tokens = prepare(source, _without_lone_brackets(lenient_tokens(source)))
        for _ in range(2 + RETRY_BUDGET // len(tokens)):
            try:
                return _LenientBuilder(source).transform(feed(tokens, "file")), damaged
            except UnexpectedTokenError as failure:
                damaged.append(_repair(source, tokens, failure.index))
    return syntax.File(source, (), (), (), None), [Span(source, 0, len(source.text))]


# Tokens and brackets


def lenient_tokens(source: Source) -> list[Token]:
    """Each `{` gets its `}`. Any other bracket without a partner has the type `STRAY`."""
    tokens = _with_missing_braces(source, list(_lex(source)))
    opened: list[Token] = []  # round and square brackets, which cannot hold braces
    braces = 0
    for token in tokens:
        if token.value == "}" and not braces:
            token.type = STRAY
        elif token.value in ("{", "}"):
            _give_up(opened)
            braces += 1 if token.value == "{" else -1
        else:
            _match(token, opened)
    _give_up(opened)
    return tokens


def _with_missing_braces(source: Source, tokens: list[Token]) -> list[Token]:
    """A body reaches over the empty lines that follow it, since the cursor may be on one."""
    lacking = Counter(last for last, _ in missing_braces(source, tokens))
    whole: list[Token] = []
    due = 0
    for index, token in enumerate(tokens):
        if due and token.value != "\n":
            whole += _closers(due, whole[-1].start_pos)
            due = 0
        whole.append(token)
        due += lacking[index]
    return whole + _closers(due, len(source.text))


def _closers(count: int, position: int | None) -> list[Token]:
    return [Token("CLOSE_BRACE", "}", position), Token("_END", ";", position)] * count


def _lex(source: Source) -> Iterator[Token]:
    """No token goes past a line end, so each line can be read by itself."""
    for start, end in pairwise([*source.line_starts, len(source.text)]):
        for _ in range(MOST_STRAYS):
            try:
                for token in grammar().lex(source.text[start:end]):
                    yield Token(token.type, token.value, start + (token.start_pos or 0))
                break
            except UnexpectedCharacters as error:
                start += (error.pos_in_stream or 0) + 1
                yield Token(STRAY, "?", start - 1)
        else:
            yield Token("_END", "\n", end - 1)


def _match(token: Token, opened: list[Token]) -> None:
    if token.value in CLOSERS:
        opened.append(token)
    elif token.value in CLOSERS.values():
        if len(opened) > 1 and CLOSERS[opened[-1].value] != token.value:  # as in `f([1, 2)`
            opened.pop().type = STRAY
        if opened and CLOSERS[opened[-1].value] == token.value:
            opened.pop()
        else:
            token.type = STRAY


def _give_up(opened: list[Token]) -> None:
    while opened:
        opened.pop().type = STRAY


def _without_lone_brackets(tokens: list[Token]) -> list[Token]:
    """`prepare` knows brackets by their text."""
    return [each.update(value="?") if each.type == STRAY else each for each in tokens]


# Statements


def _repair(source: Source, tokens: list[Token], index: int) -> Span:
    """Rewrite the statement in which the parser stopped, and give the place of what is lost."""
    first, last = statement_around(tokens, index)
    old = tokens[first:last]
    place = span_of(source, tokens[first]).to(span_of(source, tokens[max(first, last - 1)]))
    before = [token.type for token in tokens[:first]]
    at_top = before.count("OPEN_BRACE") == before.count("CLOSE_BRACE")
    kept = 0
    if tokens[last].value == "{":
        new = _header(old, place, at_top)
    elif _first_word(old) == "let" and old[1:] and old[1].type == "NAME":
        new = [*old[:2], _made("EQUAL", place), _hole(place)]
    elif at_top:
        new = []
    else:
        kept = _whole_steps(old[: index - first])
        if kept < len(old):
            place = span_of(source, old[kept]).to(place)
        new = [*old[:kept], *_labelled_holes(old[kept:], place)]
    if before[-1:] == ["CLOSE_BRACE"] and not kept and _first_word(new) != "else":
        new = [_made("_END", place), *new]
    tokens[first:last] = [] if new == old else new  # what failed twice is dropped
    return place


def _header(old: list[Token], place: Span, at_top: bool) -> list[Token]:
    """What stands before a `{`. Its names are kept, because the body uses them."""
    keyword, hole = _first_word(old), _hole(place)
    named = len(old) > 1 and old[1].type in ("NAME", "LABEL")
    name = old[1].update(type="NAME") if named else _made("NAME", place)
    if at_top and keyword == "network":
        return [old[0], name]
    if at_top:
        opening = [_made("_BLOCK", place), name, _made("OPEN_ROUND", place)]
        return [*opening, *_parameters(old[2:], place)]
    if keyword in ("if", "else"):
        return [*old[: keyword == "else"], _made("_IF", place), hole]
    if keyword == "for" and named:
        return [old[0], name, _made("_IN", place), hole]
    labels = _labelled_holes(old, place)[:-1]
    return [*labels, _made("REPEAT", place), hole]


def _parameters(old: list[Token], place: Span) -> Iterator[Token]:
    for before, token in pairwise(old):
        if token.type == "NAME" and (before is old[0] or before.value == ","):
            yield from (token, _made("EQUAL", place), _hole(place), _made("COMMA", place))
    yield _made("CLOSE_ROUND", place)


def _whole_steps(accepted: list[Token]) -> int:
    """How many of the tokens are steps that end in an arrow, outside any brackets."""
    depth = count = 0
    for position, token in enumerate(accepted, 1):
        depth += (token.value in CLOSERS) - (token.value in CLOSERS.values())
        if token.type == "_ARROW" and not depth:
            count = position
    return count


def _labelled_holes(old: list[Token], place: Span) -> list[Token]:
    """A hole for each label, so that later lines can still refer to it."""
    arrow, colon = _made("_ARROW", place), _made("COLON", place)
    labels = (token for token in old if token.type == "LABEL")
    steps = [each for label in labels for each in (arrow, label, colon, _hole(place))]
    return steps[1:] or [_hole(place)]


def _first_word(tokens: list[Token]) -> str:
    return fold_name(tokens[0].value) if tokens else ""


def _made(kind: str, place: Span) -> Token:
    """A token that is not in the text."""
    return Token(kind, "", place.start)


def _hole(place: Span) -> Token:
    return Token("STRING", "?" * (place.end - place.start), place.start)


class _LenientBuilder(TreeBuilder):
    """It accepts a late `use` and a number that is too large, and ignores a second network."""

    def file(self, *definitions: object) -> syntax.File:
        extra = [item for item in definitions if isinstance(item, syntax.NetworkDefinition)][1:]
        kept = (item for item in definitions if item not in extra)
        return super().file(*sorted(kept, key=lambda item: not isinstance(item, syntax.Use)))

    def number(self, token: Token) -> syntax.Expression:
        try:
            return super().number(token)
        except Error:
            return self.string(token)
