"""Cutting a stretch of text into windows for a language model.

A window is `length` tokens, and its targets are the same tokens moved by one:

    text     T o _ b e _ o r
    window   T o _ b
    targets  o _ b e          for a network that answers at each step
    target         e          for one that has a single result

The text is held once, as ids. Windows are cut from it only when a batch needs them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dlfc.runtime.data.dataset import Split
from dlfc.runtime.data.splits import check_limit

TOKENS_AT_ONCE = 2**18
SAMPLED_TOKENS = 2**16


@dataclass(frozen=True)
class Window:
    """What a network reads, and what it predicts."""

    input: str
    length: int
    each_step: bool  # whether it predicts the next token at every step, or only at the last
    may_be_shorter: bool

    @property
    def answers(self) -> int:
        return self.length if self.each_step else 1

    @property
    def fewest_tokens(self) -> int:
        """Those of a text that has something to score."""
        return 2 if self.each_step and self.may_be_shorter else self.length + 1


@dataclass(frozen=True)
class Passage:
    """One split of a text. No window reaches outside it."""

    ids: np.ndarray
    window: Window
    stride: int = 1  # of its windows, only each `stride`th is scored

    @property
    def offsets(self) -> int:
        """At how many places a whole window can start."""
        return max(0, len(self.ids) - self.window.length)

    @property
    def answers(self) -> int:
        """How many of its tokens can be predicted: those that have enough before them."""
        if len(self.ids) < self.window.fewest_tokens:
            return 0
        return len(self.ids) - 1 if self.window.each_step else self.offsets

    def __len__(self) -> int:
        """The number of windows in one pass over it."""
        return -(-self.answers // (self.window.answers * self.stride))

    def windows(self, starts: np.ndarray) -> Split:
        length = min(self.window.length, max(1, len(self.ids) - 1))
        ids = self.ids[starts[:, np.newaxis] + np.arange(length + 1)].astype(np.int64)
        targets = ids[:, 1:] if self.window.each_step else ids[:, -1]
        return Split.of({self.window.input: ids[:, :-1]}, targets)

    def drawn(self, count: int, random: np.random.Generator) -> Split:
        """At random offsets, so that each token is seen at every place in a window."""
        return self.windows(random.integers(self.offsets, size=count))

    def sample(self) -> Split:
        """A few windows from all over it, for whatever only needs to look at the data."""
        count = min(max(2, SAMPLED_TOKENS // self.window.length), self.offsets or len(self))
        return self.windows(np.linspace(0, max(0, self.offsets - 1), count).astype(np.int64))

    def scored(self) -> Iterator[tuple[Split, int]]:
        """Windows that predict each token once, and how many of their first answers to skip.

        They lie side by side. The last ends with the text, so it repeats some of the one before.
        """
        step = self.window.answers * self.stride
        starts, size = range(0, self.offsets, step), max(1, TOKENS_AT_ONCE // self.window.length)
        for first in range(0, len(starts), size):
            yield self.windows(np.array(starts[first : first + size])), 0
        if len(starts) < len(self):
            last = self.windows(np.array([max(0, self.offsets - 1)]))
            yield last, min(self.window.answers, self.answers) - (self.answers - len(starts) * step)

    def limited(self, most: int | None) -> "Passage":
        """As much of its start as makes `most` windows."""
        check_limit(most)
        if most is None:
            return self
        end = (most - 1) * self.window.answers + self.window.length + 1
        return replace(self, ids=self.ids[:end])

    def thinned(self, most: int) -> "Passage":
        """With at most this many windows to score, evenly spread."""
        return replace(self, stride=max(1, -(-len(self) // most)))


def token_counts(ids: np.ndarray, vocabulary: int) -> np.ndarray:
    """How often each token occurs. NumPy counts in int64, so it gets a part at a time."""
    total = np.zeros(vocabulary, np.int64)
    for start in range(0, len(ids), TOKENS_AT_ONCE):
        total += np.bincount(ids[start : start + TOKENS_AT_ONCE], minlength=vocabulary)
    return total
