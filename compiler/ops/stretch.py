"""Slowing rotary positions down, so that a network can read more steps than it was trained on.

Dividing every frequency by a factor makes the longer text span the angles of the shorter one. But
the fast pairs tell neighbours apart, and they have made every angle in training already. So a
*blend* slows only the pairs that made few turns over the trained length, and fades in between.
"""

from dataclasses import dataclass
from math import ceil, floor, log, tau
from typing import Literal

Blend = Literal["llama3", "yarn"]
USUAL_TURNS: dict[Blend, tuple[float, float]] = {"llama3": (1, 4), "yarn": (1, 32)}


@dataclass(frozen=True)
class Stretch:
    factor: float
    blend: Blend | None = None
    trained_length: int = 0
    turns: tuple[float, float] = (0, 0)  # with fewer, a pair is fully slowed; with more, not at all

    def applied(self, frequencies: list[float], base: float) -> list[float]:
        """f·(1 − s) + (f / factor)·s, where s is the share by which a pair is slowed."""
        shares = (min(max(each, 0), 1) for each in self._shares(frequencies, base))
        return [f * (1 - s) + f / self.factor * s for f, s in zip(frequencies, shares, strict=True)]

    def _shares(self, frequencies: list[float], base: float) -> list[float]:
        (few, many), pairs = self.turns, len(frequencies)
        if self.blend == "llama3":  # it fades with the number of turns
            return [(many - self.trained_length * f / tau) / (many - few) for f in frequencies]
        if self.blend == "yarn":  # it fades with the pair's number
            first, last = (pairs * log(self.trained_length / tau / n, base) for n in (many, few))
            first, last = max(floor(first), 0), min(ceil(last), 2 * pairs - 1)
            return [(i - first) / (last - first or 1e-3) for i in range(pairs)]
        return [1] * pairs

    def __str__(self) -> str:
        return f"stretch={self.factor:g}" + (f", blend={self.blend}" if self.blend else "")
