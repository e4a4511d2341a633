"""A warning for a network that is about to learn from pixels of 0 to 255.

Untrained weights suit values of about size 1. With values a hundred times as large, training runs
without an error, but it starts from a huge loss and often ends with worse answers.
"""

import numpy as np

from dlfc.compiler.analysis.scaling import scales_its_input
from dlfc.compiler.ir.program import Layer, Program
from dlfc.runtime.data.dataset import Split
from dlfc.runtime.data.notes import LOGGER
from dlfc.runtime.data.ranges import BRIGHT, FEWEST_PIXELS, sample_of
from dlfc.runtime.weights.start import Start


def warn_of_unscaled_pixels(program: Program, start: Start, samples: Split, is_table: bool) -> None:
    if start.file or start.reset or not start.record.untrained:
        return  # weights that were given may have learned from just such pixels
    for name, layer in program.inputs.items():
        may_be_pixels = layer.kind == "image" or not is_table
        if may_be_pixels and not scales_its_input(program, name):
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
