"""The weights that a model starts with: untrained ones, stored ones, or some of each."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.ir.program import Program
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.weights import WeightSource, load_weights, weights_named
from dlfc.runtime.weights.data_names import DataNames
from dlfc.runtime.weights.initialization import untrained_weights


@dataclass(frozen=True)
class Start:
    weights: Mapping[str, Array]
    names: DataNames  # those that the weights depend on
    seed: int
    file: Path | None = None  # that they were read from
    reset: Sequence[str] = ()  # the layers that were not taken from it


def start_from(
    program: Program, source: WeightSource | None, names: DataNames, reset: Sequence[str], seed: int
) -> Start:
    if not isinstance(seed, Integral) or seed < 0:
        raise Error(f"seed must be a whole number from 0, but it is {seed!r}")
    if source is None:
        if reset:
            raise Error("reset needs weights: without them, every layer starts untrained")
        return Start(untrained_weights(program, seed), names, seed)
    untrained = weights_named(program, reset)
    weights = load_weights(program, source, without=untrained)
    if untrained:
        weights, in_order = untrained_weights(program, seed) | weights, list(program.weights)
        if in_order[0] in untrained:  # a new first layer may read any columns
            names = replace(names, columns=None)
        if in_order[-1] in untrained:  # a new last layer may predict anything
            names = DataNames(columns=names.columns)
    file = Path(source) if isinstance(source, str | os.PathLike) else None
    return Start(weights, names, seed, file, reset)
