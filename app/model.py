"""A network with its weights."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from numbers import Integral
from types import MappingProxyType

import numpy as np

from dlfc.compiler.diagnostics import Error
from dlfc.compiler.files import PathLike
from dlfc.compiler.ir import Graph
from dlfc.compiler.program import Program
from dlfc.compiler.schedule.plan import Target
from dlfc.runtime.arrays import Array
from dlfc.runtime.constants import Constants
from dlfc.runtime.feeds import Feed, checked_feeds
from dlfc.runtime.initialization import untrained_weights
from dlfc.runtime.plain import run_graph
from dlfc.runtime.profile import Profile, profile
from dlfc.runtime.scheduled import Executor
from dlfc.runtime.threads import this_machine
from dlfc.runtime.weights import WeightSource, load_weights, save_weights

Runner = Callable[[Mapping[str, np.ndarray]], dict[str, Array]]


class Model:
    """Call it on a batch, from any number of threads. Each result is the caller's own."""

    def __init__(
        self,
        program: Program,
        weights: WeightSource | None = None,
        *,
        seed: int = 0,
        optimize: bool = True,
        threads: int | None = None,
    ) -> None:
        if not isinstance(seed, Integral) or seed < 0:
            raise Error(f"seed must be a whole number from 0, but it is {seed!r}")
        self.program: Program = program
        self._optimize: bool = optimize
        self._target: Target = this_machine(threads)
        self._weights: dict[str, Array] = (
            untrained_weights(program, seed) if weights is None else load_weights(program, weights)
        )
        self._constants: Constants = Constants(self._weights)
        self._layer_runner: tuple[tuple[str, ...], Runner] | None = None

    @property
    def weights(self) -> Mapping[str, Array]:
        """Every parameter and buffer by name, read-only, in PyTorch's layouts."""
        return MappingProxyType(self._weights)

    def __call__(self, x: Feed) -> Array | dict[str, Array]:
        """`x` is N×C×H×W for any N. Several inputs or outputs are dicts by name."""
        outputs = self.outputs(x)
        return outputs if len(outputs) > 1 else next(iter(outputs.values()))

    def outputs(self, x: Feed) -> dict[str, Array]:
        """The results by name, even if there is only one."""
        return self._runner(checked_feeds(self.program, x))

    def activations(self, x: Feed, layers: Iterable[str] | None = None) -> dict[str, Array]:
        """The result of every layer by name, or of the named layers, blocks and groups."""
        names = tuple(self.program.layers if layers is None else layers)
        # As outputs, these values are kept out of reach of the passes that would fold them away.
        cached = self._layer_runner
        if not cached or cached[0] != names:
            results = {name: self.program.result_named(name).result for name in names}
            graph = self.program.graph.with_outputs(results)
            cached = self._layer_runner = (names, self._runner_for(graph))
        return cached[1](checked_feeds(self.program, x))

    def profile(self, x: Feed) -> Profile:
        """Where the time of a warm call goes, kernel by kernel."""
        if not isinstance(self._runner, Executor):
            raise Error("only the optimized NumPy path can be profiled")
        return profile(self._runner, checked_feeds(self.program, x))

    def export(self, path: PathLike) -> None:
        """Write an ONNX file with a symbolic batch axis."""
        from dlfc.runtime.exporting import export

        export(self.program, self._constants, path, optimize=self._optimize)

    def save(self, path: PathLike) -> None:
        """Write the weights as a safetensors file."""
        save_weights(self._weights, path)

    @cached_property
    def _runner(self) -> Runner:
        return self._runner_for(self.program.graph)

    def _runner_for(self, graph: Graph) -> Runner:
        if self._optimize:
            return Executor(graph, self._constants, self._target)
        return partial(run_graph, graph, self._weights)

    def __repr__(self) -> str:
        return f"<Model {self.program.name}: {self.program.params:,} parameters>"
