"""Python as text: literals, calls, holes for the values that may differ, and long lines.

Two uses of a block often differ only in some numbers. So each such number is written as a *hole*,
a marked place in the text. Lines that are equal but for their holes can share a class.
"""

import re
import textwrap
from collections.abc import Callable, Iterator
from typing import NamedTuple

WIDTH = 88  # that of ruff and black
INDENT = "    "
FEATURES = "features"  # the quantity of the holes that count channels or features
_HOLE = re.compile("⟦(.*?)⟧")


class Hole(NamedTuple):
    name: str  # for a parameter that would fill it
    value: str
    quantity: str  # only holes of one quantity share a parameter
    keyword: str = ""  # if it is a keyword argument
    default: str = ""  # with this value, a keyword argument is left out

    def __str__(self) -> str:
        return f"⟦{'¦'.join(self)}⟧"


def literal(value: object) -> str:
    if isinstance(value, str):  # a word of ours or a name, and neither has a quote in it
        return f'"{ascii(value)[1:-1]}"'
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))}{',' * (len(value) == 1)})"
    return re.sub(r"e-0", "e-", repr(value))


def hole(name: str, value: object) -> Hole:
    return Hole(name, literal(value), name)


def width(name: str, value: int) -> Hole:
    return Hole(name, literal(value), FEATURES)


def option(name: str, value: object, default: object = ...) -> Hole:
    """A keyword argument. With a `default`, it is written only where it has another value."""
    usual = "" if default is ... else literal(default)
    return Hole(name, usual if value == default else literal(value), name, name, usual)


def call(function: str, *arguments: object) -> str:
    return f"{function}({', '.join(map(str, arguments))})"


def holes_in(text: str) -> list[Hole]:
    return [Hole(*found.split("¦")) for found in _HOLE.findall(text)]


def outline(text: str) -> str:
    """What is left of a line without its holes' values."""
    return _HOLE.sub(lambda found: f"⟦{found[1].partition('¦')[0]}⟧", text)


def filled(text: str, fill: Callable[[Hole], str] = lambda each: each.value) -> str:
    def written(found: re.Match[str]) -> str:
        each = Hole(*found[1].split("¦"))
        value = fill(each)
        if not each.keyword:
            return value
        return "∅" if value == each.default else f"{each.keyword}={value}"

    return re.sub("(∅, )+|, ∅|∅", "", _HOLE.sub(written, text).replace(", ∅", ""))


def _depths(text: str) -> Iterator[tuple[int, str, int]]:
    """Each place, its character, and the number of brackets around it."""
    depth = 0
    for place, character in enumerate(text):
        depth -= character in ")]}"
        yield place, character, depth
        depth += character in "([{"


def split(text: str, separator: str) -> list[str]:
    """At each separator that is outside all brackets."""
    cuts = [at for at, _, depth in _depths(text) if not depth and text.startswith(separator, at)]
    starts = [0, *(cut + len(separator) for cut in cuts)]
    return [text[start:end] for start, end in zip(starts, [*cuts, len(text)], strict=True)]


def wrapped(text: str, indent: str) -> list[str]:
    """A line that is too long is opened at its longest pair of brackets."""
    marks = [at for at, character, depth in _depths(text) if not depth and character in "([{}])"]
    if len(indent + text) <= WIDTH or not marks:
        return [indent + text]
    opening, closing = max(zip(marks[::2], marks[1::2], strict=True), key=lambda p: p[1] - p[0])
    body, inner = text[opening + 1 : closing], indent + INDENT
    items = split(body, ", ")
    if len(inner + body) <= WIDTH:
        lines = [inner + body]
    elif re.fullmatch(r"([-\d.e+, ]|None)+", body):
        lines = textwrap.wrap(
            body, WIDTH, initial_indent=inner, subsequent_indent=inner, break_on_hyphens=False
        )
    elif len(items) > 1:
        lines = [line for item in items for line in wrapped(f"{item},", inner)]
    else:
        first, *loops = split(body, " for ")
        lines = [*wrapped(first, inner), *(f"{inner}for {each}" for each in loops)]
    return [indent + text[: opening + 1], *lines, indent + text[closing:]]


def commented(text: str, comment: str, indent: str) -> list[str]:
    """The comment follows the statement, or stands above it if there is no room."""
    lines = wrapped(text, indent)
    if not comment:
        return lines
    if len(last := f"{lines[-1]}  # {comment}") <= WIDTH:
        return [*lines[:-1], last]
    return [f"{indent}# {comment}", *lines]


def docstring(paragraphs: list[str], indent: str) -> list[str]:
    """The paragraphs must hold no quote and no backslash."""
    first, *others = paragraphs
    if not others and len(line := f'{indent}"""{first}"""') <= WIDTH:
        return [line]
    filled_in = (
        textwrap.fill(each, WIDTH, initial_indent=indent, subsequent_indent=indent)
        for each in (f'"""{first}', *others)
    )
    return [*"\n\n".join(filled_in).splitlines(), f'{indent}"""']
