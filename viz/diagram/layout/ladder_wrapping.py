"""Cutting a long ladder into pieces that stand side by side.

Every value that crosses a cut ends in a numbered tag, and so does its gradient.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from math import sqrt

from dlfc.viz.diagram.canvas.shapes import Group, Shape, group
from dlfc.viz.diagram.layout.ladder import Rails, Rung, ladder
from dlfc.viz.diagram.layout.wrapping import GUTTER

TAG_COST = 30  # in points by which a cut may miss its even place to save a tag
SHORTEST_PIECE = 2  # rungs

Tag = Callable[[int], Rung]


def wrapped_ladders(rungs: Sequence[Rung], rails: Rails, tag: Tag, whole: Group) -> Iterator[Group]:
    """The ladder cut into each number of pieces that comes close to the shape of a page."""
    breadth, length = rails.flow.size(whole.bounds)
    ideal = round(sqrt(length / (breadth + GUTTER)))
    cutter = _Cutter(rungs, rails, tag)
    for count in range(max(2, ideal), min(ideal + 1, len(rungs) // SHORTEST_PIECE) + 1):
        yield cutter.wrapped(count)


class _Cutter:
    def __init__(self, rungs: Sequence[Rung], rails: Rails, tag: Tag) -> None:
        self.rungs, self.rails, self.tag = rungs, rails, tag
        self.last_read = {
            source: index for index, rung in enumerate(rungs) for source in rung.sources
        }

    def wrapped(self, count: int) -> Group:
        spans = [range(*pair) for pair in pairwise(self.cuts(count))]
        tagged = sorted({source for span in spans for source in self.arriving(span)})
        numbers = {source: number for number, source in enumerate(tagged, 1)}
        flow, x = self.rails.flow, 0.0
        pieces: list[Shape] = []
        for span in spans:
            piece = ladder(self.piece(span, numbers), self.rails)
            box = piece.bounds
            pieces.append(piece.moved(-box.left, -box.top).moved(*flow.point(x, 0)))
            x += flow.size(box).x + GUTTER
        return group(pieces)

    def cuts(self, count: int) -> list[int]:
        places = list(accumulate(map(self.rails.length, self.rungs), initial=0.0))
        costs = [0.0] * len(places)
        for source, last in self.last_read.items():
            for cut in range(source + 1, last + 1):
                costs[cut] += TAG_COST
        cuts = [0]
        for piece in range(1, count):
            even = places[-1] * piece / count
            possible = range(cuts[-1] + 1, len(self.rungs) - (count - piece) + 1)
            cuts.append(min((abs(places[cut] - even) + costs[cut], cut) for cut in possible)[1])
        return [*cuts, len(self.rungs)]

    def arriving(self, span: range) -> list[int]:
        read = {source for index in span for source in self.rungs[index].sources}
        return sorted(source for source in read if source < span.start)

    def piece(self, span: range, numbers: dict[int, int]) -> list[Rung]:
        arriving = self.arriving(span)
        position = {index: place for place, index in enumerate([*arriving, *span])}
        rungs = [self.tagged(source, numbers) for source in arriving]
        for index in span:
            rung = self.rungs[index]
            sources = tuple(position[source] for source in rung.sources)
            receivers = tuple(position[source] for source in rung.receivers)
            rungs.append(replace(rung, sources=sources, receivers=receivers))
        for index in reversed(span):
            if self.last_read.get(index, 0) >= span.stop:
                tag, sources = self.tagged(index, numbers), (position[index],)
                rungs.append(replace(tag, sources=sources, receivers=sources * bool(tag.backward)))
        return rungs

    def tagged(self, source: int, numbers: dict[int, int]) -> Rung:
        tag = self.tag(numbers[source])
        return tag if self.rungs[source].backward else replace(tag, backward=None)
