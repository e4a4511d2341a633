"""Aligning two sequences, as biologists align genes.

The best alignment has the greatest sum of its pairs' scores, less a cost for each *gap*: a run of
items without partners. Gotoh's form of the Needleman–Wunsch algorithm finds it with three tables,
for the alignments of the first i and the first j items that end in each of three ways:

    paired[i, j]  = best[i−1, j−1] + score(i, j)
    removed[i, j] = max(removed[i−1, j], best[i−1, j] − gap)
    added[i, j]   = max(added[i, j−1], best[i, j−1] − gap)
    best[i, j]    = the greatest of the three

That takes n × m steps, so long sequences are aligned a window at a time.
"""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Pairs = list[tuple[int, int]]
NEVER = -(2**50)  # the score of two items that cannot be partners
WINDOW = 1024
MOST_CELLS = 4 * WINDOW**2
ANCHOR_LENGTH = 8

# What the way back through the tables needs to know of each cell, as bits.
ENDS_REMOVED, ENDS_ADDED, STAYS_REMOVED, STAYS_ADDED = 1, 2, 4, 8


@dataclass(frozen=True)
class Aligner:
    scores: Callable[[int, range], NDArray[np.int64]]  # of one old item with several new ones
    gap: int

    def align(self, old: Sequence[Hashable], new: Sequence[Hashable]) -> Pairs:
        """The partners' positions, in order. Items that are equal have equal keys."""
        whole = self._windowed(range(len(old)), range(len(new)))
        if len(old) * len(new) <= MOST_CELLS:
            return whole
        # A window cannot see across a gap that is longer than itself. Anchors can, but a layer that
        # has moved misleads them, so the better of the two results is kept.
        corners = [(0, 0), *_anchors(old, new), (len(old), len(new))]
        anchored = [
            pair
            for (top, left), (bottom, right) in pairwise(corners)
            for pair in self._windowed(range(top, bottom), range(left, right))
        ]
        return max(whole, anchored, key=lambda pairs: self._total(pairs, corners[-1]))

    def _total(self, pairs: Pairs, end: tuple[int, int]) -> int:
        steps = pairwise([(-1, -1), *pairs, end])
        gaps = sum((after[axis] - before[axis] > 1) for before, after in steps for axis in (0, 1))
        return sum(int(self.scores(i, range(j, j + 1))[0]) for i, j in pairs) - gaps * self.gap

    def _windowed(self, old: range, new: range) -> Pairs:
        """Keep the first half of each window's alignment, on which its end has little effect."""
        pairs: Pairs = []
        while len(old) * len(new) > MOST_CELLS:
            found = self._exact(old[:WINDOW], new[:WINDOW], open_end=True)
            middle = old.start + WINDOW // 2, new.start + WINDOW // 2
            kept = [(i, j) for i, j in found if i < middle[0] and j < middle[1]] or found[:1]
            pairs += kept
            i, j = kept[-1] if kept else middle
            old, new = range(i + 1, old.stop), range(j + 1, new.stop)
        return pairs + self._exact(old, new)

    def _exact(self, old: range, new: range, open_end: bool = False) -> Pairs:
        """Fill the tables a row at a time. Of equal alignments, that with later gaps is taken."""
        ways = np.zeros((len(old) + 1, len(new) + 1), np.uint8)
        best = np.full(len(new) + 1, -self.gap, np.int64)
        best[0] = 0
        removed, paired, added = (np.full_like(best, NEVER) for _ in range(3))
        edge = []  # the last column, since a window's alignment may end anywhere on its far edges
        for row, item in enumerate(old, 1):
            stays_removed = removed >= best - self.gap
            removed = np.maximum(removed, best - self.gap)
            paired[1:] = best[:-1] + self.scores(item, new)
            best = np.maximum(paired, removed)
            added[1:] = np.maximum.accumulate(best[:-1]) - self.gap
            ways[row] = ENDS_REMOVED * (removed >= paired) + STAYS_REMOVED * stays_removed
            ways[row, added >= best] |= ENDS_ADDED
            ways[row, 1:][added[1:] == added[:-1]] |= STAYS_ADDED
            best = np.maximum(best, added)
            edge.append((int(best[-1]), row, len(new)))
        end = len(old), len(new)
        if open_end:
            end = max([*edge, (int(best.max()), len(old), int(best.argmax()))])[1:]
        return [(old[i], new[j]) for i, j in _way_back(ways, *end)]


def _way_back(ways: NDArray[np.uint8], i: int, j: int) -> Pairs:
    pairs: Pairs = []
    while i and j:
        if ways[i, j] & ENDS_ADDED:
            while j > 1 and ways[i, j] & STAYS_ADDED:
                j -= 1
            j -= 1
        elif ways[i, j] & ENDS_REMOVED:
            while i > 1 and ways[i, j] & STAYS_REMOVED:
                i -= 1
            i -= 1
        else:
            i, j = i - 1, j - 1
            pairs.append((i, j))
    return pairs[::-1]


def _anchors(old: Sequence[Hashable], new: Sequence[Hashable]) -> Pairs:
    """Where the same few items first follow each other in both. Of those places, the most that are
    in one order are kept: a longest increasing subsequence, found by patience sorting."""
    in_new = _first_places(new)
    places = [(i, in_new[run]) for run, i in _first_places(old).items() if run in in_new]
    tops: list[int] = []  # for each length, the least j at which such a subsequence ends
    lengths = []
    for _, j in places:
        lengths.append(length := bisect_left(tops, j))
        tops[length : length + 1] = [j]
    chosen: Pairs = []
    for place, length in zip(reversed(places), reversed(lengths), strict=True):
        if length == len(tops) - 1 - len(chosen):
            chosen.append(place)
    return chosen[::-1]


def _first_places(items: Sequence[Hashable]) -> dict[Hashable, int]:
    """Where each run of items first ends. Its last item is what makes it new."""
    places: dict[Hashable, int] = {}
    for start in range(len(items) - ANCHOR_LENGTH + 1):
        places.setdefault(tuple(items[start : start + ANCHOR_LENGTH]), start + ANCHOR_LENGTH - 1)
    return places
