"""Drawing one token from the scores of all."""

from dataclasses import dataclass
from math import inf
from numbers import Integral, Real

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.runtime.backends.arrays import Array

TEMPERATURE, TOKENS = 0.8, 200  # the defaults


@dataclass(frozen=True)
class Sampling:
    temperature: float = TEMPERATURE
    top_k: int | None = None  # only so many of the likeliest tokens may be drawn
    top_p: float | None = None  # and of those, only the fewest that have this probability together

    def __post_init__(self) -> None:
        if not isinstance(self.temperature, Real) or not 0 <= self.temperature < inf:
            raise Error(f"temperature must be a number from 0, but it is {self.temperature!r}")
        if self.top_k is not None:
            check_whole("top_k", self.top_k, least=1)
        if self.top_p is not None and not (isinstance(self.top_p, Real) and 0 < self.top_p <= 1):
            raise Error(f"top_p must be above 0 and at most 1, but it is {self.top_p!r}")

    def probabilities(self, scores: Array) -> np.ndarray:
        """softmax(scores / temperature), over the tokens that may be drawn. Ties stay together."""
        with np.errstate(over="ignore"):
            odds = np.exp((scores - np.float64(scores.max())) / self.temperature)
        if self.top_k and self.top_k < len(odds):
            odds[odds < np.partition(odds, -self.top_k)[-self.top_k]] = 0
        if self.top_p:
            falling = np.sort(odds)[::-1]
            totals = np.cumsum(falling)
            odds[odds < falling[np.searchsorted(totals, self.top_p * totals[-1])]] = 0
        return np.asarray(odds / odds.sum())

    def draw(self, scores: Array, generator: np.random.Generator) -> int:
        """At temperature 0 it is *greedy*: it takes the best."""
        if not self.temperature:
            return int(scores.argmax())
        totals = np.cumsum(self.probabilities(scores))
        return int(np.searchsorted(totals, generator.random() * totals[-1], side="right"))


def check_whole(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise Error(f"{name} must be a whole number from {least}, but it is {value!r}")
