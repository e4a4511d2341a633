"""Running a graph on any batch, from any number of threads."""

import os
from collections.abc import Callable, Mapping
from functools import lru_cache, partial

import numpy as np

from dlfc.compiler.ir import Graph, Node
from dlfc.compiler.passes import PORTABLE, optimized
from dlfc.compiler.schedule.plan import Target
from dlfc.compiler.schedule.scheduler import round_size, schedule
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.scheduled.batch_free import BatchFreeValues, Live
from dlfc.runtime.backends.scheduled.blas import single_threaded_blas
from dlfc.runtime.backends.scheduled.workspace import KEPT_SCHEDULES, Timings, Workspace


class Executor:
    """Schedules and binds each batch size when it first comes. `constant` gives the value of a
    batch-free node. With `live` arrays, it serves one caller at a time."""

    def __init__(
        self,
        graph: Graph,
        constant: Callable[[Node], Array],
        target: Target,
        live: Live | None = None,
    ) -> None:
        self.graph = optimized(graph, PORTABLE, target.without)
        self.round = round_size(self.graph, target.threads)
        self.schedule = lru_cache(KEPT_SCHEDULES)(partial(schedule, self.graph, target=target))
        values_for = partial(BatchFreeValues, constant=constant, live=live or Live())
        self._new_workspace = partial(Workspace, values_for)
        self._idle: list[Workspace] = []

    def __call__(
        self, inputs: Mapping[str, np.ndarray], timings: Timings | None = None
    ) -> dict[str, Array]:
        batch = len(next(iter(inputs.values())))
        outputs = {
            name: np.empty((batch, *node.shape), np.float32)
            for name, node in self.graph.outputs.items()
            if node.batched
        }
        workspace = self._take_workspace()
        with single_threaded_blas():
            for start in range(0, batch, self.round):
                samples = slice(start, start + self.round)
                workspace.run(
                    self.schedule(min(self.round, batch - start)),
                    {name: array[samples] for name, array in inputs.items()},
                    {name: array[samples] for name, array in outputs.items()},
                    timings,
                )
        # Not in a `finally`: after an interruption, a helper may still be writing to it.
        self._idle.append(workspace)
        return outputs

    def _take_workspace(self) -> Workspace:
        """Calls that overlap each get their own. A list's `pop` is atomic."""
        try:
            workspace = self._idle.pop()
        except IndexError:
            return self._new_workspace()
        return workspace if workspace.process == os.getpid() else self._new_workspace()
