"""Two things that go wrong inside a network in training: units die, and gradients vanish."""

from math import hypot

import numpy as np

from dlfc.compiler.ir.program import Effect, Layer, Program
from dlfc.runtime.backends.bound_weights import BoundWeights
from dlfc.runtime.data.dataset import Split
from dlfc.runtime.data.splits import limited
from dlfc.runtime.training.evaluation import batches
from dlfc.runtime.training.loop import TrainingLoop

MOST_SAMPLES = 5_000


def firing_units(layer: Layer, values: np.ndarray) -> np.ndarray:
    """Which units are not 0 throughout this batch. It has a sample's axes, the others of size 1."""
    unit_axis = 1 + (layer.sources[0].facts.units_axis or 0) % (values.ndim - 1)
    if layer.result.type.is_sequence:  # its padding is 0, and so never fires
        unit_axis = 2
    others = tuple(axis for axis in range(values.ndim) if axis != unit_axis)
    return np.asarray(np.any(values != 0, others, keepdims=True)[0])


def dead_units(
    program: Program, weights: BoundWeights, split: Split
) -> tuple[dict[str, tuple[int, int]], int]:
    """For each ReLU layer, how many units gave 0 on every sample and how many it has; and the
    number of samples that were tried.

    A unit of a convolution is a whole channel. A dead one gets no gradient, so it stays dead.
    """
    layers = {n: each for n, each in program.layers.items() if each.facts.effect is Effect.ZEROES}
    if not layers:
        return {}, 0
    graph = program.graph.with_outputs({name: layer.result for name, layer in layers.items()})
    run, tried = weights.runner_for(graph), limited(split, MOST_SAMPLES)
    fired = dict.fromkeys(layers, np.zeros(1, bool))
    for batch in batches(tried, [node.type for node in graph.results]):
        for name, values in run(batch.arrays()).items():
            fired[name] = fired[name] | firing_units(layers[name], values)
    dead = {name: (int(np.count_nonzero(~units)), units.size) for name, units in fired.items()}
    return dead, len(tried)


@np.errstate(all="ignore")
def gradient_norms(program: Program, loop: TrainingLoop) -> dict[str, float]:
    """√(Σ g²) over each layer's parameters as they are now, always on the same batch."""
    batch = limited(loop.train, loop.batches[0].stop)
    gradients = loop.backprop.probe(loop.inputs_for(batch), loop.settings.seed)
    norms: dict[str, float] = {}
    for name, weight in program.weights.items():
        if name in gradients:
            own = float(np.linalg.norm(gradients[name]))
            norms[weight.owner] = hypot(norms.get(weight.owner, 0), own)
    return norms
