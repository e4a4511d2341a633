"""Untrained weights, scaled so that a signal neither fades nor explodes on its way through."""

import zlib
from math import sqrt

import numpy as np

from dlfc.compiler.ir.program import Category, DeclaredWeight, Fans, Layer, Program
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.weights import check_size

RELU_LIKE = ("relu", "relu6", "leaky_relu", "prelu", "elu", "gelu", "silu", "hardswish")


def untrained_weights(program: Program, seed: int) -> dict[str, Array]:
    check_size(program)
    rectified = _before_a_rectifier(program)
    return {
        name: _draw(weight, seed, program.layers[weight.owner] in rectified)
        for name, weight in program.weights.items()
    }


def _draw(weight: DeclaredWeight, seed: int, rectified: bool) -> Array:
    if isinstance(fans := weight.start, Fans):
        # He: a ReLU discards half the variance. Glorot: a compromise between both directions.
        variance = 2 / fans.inputs if rectified else 2 / (fans.inputs + fans.outputs)
        # Each weight has its own stream, so that adding a layer leaves the others as they were.
        generator = np.random.default_rng([seed, zlib.crc32(weight.name.encode())])
        array = generator.standard_normal(weight.shape, dtype=np.float32)
        array *= sqrt(variance)
    else:
        array = np.full(weight.shape, weight.start, np.float32)
    array.flags.writeable = False
    return array


def _before_a_rectifier(program: Program) -> set[Layer]:
    """The layers whose result meets a ReLU-like activation before any other, or any weights."""
    stops = (Category.ACTIVATION, Category.CONVOLUTION, Category.DENSE)
    found: set[Layer] = set()
    for layer in reversed(list(program.layers.values())):
        if layer.kind in RELU_LIKE or (layer in found and layer.category not in stops):
            found.update(layer.sources)
    return found
