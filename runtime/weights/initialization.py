"""Untrained weights, scaled so that a signal neither vanishes nor explodes on its way through."""

import zlib
from math import sqrt

import numpy as np

from dlfc.compiler.ir.program import DeclaredWeight, Effect, Layer, Program, VarianceScaling
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.weights import check_size

FEW_COLUMNS = 256
RECTIFIERS = (Effect.RECTIFIES, Effect.ZEROES)


def untrained_weights(program: Program, seed: int) -> dict[str, Array]:
    check_size(program)
    rectified = _before_a_rectifier(program) - _first_on_a_vector(program)
    return {
        name: _draw(weight, seed, program.layers[weight.owner] in rectified)
        for name, weight in program.weights.items()
    }


def _draw(weight: DeclaredWeight, seed: int, rectified: bool) -> Array:
    if isinstance(scaling := weight.initializer, VarianceScaling):
        # He: a ReLU discards half the variance. Glorot: a compromise between both directions.
        variance = 2 / scaling.fan_in if rectified else 2 / (scaling.fan_in + scaling.fan_out)
        # Each weight has its own stream, so that adding a layer leaves the others as they were.
        generator = np.random.default_rng([seed, zlib.crc32(weight.name.encode())])
        array = generator.standard_normal(weight.shape, dtype=np.float32)
        array *= sqrt(variance)
    else:
        array = np.full(weight.shape, weight.initializer, np.float32)
    array.flags.writeable = False
    return array


def _first_on_a_vector(program: Program) -> set[Layer]:
    """The layers from a short vector input up to its first weights.

    A table has few columns, so He's 2/fan_in would make these weights large. The network would
    start as a steep random function, which a small set cannot correct between its samples.
    """
    vectors = (layer for layer in program.inputs.values() if len(layer.shape) == 1)
    found = {layer for layer in vectors if layer.shape[0] <= FEW_COLUMNS}
    for layer in program.layers.values():
        if layer.sources and all(
            source in found and source.facts.effect is not Effect.WEIGHTS
            for source in layer.sources
        ):
            found.add(layer)
    return found


def _before_a_rectifier(program: Program) -> set[Layer]:
    """The layers whose result meets a ReLU-like activation before any other, or any weights."""
    stops = (Effect.ACTIVATES, Effect.WEIGHTS)
    found: set[Layer] = set()
    for layer in reversed(list(program.layers.values())):
        if layer.facts.effect in RECTIFIERS or (layer in found and layer.facts.effect not in stops):
            found.update(layer.sources)
    return found
