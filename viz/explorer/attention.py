"""The data of the Attention tab: every head's weights, in a byte each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import isqrt
from typing import Any

import numpy as np

from dlfc.viz.explorer.steps import MOST_STEPS, encoded, patches_data, steps_data
from dlfc.viz.reports.steps import NamedSteps

MOST_WEIGHTS = 6 * 2**20  # of all the layers together, which is room for all of ViT-B/16's
FULL_WEIGHT = 255


@dataclass(frozen=True)
class Heads:
    """Those of one `attend` layer."""

    name: str
    count: int
    queries: NamedSteps
    keys: NamedSteps
    causal: bool
    weights: Callable[[], np.ndarray]  # heads × queries × keys


def attention_data(layers: Sequence[Heads]) -> dict[str, Any] | None:
    if not layers:
        return None
    room = MOST_WEIGHTS // sum(layer.count for layer in layers)  # for each head
    side = min(max(isqrt(room), 1), MOST_STEPS)
    every = list(dict.fromkeys(steps for each in layers for steps in (each.queries, each.keys)))
    shown = {steps: len(steps) if steps.grid else min(len(steps), side) for steps in every}
    return {
        "steps": [steps_data(steps, range(shown[steps])) | patches_data(steps) for steps in every],
        "layers": [
            {
                "name": layer.name,
                "heads": layer.count,
                "causal": layer.causal,
                "queries": every.index(layer.queries),
                "keys": every.index(layer.keys),
                **_weights(layer, shown[layer.queries], shown[layer.keys], room),
            }
            for layer in layers
        ],
    }


def _weights(layer: Heads, queries: int, keys: int, room: int) -> dict[str, Any]:
    """A byte holds √(w/largest), so that the many small weights keep their differences."""
    rows = _spread(layer.queries, room // keys) if layer.queries.grid else list(range(queries))
    weights = layer.weights()[:, rows, :keys]
    is_finite = bool(np.isfinite(weights).all())
    weights = np.nan_to_num(weights)
    largest = weights.max(axis=2, keepdims=True)
    fractions = np.divide(weights, largest, out=np.zeros_like(weights), where=largest > 0)
    levels = np.maximum(np.round(np.sqrt(fractions) * FULL_WEIGHT), weights > 0)  # 0 is "hidden"
    return {
        "rows": rows,
        "finite": is_finite,
        "largest": encoded(largest, "<f4"),
        "cells": encoded(levels, "u1"),
    }


def _spread(steps: NamedSteps, most: int) -> list[int]:
    """The class tokens, and as fine a lattice of the patches as there is room for."""
    assert steps.grid
    patches = steps.leading + np.arange(len(steps) - steps.leading).reshape(steps.grid)
    stride = 1
    while patches[::stride, ::stride].size > max(most - steps.leading, 1):
        stride += 1
    return [*range(steps.leading), *patches[::stride, ::stride].ravel().tolist()]
