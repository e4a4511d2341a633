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
    transformer = _transformer_variances(program) | table_variances(program)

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


def table_variances(program: Program) -> dict[str, float]:
    """A table's rows are values of size 1, so that the positions added to them do not drown them.

    But a table that also gives the scores must be small, so that they start nearly equal. So must
    one that the network multiplies by √width. The learned positions are then as small.
    """
    tables = [layer for layer in program.layers.values() if layer.category is Category.EMBEDDING]
    is_tied = any(layer.kind == "unembed" for layer in program.layers.values())
    users = (user for x in tables if x.kind == "embedding" for user in program.users[x])
    if not is_tied and not any(user.category is Category.SCALING for user in users):
        return {}
    return {w.name: SMALL / w.shape[-1] for layer in tables for w in layer.own_weights}


def _transformer_variances(program: Program) -> dict[str, float]:
    """Beside attention, the dense layers on sequences need smaller weights than the usual.

    With a variance of 0.4/fan_in, attention starts nearly even. The last layer of each of n
    residual branches gets 1/n of that, so that their sum does not grow with n.
    """
    layers = program.layers.values()
    if not any(layer.category is Category.ATTENTION for layer in layers):
        return {}
    on_sequences = [layer for layer in layers if layer.result.type.is_sequence]
    sums = [layer for layer in on_sequences if layer.kind == "add"]
    merged = (source for layer in sums for source in layer.sources)
    last_of_a_branch = {source.computed_by for source in merged if _has_one_user(program, source)}
    return {
        weight.name: SMALL / weight.shape[-1] / (len(sums) if layer in last_of_a_branch else 1)
        for layer in on_sequences
        if layer.kind == "dense"
        for weight in layer.own_weights[:1]
    }


def _has_one_user(program: Program, layer: Layer) -> bool:
    """The values of a shortcut have a second one: the branch beside it."""
    while len(program.users[layer]) == 1 and layer.passes_on:
        layer = layer.sources[0]
    return len(program.users[layer]) == 1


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
