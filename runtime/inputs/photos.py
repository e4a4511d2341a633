"""A photo as the value of a network's input: in its order of axes, and in its scaling."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import listed
from dlfc.compiler.ir import Shape
from dlfc.compiler.ir.program import Layer
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.data.notes import Tell
from dlfc.runtime.data.pixel_scalings import PIXEL_SCALINGS
from dlfc.runtime.inputs.photo_pixels import MODES, decode, fitted_pixels


def takes_photos(layer: Layer) -> bool:
    return layer.kind == "image" and layer.shape[0] in MODES


def read_photo(layer: Layer, path: Path, tell: Tell, scaling: str | None = None) -> Array:
    """For an `image`, C×H×W from 0 to 255. For a `tensor`, in its order and the named scaling."""
    if not takes_photos(layer):
        decode(path, [])  # a file that is no photo at all has its own error
    shape, as_input = photo_form(layer, path, scaling)
    pixels, changes = fitted_pixels(path, shape)
    if changes:
        tell(f"{path}: {', '.join(changes)}")
    return as_input(pixels)


def photo_form(
    layer: Layer, path: Path, scaling: str | None
) -> tuple[Shape, Callable[[np.ndarray], Array]]:
    """The C×H×W that a photo is fitted to, and what turns its pixels into the input's values."""
    if takes_photos(layer) and scaling:
        raise Error(f"`{layer.name}` is an image, and the network scales it", help="omit --pixels")
    axes = (0, 1, 2) if takes_photos(layer) else _tensor_axes(layer, path, scaling)

    def as_input(pixels: np.ndarray) -> Array:
        values = _scaled(pixels, scaling) if scaling else pixels
        return values.transpose(*np.argsort(axes)).reshape(layer.shape).astype(np.float32)

    return tuple((1, *layer.shape)[-3:][axis] for axis in axes), as_input


def _tensor_axes(layer: Layer, path: Path, scaling: str | None) -> Shape:
    """Where the channels, the rows and the columns are."""
    whole = (1, *layer.shape)[-3:]
    problem = f"{path} is a photo, but the input `{layer.name}` is {layer.call}"
    candidates = {2: [(0, 1, 2)], 3: [(0, 1, 2), (2, 0, 1)]}.get(len(layer.shape), [])
    orders = [axes for axes in candidates if whole[axes[0]] in (1, 3)]
    if layer.kind != "tensor" or len(orders) != 1:
        help = "declare `input image(height, width, rgb)` or `gray`, or pass an .npy array"
        raise Error(problem, layer.span, help=help)
    if scaling is None:
        raise Error(
            problem,
            notes=["a tensor does not say how its pixels are scaled, and a guess could be wrong"],
            help=f"give --pixels {listed(PIXEL_SCALINGS, 'or')}; or pass an .npy array",
        )
    return orders[0]


def _scaled(pixels: np.ndarray, name: str) -> np.ndarray:
    scaling = PIXEL_SCALINGS[name]
    if len(scaling.mean) > len(pixels):
        raise Error(f"--pixels {name} is for three channels, but the input has one")
    mean, std = (np.reshape(each, (-1, 1, 1)) for each in (scaling.mean, scaling.std))
    return np.asarray(((pixels[::-1] if scaling.blue_first else pixels) - mean) / std)
