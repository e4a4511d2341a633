"""Running the training graph: one batch in, every gradient out."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from math import prod

import numpy as np

from dlfc.compiler import ops
from dlfc.compiler.analysis.augmentation import layers_that_move_the_target
from dlfc.compiler.autodiff import LOSS, SCORES, TARGET, statistics_graph, training_graph
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.ir import Graph
from dlfc.compiler.ir.program import Layer, Program
from dlfc.compiler.schedule.plan import Target
from dlfc.runtime.backends.arrays import Array, Runner
from dlfc.runtime.backends.constants import Constants
from dlfc.runtime.backends.plain import run_graph
from dlfc.runtime.backends.plain.kernels import take
from dlfc.runtime.backends.scheduled import Executor, MutableArrays
from dlfc.runtime.data.dataset import Split
from dlfc.runtime.training.optimizers import Parameters
from dlfc.runtime.training.task import Task

DROPOUT_STREAM = 1  # keeps its random numbers apart from those of the shuffle
AUGMENTATION_STREAM = 2


class Backprop:
    """It works on its own copy of the weights. Without a `target`, it takes the plain path."""

    def __init__(
        self,
        program: Program,
        weights: Mapping[str, Array],
        task: Task,
        target: Target | None,
        frozen: Collection[str] = (),
    ) -> None:
        self.task, self._forward = task, task.objective.forward(program.graph)
        self._trainable = {name for name in weights if name not in frozen}
        self.step = training_graph(program, task.objective, frozen, optimize=bool(target))
        self._followed = {x.name for x in layers_that_move_the_target(program, task.objective)}
        self.parameters = Parameters(weights, self.step.gradients)
        statistics = {name: weights[name].copy() for name in self.step.statistics}
        self._changing = self.parameters.weights | statistics
        self._target = target and replace(target, trained=frozenset(self._changing))
        self.weights = {**weights, **self._changing}
        self._constants, self._loss = Constants(weights), np.zeros((), np.float32)
        gradients = {self.step.gradients[n]: g for n, g in self.parameters.gradients.items()}
        self.run = self.runner(self.step.graph, {LOSS: self._loss, **gradients, **statistics})
        self._vector_norm = _norm_of_a_vector(program, statistics)

    @property
    def smallest_batch(self) -> int:
        """A batch norm on a vector has no variance to measure in a single sample."""
        return 2 if self._vector_norm else 1

    def __call__(self, batch: Split, seed: int, step: int) -> tuple[float, Array]:
        """The loss and the scores. It also sets the gradient and moves the running statistics."""
        if len(batch) < self.smallest_batch and self._vector_norm:
            raise Error(
                f"{self._vector_norm.name} cannot measure a variance on a batch of one sample",
                self._vector_norm.span,
                help="use larger batches, or `layernorm`",
            )
        scores = self.run(self.inputs(batch, seed, step))[SCORES]
        return float(self._loss), scores

    def inputs(self, batch: Split, seed: int, step: int) -> dict[str, np.ndarray]:
        targets = {} if batch.targets is None else {TARGET: self.targets(batch, seed, step)}
        random = self._masks(len(batch), seed, step) | self._indices(len(batch), seed, step)
        return batch.arrays() | targets | random

    def targets(self, batch: Split, seed: int, step: int) -> np.ndarray:
        """As the loss takes them. Those with a value for each pixel move as the input does."""
        assert batch.targets is not None
        targets = self.task.encoded(batch.targets)
        if self._followed:
            for name, indices in self._indices(len(batch), seed, step).items():
                if (use := self.step.indices[name]).layer in self._followed:
                    targets = take(ops.Take(use.axis), targets, indices)
        return targets

    def probe(self, batch: Split, seed: int) -> dict[str, Array]:
        """The gradients, with nothing changed."""
        statistics = {name: self.weights[name].copy() for name in self.step.statistics}
        self(batch, seed, step=0)
        for name, array in statistics.items():
            self.weights[name][...] = array
        return self.parameters.gradients

    def measure_statistics(self, batches: Iterable[Split]) -> None:
        """Replace the running statistics by their means over these batches, at today's weights.

        A moving average remembers its start at μ = 0 and σ² = 1, and weights that have changed
        since. After few steps it is far from the statistics that training normalized with.
        """
        if not self.step.statistics:
            return
        run, results = self._statistics_runner
        sums, samples = {name: np.zeros(array.shape) for name, array in results.items()}, 0
        for batch in batches:
            run(batch.arrays())
            samples += len(batch)
            for name, total in sums.items():
                total += results[name] * np.float64(len(batch))
        for name, total in sums.items():
            self.weights[name][...] = total / samples

    @cached_property
    def _statistics_runner(self) -> tuple[Runner, dict[str, Array]]:
        results = {name: np.empty_like(self.weights[name]) for name in self.step.statistics}
        return self.runner(statistics_graph(self._forward, self._trainable), results), results

    def runner(self, graph: Graph, results: Mapping[str, Array] | None = None) -> Runner:
        """Runs any graph on the weights as they are at the time of the call."""
        if self._target is None:
            return partial(_run_plainly, partial(run_graph, graph, self.weights), results or {})
        mutable = MutableArrays(self._changing, results or {})
        return Executor(graph, self._constants, self._target, mutable)

    def every_gradient(self, program: Program) -> dict[str, Array]:
        """Copies, in the order of the layers. A parameter that reaches no loss has zeros."""
        found = self.parameters.gradients
        return {
            name: found[name].copy() if name in found else np.zeros(weight.shape, np.float32)
            for name, weight in program.weights.items()
            if weight.trainable
        }

    def snapshot(self) -> dict[str, Array]:
        """The weights as they are now, in read-only arrays that no later step changes."""
        copies = {name: array.copy() for name, array in self._changing.items()}
        for array in copies.values():
            array.flags.writeable = False
        return self.weights | copies

    def _masks(self, samples: int, seed: int, step: int) -> dict[str, np.ndarray]:
        """They depend on the seed, the step and the sample's place, and never on the tiling."""
        masks = {}
        for number, (name, rate) in enumerate(self.step.dropout_rates.items()):
            generator = np.random.default_rng([seed, DROPOUT_STREAM, step, number])
            shape = (samples, *self.step.graph.inputs[name].shape)
            masks[name] = generator.random(shape, np.float32) >= rate
        return masks

    def _indices(self, samples: int, seed: int, step: int) -> dict[str, np.ndarray]:
        """The rows or columns that augmentation takes from each sample. Seeded as the masks are."""
        indices = {}
        for number, (name, use) in enumerate(self.step.indices.items()):
            generator = np.random.default_rng([seed, AUGMENTATION_STREAM, step, number])
            shape = self.step.graph.inputs[name].shape
            cells = np.arange(prod(shape))
            if isinstance(use.op, ops.RandomShift):
                most = use.op.distances[use.axis - 1]
                shifts = generator.integers(-most, most, (samples, 1), endpoint=True)
                sources = np.clip(cells - shifts, 0, cells[-1])  # beyond the edge, it repeats
            else:
                sources = np.where(generator.random((samples, 1)) < 0.5, cells[::-1], cells)
            indices[name] = sources.reshape(samples, *shape)
        return indices


def _norm_of_a_vector(program: Program, statistics: Collection[str]) -> Layer | None:
    """A batch norm in training mode that gets only one cell of each channel from a sample."""
    for layer in program.layers.values():
        measures = any(weight.name in statistics for weight in layer.weights)
        if measures and layer.result.type.size == layer.result.type.features:
            return layer
    return None


def _run_plainly(
    run: Runner, results: Mapping[str, Array], inputs: Mapping[str, np.ndarray]
) -> dict[str, Array]:
    outputs = run(inputs)
    for name, array in results.items():
        array[...] = outputs.pop(name)
    return outputs
