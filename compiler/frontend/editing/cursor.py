"""What stands before the cursor, which decides what may be typed there.

It reads tokens and not the tree, because the statement that is being typed seldom parses.

>>> text = "network N { conv(8, 3, padding=sa"
>>> cursor = cursor_at(Source("net.dl", text), len(text))
>>> cursor.word.text, cursor.call
('sa', OpenCall(callee='conv', position=2, name='padding', named=['padding']))
"""

import re
from dataclasses import dataclass, field

from lark import Token

from dlfc.compiler.base import limits
from dlfc.compiler.base.source import Source, Span
from dlfc.compiler.base.spelling import fold_name
from dlfc.compiler.frontend.parse.recovery import STRAY, lenient_tokens


@dataclass
class OpenCall:
    callee: str  # empty for a bracket that only groups, or makes a list
    position: int = 0  # of the argument that the cursor is in
    name: str | None = None  # of that argument
    named: list[str] = field(default_factory=list)  # the arguments that have a name so far


@dataclass(frozen=True)
class Cursor:
    word: Span  # the part of a name that is typed already
    statement: list[str]  # the folded words before that, since the statement began
    call: OpenCall | None  # the innermost
    in_braces: bool
    in_comment: bool


def cursor_at(source: Source, offset: int) -> Cursor:
    line = source.text[source.text.rfind("\n", 0, offset) + 1 : offset]
    start = offset - len(re.split(r"[^\w.]", line[-limits.NAME_LENGTH.most :])[-1])
    statement: list[Token] = []
    opened: list[tuple[Token, OpenCall]] = []
    braces = 0
    for token in lenient_tokens(source):
        if (token.start_pos or 0) >= start:
            break
        braces += (token.type == "OPEN_BRACE") - (token.type == "CLOSE_BRACE")
        if _ends_statement(token, statement, opened):
            statement, opened = [], []
        elif token.value != "\n":
            _follow_brackets(token, statement[-1] if statement else token, opened)
            statement.append(token)
    call = next((call for _, call in reversed(opened) if call.callee), None)
    words = [fold_name(token.value) for token in statement]
    return Cursor(Span(source, start, offset), words, call, braces > 0, "#" in line)


def _ends_statement(
    token: Token, before: list[Token], opened: list[tuple[Token, OpenCall]]
) -> bool:
    """A bracket that is never closed ends with its line, unless that line calls for more."""
    if token.value != "\n":
        return token.value in (";", "{", "}")
    if before and (before[-1].type == "_ARROW" or before[-1].value in ("(", ",")):
        return False
    return not opened or opened[-1][0].type == STRAY


def _follow_brackets(token: Token, before: Token, opened: list[tuple[Token, OpenCall]]) -> None:
    if token.value in ("(", "["):
        is_call = token.value == "(" and before.type == "NAME"
        opened.append((token, OpenCall(before.value if is_call else "")))
    elif opened and token.value in (")", "]"):
        opened.pop()
    elif opened and token.value == ",":
        opened[-1][1].position += 1
        opened[-1][1].name = None
    elif opened and token.value == "=":
        opened[-1][1].name = before.value
        opened[-1][1].named.append(before.value)
