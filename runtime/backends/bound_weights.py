"""One set of weights, with all that is worked out from them for running a network."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial

from dlfc.compiler.ir import Graph
from dlfc.compiler.ir.program import Program
from dlfc.compiler.schedule.plan import Target
from dlfc.runtime.backends.arrays import Array, Runner
from dlfc.runtime.backends.by_length import KEPT_LENGTHS, for_any_length
from dlfc.runtime.backends.constants import Constants
from dlfc.runtime.backends.onnx.engine import Engine
from dlfc.runtime.backends.plain import run_graph
from dlfc.runtime.backends.scheduled import Executor, Workspaces


class BoundWeights:
    """Graphs run on the `engine`, or else scheduled for the `target`, or else on the plain path."""

    def __init__(
        self,
        program: Program,
        weights: Mapping[str, Array],
        target: Target | None,
        engine: Engine | None = None,
        wrap: Callable[[Graph], Graph] = lambda graph: graph,
    ):
        self.weights, self.constants = weights, Constants(weights)
        self._program, self._target, self._engine = program, target, engine
        self._wrap = wrap  # it adds what surrounds the network, such as a table's standardization
        self._layers: tuple[tuple[str, ...], Runner] | None = None

    @property
    def scheduled_for(self) -> Target | None:
        return None if self._engine else self._target

    @cached_property
    def runner(self) -> Runner:
        return self.runner_for(self._program.graph)

    def runner_for(self, graph: Graph) -> Runner:
        graph = self._wrap(graph)
        variable = [name for name in self._program.variable_inputs if name in graph.inputs]
        if self._engine:
            from dlfc.runtime.backends.onnx.exporting import session_for  # `onnx` is slow to load

            session = session_for(self._program, graph, self.constants, self._engine)
            return for_any_length(graph, variable, lambda _: session)
        # One set of arenas serves every length, so they take what the largest call needs.
        workspaces = Workspaces(kept=KEPT_LENGTHS) if variable else Workspaces()
        return for_any_length(graph, variable, partial(self._numpy_runner, workspaces))

    def _numpy_runner(self, workspaces: Workspaces, graph: Graph) -> Runner:
        if self._target:
            return Executor(graph, self.constants, self._target, workspaces=workspaces)
        return partial(run_graph, graph, self.weights)

    def layer_runner(self, names: tuple[str, ...]) -> Runner:
        """As outputs, these values are out of reach of the passes that would fold them away."""
        cached = self._layers
        if not cached or cached[0] != names:
            results = {name: self._program.value_named(name) for name in names}
            runner = self.runner_for(self._program.graph.with_outputs(results))
            cached = self._layers = (names, runner)
        return cached[1]
