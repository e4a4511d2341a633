"""Showing fewer parts than closing the blocks can: whole stages, and then gaps."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from dlfc.compiler.ir.program import Category
from dlfc.viz.diagram.model.labels import contents
from dlfc.viz.diagram.model.module_names import named_scope
from dlfc.viz.diagram.model.parts import Part, PartMaker

ABRIDGED_LENGTHS = (40, 28, 18, 12, 8, 4)
MOST_NEVER_ABRIDGED = 14
MOST_GAPS = 16


def in_stages(
    parts: Sequence[Part], maker: PartMaker, whole: int, merges: bool = False
) -> list[Part]:
    """Make one part of each chain that no wire enters or leaves, and that keeps its resolution.

    A chain of up to `whole` such stages becomes one part, as the head of a detector does. With
    `merges`, wires may enter a chain.
    """
    chains: list[list[Part]] = []
    for part in parts:
        if chains and _continues(chains[-1][-1], part, maker, merges):
            chains[-1].append(part)
        else:
            chains.append([part])
    found = []
    for chain in chains:
        stages = [list(run) for _, run in groupby(chain, key=_resolution)]
        found += [_stage(run, maker) for run in ([chain] if len(stages) <= whole else stages)]
    return found


def _resolution(part: Part) -> object:
    """Each vector is a stage of its own, since a classifier's layers are few and worth seeing."""
    return part.result.channels_first[1:] or part


def _continues(before: Part, part: Part, maker: PartMaker, merges: bool) -> bool:
    return (
        len(before.exits) == len(part.exits) == 1
        and bool(before.entries)
        and (merges or len(before.entries) == len(part.entries) == 1)
        and before.exits[0] in part.entries
        and maker.last_reader[before.exits[0]] < part.span.stop
    )


def _stage(run: Sequence[Part], maker: PartMaker) -> Part:
    return run[0] if len(run) == 1 else maker.joined(run, named_scope(contents(run), run))


def abridged(parts: Sequence[Part], maker: PartMaker) -> Iterator[list[Part]]:
    """Leave out more and more of the middle, in gaps that each give one value."""
    for end in _ends(parts):
        if len(middle := _gaps(parts[end:-end], maker)) <= MOST_GAPS:
            yield [*parts[:end], *middle, *parts[-end:]]


def with_one_gap(parts: Sequence[Part], maker: PartMaker) -> Iterator[list[Part]]:
    """The last resort, for a tangle: a gap whose card says how many values leave it."""
    for end in _ends(parts):
        yield [*parts[:end], maker.joined(parts[end:-end]), *parts[-end:]]


def _ends(parts: Sequence[Part]) -> list[int]:
    """How many parts to keep at each end."""
    return [x // 2 for x in ABRIDGED_LENGTHS if len(parts) > max(x + 1, MOST_NEVER_ABRIDGED)]


def _gaps(parts: Sequence[Part], maker: PartMaker) -> list[Part]:
    """Going backwards, a gap grows until it would take in a value that is read after it."""
    runs: list[list[Part]] = []
    for part in reversed(parts):
        if runs and _may_hide(part, runs[-1][0], maker):
            runs[-1].append(part)
        else:
            runs.append([part])
    return [maker.joined(run[::-1]) if len(run) > 1 else run[0] for run in reversed(runs)]


def _may_hide(part: Part, last: Part, maker: PartMaker) -> bool:
    return (
        len(last.exits) == 1
        and Category.INPUT not in (part.main.category, last.main.category)
        and all(maker.last_reader[step] < last.span.stop for step in part.exits)
    )
