"""How shapes, counts and lists are written wherever a person reads them."""

import unicodedata
from collections.abc import Iterable


def times(sizes: Iterable[object]) -> str:
    """`6×28×28`"""
    return "×".join(map(str, sizes))


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """`1 layer`, `1,000 layers`"""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(words: Iterable[str], joiner: str = "and", most: int = 8) -> str:
    """`a, b and c`, or `a, b and 5 more` beyond `most`."""
    items = list(words)
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return f"{', '.join(items[:-1])} {joiner} {items[-1]}" if len(items) > 1 else "".join(items)


def compact(count: int) -> str:
    """`950`, `61.7K`, `4.09G`: three figures."""
    return _scaled(count, 1000, ["", "K", "M", "G", "T", "P", "E"])


def byte_size(count: int) -> str:
    """`80 B`, `241 KiB`, `97.5 MiB`"""
    return _scaled(count, 1024, [" B", " KiB", " MiB", " GiB", " TiB", " PiB"])


def _scaled(count: float, base: int, units: list[str]) -> str:
    power = 0
    while count >= base - 0.5 and power < len(units) - 1:
        count, power = count / base, power + 1
    return (f"{count:.0f}" if count >= 100 else f"{count:.3g}") + units[power]


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def printable(text: str) -> str:
    """Users' text without the control characters that a terminal would obey."""
    if text.isprintable():
        return text
    return "".join("\ufffd" if unicodedata.category(c) in ("Cc", "Cs") else c for c in text)
