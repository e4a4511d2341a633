"""The steps of one sample, as pictures of attention and of gates name them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

CLASS_TOKEN = "[class]"


@dataclass(frozen=True, eq=False)
class NamedSteps:
    names: Sequence[str]  # one for each step, with a sign for each character that would not show
    noun: str = "step"  # or `token`, or `patch`
    ids: Sequence[int] = ()  # of tokens
    grid: tuple[int, int] | None = None  # the rows and columns of the patches, which come last
    image: np.ndarray | None = None  # the input under the patches: H×W×3 bytes

    def __len__(self) -> int:
        return len(self.names)

    @property
    def leading(self) -> int:
        """How many class tokens come before the patches."""
        return len(self) - self.grid[0] * self.grid[1] if self.grid else 0
