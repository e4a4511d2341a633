"""Warnings for a network that will train without an error, but badly."""

import numpy as np

from dlfc.compiler.analysis.scaling import scales_its_input
from dlfc.compiler.ir.program import Layer, Program
from dlfc.runtime.data.dataset import Split
from dlfc.runtime.data.notes import LOGGER
from dlfc.runtime.data.ranges import BRIGHT, sample_of
from dlfc.runtime.data.scaling import FEWEST_PIXELS
from dlfc.runtime.weights.start import Start


def warn_of_unscaled_pixels(program: Program, start: Start, samples: Split, is_table: bool) -> None:
    """Untrained weights suit values of about size 1. With values a hundred times as large, training
    starts from a huge loss and often ends with worse answers."""
    if start.file or start.reset or not start.record.untrained:
        return  # weights that were given may have learned from just such pixels
    for name, layer in program.inputs.items():
        may_be_pixels = layer.kind == "image" or not is_table
        if may_be_pixels and not layer.tokens and not scales_its_input(program, name):
            _warn_if_pixels(layer, sample_of(samples)[name])


def _warn_if_pixels(layer: Layer, array: np.ndarray) -> None:
    if layer.kind == "image":
        bright = array.max() >= BRIGHT
    else:  # other inputs must look more surely like pixels
        bright = layer.result.type.size >= FEWEST_PIXELS and array.max() == 255
    if bright and 0 <= array.min() <= array.max() <= 255:
        LOGGER.warning(
            "warning: pixels of 0 to 255 reach the first weights unscaled, which trains badly\n"
            "  help: write `rescale(1/255)` after `%s`, on line %d",
            f"input {layer.call}",
            layer.span.line,
        )


def warn_of_chained_norms(program: Program) -> None:
    """Training measures μ and σ² for each use of a batch norm, but weights hold only one pair."""
    for layer in program.layers.values():
        if layer.shares and any(not weight.trainable for weight in layer.weights):
            first = program.layers[layer.shares].result
            if first in program.graph.needed_for([layer.result]):
                LOGGER.warning(
                    "warning: %s reuses the batch norm %s on values that have passed through it, "
                    "so it will do far worse outside training\n  help: use `layernorm` there",
                    layer.name,
                    layer.shares,
                )
                return
