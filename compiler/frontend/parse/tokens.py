"""The rules for tokens that a grammar cannot express: line ends, labels and keywords."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise

from lark import Token

from dlfc.compiler.base import fixes, limits
from dlfc.compiler.base.diagnostics import Edit, Error, Fix
from dlfc.compiler.base.source import Source, Span
from dlfc.compiler.base.spelling import fold_name

KEYWORDS = {
    "use": "USE",
    "network": "_NETWORK",
    "block": "_BLOCK",
    "let": "_LET",
    "if": "_IF",
    "else": "_ELSE",
    "in": "_IN",
    "output": "OUTPUT",
    "input": "INPUT",
    "repeat": "REPEAT",
    "for": "FOR",
    "and": "AND",
    "or": "OR",
    "not": "NOT",
}
WORDS = ("NAME", "NUMBER", "SIZE")
CLOSERS = {"(": ")", "[": "]", "{": "}"}


def span_of(source: Source, token: Token) -> Span:
    assert token.start_pos is not None
    return Span(source, token.start_pos, token.start_pos + len(token.value))


def prepare(source: Source, raw: Iterable[Token]) -> list[Token]:
    """The tokens that the parser sees. The last is always the end of a statement."""
    tokens = _join_lines(_match_brackets(source, raw))
    tokens.append(Token("_END", "", start_pos=len(source.text.rstrip())))
    for token, following in pairwise(tokens):
        if following.value == ":" and token.type in WORDS:
            token.type = "LABEL"
    return tokens


def _match_brackets(source: Source, raw: Iterable[Token]) -> list[Token]:
    """Drop the line ends inside ( ) and [ ].

    A bracket that is left open is reported here, where it is. The parser would notice only many
    lines later.
    """
    tokens: list[Token] = []
    opened: list[Token] = []
    for token in raw:
        if token.value in CLOSERS:
            opened.append(token)
            if len(opened) > limits.NESTING.most:
                raise limits.NESTING.error(span_of(source, token))
        elif token.value in CLOSERS.values():
            _close(source, opened, token)
        elif token.value == "\n" and opened and opened[-1].value != "{":
            continue
        tokens.append(token)
    if opened:
        raise _never_closed(source, opened[-1], tokens)
    return tokens


def _close(source: Source, opened: list[Token], closer: Token) -> None:
    if not opened or (opened[-1].value == "{" and closer.value != "}"):
        span = span_of(source, closer)
        raise Error(
            f"this `{closer}` closes nothing", span, help="remove it", fixes=[fixes.remove(span)]
        )
    if CLOSERS[opened[-1].value] != closer.value:
        raise _never_closed(source, opened[-1])
    opened.pop()


def _never_closed(source: Source, opener: Token, tokens: Sequence[Token] = ()) -> Error:
    """`tokens` are those of the whole file, which only a brace needs."""
    span, closer = span_of(source, opener), CLOSERS[opener.value]
    if closer == "}":
        ends = missing_braces(source, tokens)
        edits = tuple(_brace_at(span_of(source, tokens[last]), indent) for last, indent in ends)
    else:
        edits = (fixes.insertion(span, _likely_end(span), closer),)
    return Error(
        f"this `{opener}` is never closed",
        span,
        help=f"add the missing `{closer}`",
        fixes=[Fix(f"Add the missing `{closer}`", edits)],
    )


def _brace_at(last: Span, indent: str) -> Edit:
    """It gets a line of its own, below any comment."""
    end = last.source.line_starts[last.line - 1] + len(last.source.line_text(last.line))
    return fixes.insertion(last, end, f"\n{indent}}}")


def _likely_end(opener: Span) -> int:
    """A bracket ends with its step. That of a merge holds chains, and ends with its line."""
    text = opener.source.text
    is_merge = text.endswith(("add", "mul", "concat", "attend"), 0, opener.start)
    ends = r"[#;{}\n]|\Z" if is_merge else r"[#;{}\n]|\Z|->|→"
    found = re.compile(ends).search(text, opener.end)
    return len(text[: found.start() if found else None].rstrip())


def missing_braces(source: Source, tokens: Sequence[Token]) -> list[tuple[int, str]]:
    """Where each `}` that a file lacks was probably meant: after which token, and how far in.

    A body ends before the next definition. An indented one also ends before the first line that
    is indented no further than the line of its `{`.
    """
    unmatched = _unmatched_braces(tokens)
    found: list[tuple[int, str]] = []
    opened: list[str] = []  # the indentation of the line of each `{`
    indent, last = "", 0
    for index, token in enumerate(tokens):
        if token.value == "\n":
            continue
        if not index or tokens[index - 1].value == "\n":
            span = span_of(source, token)
            indent = source.text[span.start - span.column + 1 : span.start]
            starts, lacking = tokens[index : index + 2], bisect_left(unmatched, index)
            while opened and len(found) < lacking and _is_outside(starts, indent, opened[-1]):
                found.append((last, opened.pop()))
        if token.value == "{":
            opened.append(indent)
        elif token.value == "}" and opened:
            opened.pop()
        last = index
    return found + [(last, indent) for indent in reversed(opened)]


def _unmatched_braces(tokens: Sequence[Token]) -> list[int]:
    """The index of each `{` that is still open at the end. No `}` is missing before the first."""
    opened: list[int] = []
    for index, token in enumerate(tokens):
        if token.value == "{":
            opened.append(index)
        elif token.value == "}" and opened:
            opened.pop()
    return opened


def _is_outside(line: Sequence[Token], indent: str, opener_indent: str) -> bool:
    if fold_name(line[0].value) in ("block", "network") and line[-1].type == "NAME":
        return True
    return bool(opener_indent) and len(indent) + (line[0].value == "}") <= len(opener_indent)


def _join_lines(tokens: list[Token]) -> list[Token]:
    """Drop the line ends next to `->`, and before `{` or `else`."""
    joined: list[Token] = []
    for token in tokens:
        if token.value == "\n" and joined and joined[-1].type == "_ARROW":
            continue
        if token.type == "_ARROW" or _continues_header(token, joined):
            while joined and joined[-1].value == "\n":
                joined.pop()
        joined.append(token)
    return joined


def _continues_header(token: Token, before: list[Token]) -> bool:
    """Whether this is `else`, or the `{` of a header on an earlier line and not a new group."""
    if token.value != "{" and (token.type != "NAME" or fold_name(token.value) != "else"):
        return False
    end = len(before)
    while end and before[end - 1].value == "\n":
        end -= 1
    if token.value != "{":
        return end > 0 and before[end - 1].value == "}"
    start = end
    while start and before[start - 1].type not in ("_END", "_ARROW", "OPEN_BRACE", "CLOSE_BRACE"):
        start -= 1
    return _is_header([word.value for word in before[start:end]])


def _is_header(words: list[str]) -> bool:
    if words[1:2] == [":"]:
        words = words[2:]
        if not words:
            return True
    keyword = fold_name(words[0]) if words else ""
    is_call = words[1:2] == ["("] and words[0] != keyword  # of the user's own `Block(…)`
    headers = ("network", "block", "if", "repeat", "for")
    return keyword == "else" or (keyword in headers and len(words) > 1 and not is_call)


def own_names(tokens: list[Token]) -> set[str]:
    """The names that the program gives to its blocks, `let`s and labels."""
    return {
        token.value
        for before, token in pairwise(tokens)
        if token.type == "LABEL" or fold_name(before.value) in ("block", "let")
    }


def keyword_type(
    token: Token, following: Token, acceptable: Collection[str], own: set[str]
) -> str | None:
    """The keyword that a name stands for here, if any.

    No word is reserved everywhere, so `block Block(…)` and `output: dense(10)` mean what they say.
    """
    folded = fold_name(token.value)
    keyword = KEYWORDS.get(folded)
    if keyword not in acceptable or following.value == "=":
        return None
    word_follows = following.type in WORDS and fold_name(following.value) not in ("if", "else")
    if folded in ("input", "output"):  # without a word after it, each is a plain name
        return keyword if word_follows else None
    if token.value in own and token.value != folded and "NAME" in acceptable:
        return keyword if word_follows else None
    return keyword
