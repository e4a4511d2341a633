"""The long arrays in which all values lie."""

from typing import Literal

from dlfc.runtime.backends.arrays import Array, aligned

Kind = Literal["shared", "own", "scratch"]  # between stages, between steps, and within a kernel


class Arenas:
    """Schedules for every batch size use the same ones, which only ever grow."""

    def __init__(self) -> None:
        self._arrays: dict[tuple[Kind, int], Array] = {}
        self.generation = 0  # views from an earlier one would keep replaced arenas alive

    def at_least(self, elements: int, kind: Kind, worker: int = 0) -> Array:
        old = self._arrays.get((kind, worker))
        if old is None or len(old) < elements:
            self._arrays[kind, worker] = aligned((elements,))
            if old is not None and old.size:
                self.generation += 1
        return self._arrays[kind, worker]
