"""A network with its weights."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import PathLike
from dlfc.compiler.ir import Graph
from dlfc.compiler.ir.program import Program
from dlfc.compiler.schedule.plan import Target
from dlfc.runtime.backends.arrays import Array, Runner
from dlfc.runtime.backends.bound_weights import BoundWeights
from dlfc.runtime.backends.onnx.engine import Engine, engine_for
from dlfc.runtime.backends.scheduled import Executor
from dlfc.runtime.backends.scheduled.blas import this_machine
from dlfc.runtime.backends.scheduled.profile import Profile, profile
from dlfc.runtime.data.dataset import Split
from dlfc.runtime.data.feeds import Feed, checked_feeds
from dlfc.runtime.training.backprop import Backprop
from dlfc.runtime.training.evaluation import Evaluation, evaluate
from dlfc.runtime.training.loop import State, Training, by_column
from dlfc.runtime.training.settings import Settings
from dlfc.runtime.training.splits import checked_split, with_validation
from dlfc.runtime.training.task import Task, task_for
from dlfc.runtime.weights import WeightSource, load_weights, save_weights, stored_names
from dlfc.runtime.weights.data_names import DataNames
from dlfc.runtime.weights.initialization import untrained_weights

if TYPE_CHECKING:
    from dlfc.viz.explorer import Page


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
        backend: str | None = None,
        device: str = "cpu",
        names: DataNames | None = None,
    ) -> None:
        program.check_complete()
        if not isinstance(seed, Integral) or seed < 0:
            raise Error(f"seed must be a whole number from 0, but it is {seed!r}")
        self.program: Program = program
        names = names or stored_names(weights)
        self.classes: Sequence[str] | None = names.classes
        self.columns: Sequence[str] | None = names.columns  # of the table that it was trained on
        self.names: DataNames = names  # the rest of what was saved with the weights
        self.is_trained: bool = weights is not None
        self.optimize: bool = optimize
        self._seed: int = seed
        self._fits: int = 0  # each call of `fit` shuffles and drops out in its own way
        machine = this_machine(threads)
        self._target: Target | None = machine if optimize else None
        self._engine: Engine | None = engine_for(backend, device, machine.threads, optimize)
        self._bound: BoundWeights
        self._bind(
            untrained_weights(program, seed) if weights is None else load_weights(program, weights)
        )

    @property
    def weights(self) -> Mapping[str, Array]:
        """Every parameter and buffer by name, read-only, in PyTorch's layouts."""
        return MappingProxyType(self._bound.weights)

    def __call__(self, x: Feed) -> Array | dict[str, Array]:
        """`x` is N×C×H×W for any N. Several inputs or outputs are dicts by name."""
        outputs = self.outputs(x)
        return outputs if len(outputs) > 1 else next(iter(outputs.values()))

    def outputs(self, x: Feed) -> dict[str, Array]:
        """The results by name, even if there is only one."""
        return self._bound.runner(checked_feeds(self.program, x))

    def activations(self, x: Feed, layers: Iterable[str] | None = None) -> dict[str, Array]:
        """The result of every layer by name, or of the named layers, blocks and groups."""
        names = tuple(self.program.layers if layers is None else layers)
        return self._bound.layer_runner(names)(checked_feeds(self.program, x))

    def profile(self, x: Feed) -> Profile:
        """Where the time of a warm call goes, kernel by kernel."""
        if not isinstance(runner := self._bound.runner, Executor):
            raise Error("only the optimized NumPy path can be profiled")
        return profile(runner, checked_feeds(self.program, x))

    def gradients(
        self, x: Feed, labels: ArrayLike | None = None, loss: str | None = None
    ) -> tuple[float, dict[str, Array]]:
        """The batch's mean loss in training mode, and its gradient for every parameter by name.

        It changes nothing. Without `loss`, that is chosen from the network and the labels.
        """
        split = checked_split(self.program, x, labels)
        task = task_for(self.program, split.targets, loss)
        idle, weights = self._idle, self.weights
        backprop = idle.pop(task, None)  # a call that overlaps this one makes its own
        if backprop is None:
            # Winograd's larger rounding error would put more values on the wrong side of a ReLU's
            # corner. That is harmless in training, but these gradients are for inspection.
            target = self._target and replace(self._target, without=frozenset({"winograd"}))
            backprop = Backprop(self.program, weights, task, target)
        value, _ = backprop(split, self._seed, step=1)
        found = backprop.every_gradient(self.program)
        idle.clear()
        idle[task] = backprop
        return value, found

    def fit(
        self,
        x: Feed,
        labels: ArrayLike | None = None,
        *,
        validation: float | tuple[Feed, ArrayLike | None] = 0,
        **settings: Any,
    ) -> dict[str, list[float]]:
        """Train, and return the history: `loss`, `accuracy` and so on, each a list by epoch.

        The settings are the options of `dlfc train`. `validation` is a share of the samples, or
        `(x, labels)`. After an error or Ctrl-C, the model has the last finished epoch's weights.
        """
        chosen = Settings.of(**{"seed": self._seed + self._fits, **settings})
        split = checked_split(self.program, x, labels)
        task = task_for(self.program, split.targets, chosen.loss)
        judged: Split | None
        if isinstance(validation, tuple) and len(validation) == 2:
            train, judged = split, checked_split(self.program, *validation)
            task.check_fits(self.program, judged.targets)
        else:
            train, judged = with_validation(split, validation)
        start = State(self._bound.weights)
        training = Training(self.program, start, task, chosen, train, judged, self._target)
        self._fits += 1
        for state in training.epochs():
            self._bind(state.result)
            self.is_trained, self.names = True, replace(self.names, loss=task.objective.loss)
        return by_column(training.state.history)

    def evaluate(
        self, x: Feed, labels: ArrayLike | None = None, loss: str | None = None
    ) -> Evaluation:
        """The `loss`, and for a classifier the `accuracy` and the `confusion` matrix.

        Without `loss`, it is the one that the weights were trained with, if they say.
        """
        split = checked_split(self.program, x, labels)
        task = task_for(self.program, split.targets, loss or self.names.loss)
        return evaluate(self.runner_for(task.objective.forward(self.program.graph)), task, split)

    def runner_for(self, graph: Graph) -> Runner:
        """Runs any graph over this network's weights, such as one cut short at the logits."""
        return self._bound.runner_for(graph)

    def explore(self, x: Feed | None = None, *, name: str = "The input") -> "Page":
        """The explorer's page, to `save` as HTML. It follows the first sample of `x`, if given."""
        from dlfc.exploring import explore

        inputs = None if x is None else checked_feeds(self.program, x)
        return explore(
            self.program, self.weights, inputs, name, self._saved_names(), self.is_trained
        )

    def export(self, path: PathLike) -> bool:
        """Write an ONNX file with a symbolic batch axis, once ONNX Runtime's results for it have
        agreed with NumPy's. False if a value is too large to try that."""
        from dlfc.runtime.backends.onnx.exporting import export

        metadata = self._saved_names().metadata()
        return export(self.program, self.weights, path, metadata, optimize=self.optimize)

    def save(self, path: PathLike) -> None:
        """Write the weights, and any names of classes and columns, as a safetensors file."""
        save_weights(self._bound.weights, path, self._saved_names())

    def _saved_names(self) -> DataNames:
        return replace(self.names, classes=self.classes, columns=self.columns)

    def _bind(self, weights: Mapping[str, Array]) -> None:
        """One assignment, so that a call on another thread sees old weights or new, never both."""
        self._bound = BoundWeights(self.program, weights, self._target, self._engine)
        self._idle: dict[Task, Backprop] = {}  # kept from the last call of `gradients`

    def __repr__(self) -> str:
        return f"<Model {self.program.name}: {self.program.params:,} parameters>"
