"""Folding repeats: A B A B A B becomes (A B) ×3, whether or not a loop wrote it."""

from collections.abc import Callable, Sequence
from operator import attrgetter

from dlfc.viz.diagram.model.parts import Part, PartMaker

LONGEST_PERIOD = 8  # parts in one copy
FEWEST_GROWING = 4  # copies that differ in their channels, as a dense block's do


def folded(parts: Sequence[Part], maker: PartMaker, level: float) -> list[Part]:
    identical = _fold(parts, maker, level, attrgetter("identity"), fewest=2)
    return _fold(identical, maker, level, attrgetter("pattern"), FEWEST_GROWING)


def _fold(
    parts: Sequence[Part], maker: PartMaker, level: float, key: Callable[[Part], int], fewest: int
) -> list[Part]:
    keys = [key(part) for part in parts]

    def copy_at(start: int, period: int) -> Part:
        some = parts[start : start + period]
        return some[0] if period == 1 else maker.joined(some, level=level)

    def run_at(start: int, period: int) -> list[Part]:
        motif = keys[start : start + period]
        if keys[start : start + period * fewest] != motif * fewest:
            return []
        run = [copy_at(start, period)]
        if len(run[0].entries) != 1:
            return []
        while keys[(at := start + period * len(run)) : at + period] == motif:
            following = copy_at(at, period)
            if key(following) != key(run[0]) or not maker.feeds_only(run[-1], following):
                break
            run.append(following)
        return run

    result, start = [], 0
    while start < len(parts):
        for period in range(1, LONGEST_PERIOD + 1):
            if len(run := run_at(start, period)) >= fewest:
                result.append(maker.repeated(run))
                start += period * len(run)
                break
        else:
            result.append(parts[start])
            start += 1
    return result
