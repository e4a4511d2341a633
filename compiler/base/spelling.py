"""Comparing names loosely."""

from collections.abc import Iterable
from difflib import get_close_matches

MOST_CANDIDATES = 2_000  # comparing with more would be slow, and the newest are the likeliest


def fold_name(name: str) -> str:
    """Built-in names ignore letter case and underscores: `MaxPool` is `max_pool`."""
    return name.replace("_", "").lower()


def did_you_mean(word: str, candidates: Iterable[str]) -> str | None:
    guess = closest(word, candidates)
    return f"did you mean `{guess}`?" if guess else None


def closest(word: str, candidates: Iterable[str]) -> str | None:
    by_folded = {fold_name(name): name for name in list(candidates)[-MOST_CANDIDATES:]}
    folded = fold_name(word)[:80]
    matches = get_close_matches(folded, by_folded, n=1, cutoff=0.7)
    swapped = [name for name in by_folded if len(name) == len(folded) and _swapped(name, folded)]
    return next((by_folded[name] for name in swapped + matches), None)


def _swapped(one: str, other: str) -> bool:
    """`cnov` for `conv`: too short for a similarity score to see."""
    differing = [(a, b) for a, b in zip(one, other, strict=True) if a != b]
    return len(differing) == 2 and differing[0] == differing[1][::-1]
