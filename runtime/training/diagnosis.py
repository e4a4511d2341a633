"""Two things that go wrong inside a network in training: units die, and gradients vanish."""

from collections.abc import Mapping
from math import hypot

import numpy as np

from dlfc.compiler.program import Program
from dlfc.runtime.data.dataset import Split
from dlfc.runtime.training.backprop import Backprop
from dlfc.runtime.training.evaluation import batches


def dead_units(program: Program, backprop: Backprop, split: Split) -> dict[str, tuple[int, int]]:
    """For each ReLU layer, how many units gave 0 on every sample, and how many it has.

    A unit of a convolution is a whole channel. A dead one gets no gradient, so it stays dead.
    """
    layers = {n: each for n, each in program.layers.items() if each.kind in ("relu", "relu6")}
    if not layers:
        return {}
    graph = program.graph.with_outputs({name: layer.result for name, layer in layers.items()})
    run, fired = backprop.runner(graph), dict.fromkeys(layers, np.zeros(1, bool))
    for batch in batches(split, graph):
        for name, values in run(batch.arrays()).items():
            unit_axis = values.ndim - 1 if layers[name].sources[0].kind == "dense" else 1
            others = tuple(axis for axis in range(values.ndim) if axis != unit_axis)
            fired[name] = fired[name] | (values.max(others) > 0)
    return {name: (int(np.count_nonzero(~units)), len(units)) for name, units in fired.items()}


def gradient_norms(program: Program, gradients: Mapping[str, np.ndarray]) -> dict[str, float]:
    """√(Σ g²) over each layer's parameters, in the order of the layers."""
    norms: dict[str, float] = {}
    for name, weight in program.weights.items():
        if name in gradients:
            own = float(np.linalg.norm(gradients[name]))
            norms[weight.owner] = hypot(norms.get(weight.owner, 0), own)
    return norms
