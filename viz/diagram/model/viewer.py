"""How much of a network to show: the depths worth trying, and what is left out if none will do."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

from dlfc.compiler.base.limits import SCOPE_DEPTH
from dlfc.viz.diagram.model.parts import Part, PartMaker
from dlfc.viz.diagram.model.steps import Step
from dlfc.viz.diagram.model.tree import HALF_LEVEL, layer_parts, part_tree
from dlfc.viz.diagram.model.view import PARTS, View, check_size, flat_view, visible

MOST_ON_A_PAGE = 72  # more parts than this cannot be read, however they are arranged
ABRIDGED_LENGTHS = (40, 28, 18, 12, 8, 4)
MOST_NEVER_ABRIDGED = 14
FEWEST_WORTH_SHOWING = 5
ALL_CLOSED = -1  # as a depth

Choice = tuple[list[Part], float]  # parts, and the depth to which they are open


class Viewer:
    """Makes the views of one network."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.maker = PartMaker(steps)

    @cached_property
    def tree(self) -> list[Part]:
        return part_tree(self.maker)

    def layers(self, fold: bool) -> View:
        """Every scope open, with or without folding."""
        return flat_view(self.tree if fold else list(layer_parts(self.maker)), SCOPE_DEPTH.most)

    def choices(self, depth: int | None, open_repeats: bool) -> Iterator[Choice]:
        """What could be shown, from the most detailed to the least."""
        if depth is not None:
            check_size(list(islice(visible(self.tree, depth, open_repeats), PARTS.most + 1)))
            yield self.tree, depth
            return
        deeper = None
        for tried, count in reversed(self._counts_by_depth(open_repeats).items()):
            if count < FEWEST_WORTH_SHOWING and deeper is not None:
                yield from self._abridged(deeper)
            if count <= MOST_ON_A_PAGE:
                yield self.tree, tried
            deeper = tried
        yield from self._abridged(0)

    def _counts_by_depth(self, open_repeats: bool) -> dict[float, int]:
        """How many parts show at each depth that opens some, until they are too many."""
        counts: dict[float, int] = {}
        depth = 0.0
        while True:
            parts = list(islice(visible(self.tree, depth, open_repeats), MOST_ON_A_PAGE + 1))
            counts[depth] = len(parts)
            closed = [
                part.level for part in parts if part.children and (open_repeats or not part.copies)
            ]
            if len(parts) > MOST_ON_A_PAGE or not closed:
                return counts
            depth = min(closed) + HALF_LEVEL

    def _abridged(self, depth: float) -> Iterator[Choice]:
        """The first parts and the last, with one closed part for all between."""
        parts = list(visible(self.tree, depth, open_repeats=False))
        for length in ABRIDGED_LENGTHS:
            if len(parts) > max(length + 1, MOST_NEVER_ABRIDGED):
                end = length // 2
                yield [*parts[:end], self.maker.joined(parts[end:-end]), *parts[-end:]], ALL_CLOSED
