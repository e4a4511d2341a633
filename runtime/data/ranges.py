"""Pixels on the wrong scale: 0 to 1 where a network learned from 0 to 255, or the reverse.

Such a mistake raises no error by itself. The network runs, and only its answers are bad.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.ir.program import Layer, Program
from dlfc.runtime.data.dataset import Split
from dlfc.runtime.data.notes import Tell
from dlfc.runtime.data.scaling import FEWEST_PIXELS
from dlfc.runtime.data.splits import limited

Range = tuple[float, float]

SCALED = 4  # scaled or standardized pixels lie between −4 and 4
BRIGHT = 32  # and unscaled ones reach at least this, unless the photos are nearly black
MEASURED_SAMPLES, QUICK_SAMPLES = 64, 4


def sample_of(split: Split) -> dict[str, np.ndarray]:
    """Enough samples to show their scale."""
    return limited(split, MEASURED_SAMPLES).arrays()


def ranges_of(arrays: Mapping[str, np.ndarray]) -> list[Range]:
    return [(float(array.min()), float(array.max())) for array in arrays.values()]


def check_ranges(
    program: Program, arrays: Mapping[str, np.ndarray], trained: Sequence[Range] | None, tell: Tell
) -> None:
    """Without the ranges of training, there is only the rule that an image's pixels are 0–255."""
    for place, (name, layer) in enumerate(program.inputs.items()):
        array = arrays[name]
        if not array.size or layer.tokens:
            continue
        if trained and place < len(trained):
            # The first few samples nearly always settle it, so a call costs next to nothing more.
            known = trained[place]
            if _remedy(layer, array[:QUICK_SAMPLES], known) and (
                remedy := _remedy(layer, array, known)
            ):
                raise Error(
                    f"`{name}` has values from {array.min():.3g} to {array.max():.3g}, but the "
                    f"weights were trained on values from {known[0]:.3g} to {known[1]:.3g}",
                    help=f"{remedy}; or, if these are right, add --allow-mismatch",
                )
        elif (
            layer.kind == "image"
            and _is_scaled(array[:QUICK_SAMPLES])
            and 0 <= array.min() <= array.max() <= 1
        ):
            tell(f"`{name}` has values from 0 to 1 only, but an image's pixels are 0–255")


def _remedy(layer: Layer, array: np.ndarray, trained: Range) -> str | None:
    """What to do, if the values are pixels on another scale than those of training."""
    is_image, (low, high) = layer.kind == "image", trained
    if not is_image and layer.result.type.size < FEWEST_PIXELS:
        return None
    bright = BRIGHT if is_image else 250  # other inputs must look more surely like pixels
    if low >= 0 and bright <= high <= 255 and _is_scaled(array):
        how = "multiply them by 255" if array.min() >= 0 else "leave out their normalization"
        return f"{how}, since these weights take pixels from 0 to 255"
    if max(-low, high) <= SCALED and bright <= array.max() <= 255 and array.min() >= 0:
        return "divide them by 255" if low >= 0 and high <= 1 else "scale them as for training"
    return None


def _is_scaled(array: np.ndarray) -> bool:
    """A dark photo has small values too, but they are whole numbers."""
    if array.dtype.kind != "f" or not (high := array.max()) <= SCALED:
        return False
    return bool((high <= 2 or array.min() < 0) and (array != np.round(array)).any())
