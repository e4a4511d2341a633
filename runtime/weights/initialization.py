"""Untrained weights, scaled so that a signal neither vanishes nor explodes on its way through."""

import zlib
from math import sqrt

import numpy as np

from dlfc.compiler.ir.program import (
    Category,
    DeclaredWeight,
    Effect,
    Layer,
    Normal,
    Program,
    VarianceScaling,
)
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.weights import check_size

FEW_COLUMNS = 256
SMALL = 0.4  # at GPT-2's width of 768, this gives about its σ of 0.02
RECTIFIERS = (Effect.RECTIFIES, Effect.ZEROES)


def untrained_weights(program: Program, seed: int) -> dict[str, Array]:
    check_size(program)
    rectified = _before_a_rectifier(program) - _first_on_a_vector(program)
    transformer = _transformer_variances(program)

    def variance(weight: DeclaredWeight) -> float | None:
        if isinstance(rule := weight.initializer, Normal):
            return transformer.get(weight.name, rule.variance)
        if not isinstance(rule, VarianceScaling):
            return None
        # He: a ReLU discards half the variance. Glorot: a compromise between both directions.
        is_rectified = program.layers[weight.owner] in rectified
        usual = 2 / rule.fan_in if is_rectified else 2 / (rule.fan_in + rule.fan_out)
        return transformer.get(weight.name, usual)

    return {name: _draw(weight, seed, variance(weight)) for name, weight in program.weights.items()}


def _draw(weight: DeclaredWeight, seed: int, variance: float | None) -> Array:
    if variance is None:
        array = np.full(weight.shape, weight.initializer, np.float32)
    else:
        # Each weight has its own stream, so that adding a layer leaves the others as they were.
        generator = np.random.default_rng([seed, zlib.crc32(weight.name.encode())])
        array = generator.standard_normal(weight.shape, dtype=np.float32)
        array *= sqrt(variance)
    array.flags.writeable = False
    return array


def _transformer_variances(program: Program) -> dict[str, float]:
    """Attention, and a table that also gives the scores, need smaller weights than the usual.

    With a variance of 0.4/width, attention starts nearly even and the scores nearly equal. The last
    layer of each of n residual branches gets 1/n of that, so that their sum does not grow with n.
    """
    layers = program.layers.values()
    if not any(layer.kind in ("attend", "unembed") for layer in layers):
        return {}
    sums = [layer for layer in layers if layer.kind == "add" and layer.result.type.is_sequence]
    last_of_a_branch = {source.computed_by for layer in sums for source in layer.sources}
    variances = {}
    for layer in layers:
        if layer.category is Category.EMBEDDING or (
            layer.kind == "dense" and layer.result.type.is_sequence
        ):
            is_last = (
                layer.kind == "dense"
                and layer in last_of_a_branch
                and len(program.users[layer]) == 1
            )
            for weight in layer.own_weights[:1]:
                variances[weight.name] = SMALL / weight.shape[-1] / (len(sums) if is_last else 1)
    return variances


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
