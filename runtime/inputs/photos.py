"""Photos as people have them, fitted to an `image` input."""

import os
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from dlfc.compiler.diagnostics import Error
from dlfc.compiler.files import PathLike, file_errors
from dlfc.compiler.ir import Shape
from dlfc.compiler.notation import counted, listed, times
from dlfc.compiler.program import Layer
from dlfc.runtime.arrays import Array
from dlfc.runtime.pixel_scalings import PIXEL_SCALINGS

# Pillow knows more, but hands some of them (EPS) to other programs.
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "PPM")
MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}  # by the number of channels
GREY_MODES = ("1", "L", "LA")


def photos_in(folder: Path, tell: Callable[[str], None]) -> list[Path]:
    """The images in a folder and its subfolders, in sorted order, without hidden files."""
    others: list[str] = []
    photos = [Path(photo) for photo in find_photos(folder, others)]
    if not photos:
        raise Error(f"{folder} holds no images")
    tell_skipped(folder, others, tell)
    return photos


def find_photos(folder: PathLike, others: list[str]) -> Iterator[str]:
    """Paths are plain strings, as there may be millions. Other files' names join `others`."""
    for entry in visible_entries(folder):
        if entry.is_dir(follow_symlinks=False):  # a link could lead in a circle
            yield from find_photos(entry.path, others)
        elif is_photo(entry):
            yield entry.path
        else:
            others.append(entry.name)


def visible_entries(folder: PathLike) -> list[os.DirEntry[str]]:
    with file_errors("read", folder), os.scandir(folder) as entries:
        visible = [entry for entry in entries if not entry.name.startswith((".", "__MACOSX"))]
    return sorted(visible, key=lambda entry: entry.name)


def is_photo(entry: os.DirEntry[str]) -> bool:
    with file_errors("read", entry.path):
        return entry.name.lower().endswith(_suffixes()) and entry.is_file()


@cache
def _suffixes() -> tuple[str, ...]:
    return tuple(
        suffix for suffix, kind in Image.registered_extensions().items() if kind in FORMATS
    )


def tell_skipped(folder: Path, others: list[str], tell: Callable[[str], None]) -> None:
    if others:
        tell(f"{folder}: skipped {counted(len(others), 'other file')}: {listed(others, most=4)}")


def takes_photos(layer: Layer) -> bool:
    return layer.kind == "image" and layer.shape[0] in MODES


def read_photo(
    layer: Layer, path: Path, tell: Callable[[str], None], scaling: str | None = None
) -> Array:
    """For an `image`, C×H×W from 0 to 255. For a `tensor`, in its order and the named scaling."""
    if not takes_photos(layer):
        _decode(path, [])  # a file that is no photo at all has its own error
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


def fitted_pixels(path: Path, shape: Shape) -> tuple[np.ndarray, list[str]]:
    """A photo as bytes of the shape C×H×W, and what that took."""
    channels, height, width = shape
    changes: list[str] = []
    image = _eight_bits(_decode(path, changes), path, changes)
    image = _with_size(_with_channels(image, channels, changes), width, height, changes)
    return np.asarray(image).reshape(height, width, channels).transpose(2, 0, 1), changes


def natural_shape(path: Path) -> Shape:
    """C×H×W of the photo as it is, upright."""
    image = _eight_bits(_decode(path, []), path, [])
    return 1 if image.mode in GREY_MODES else 3, image.height, image.width


def _decode(path: Path, changes: list[str]) -> Image.Image:
    with file_errors("read", path), path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about odd metadata, or sizes that are merely large
        try:
            image = Image.open(file, formats=FORMATS)
            if image.getexif().get(ExifTags.Base.Orientation, 1) in range(2, 9):
                changes.append("turned upright as its EXIF data says")
            return ImageOps.exif_transpose(image)
        except UnidentifiedImageError:
            raise Error(
                f"{path} is not an image that dlfc reads",
                help=f"inputs are {listed(FORMATS, 'or')} images, folders, .npy, .npz or .csv",
            ) from None
        except Image.DecompressionBombError as error:
            raise Error(
                f"{path} is past the limit on an image's size", notes=[str(error)]
            ) from None
        except (OSError, ValueError, SyntaxError, EOFError, TypeError) as error:
            raise Error(f"{path} is truncated or damaged", notes=[str(error)]) from None


def _eight_bits(image: Image.Image, path: Path, changes: list[str]) -> Image.Image:
    """Pillow's own conversion would clip 16-bit grey at 255, leaving nearly everything white."""
    if not image.mode.startswith(("I", "F")):
        return image
    values = np.asarray(image)
    if image.mode == "F" or values.min() < 0 or values.max() > 0xFFFF:
        raise Error(
            f"{path} has 32-bit pixels, which do not say what value is white",
            help="save it with 8 or 16 bits, or pass an .npy array of values from 0 to 255",
        )
    changes.append("16 bits scaled to 0–255")
    return Image.fromarray(np.round(values / 257).astype(np.uint8))


def _with_channels(image: Image.Image, channels: int, changes: list[str]) -> Image.Image:
    was_grey = image.mode in GREY_MODES
    if image.mode == "P":
        changes.append("palette expanded")
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if channels in (1, 3) and image.getchannel("A").getextrema() != (255, 255):
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
            changes.append("transparent parts put on white")
    else:
        image = image.convert("L" if was_grey else "RGB")
    if was_grey != (channels < 3):
        changes.append("grey repeated as red, green and blue" if was_grey else "turned grey")
    return image.convert(MODES[channels])


def _with_size(image: Image.Image, width: int, height: int, changes: list[str]) -> Image.Image:
    """The largest centred part with the input's proportions, so that nothing is stretched."""
    scale = min(image.width / width, image.height / height)
    kept = max(1, round(width * scale)), max(1, round(height * scale))
    if kept != image.size:
        changes.append(f"cropped from {_size(image.size)} to its centre {_size(kept)}")
        left, top = (image.width - kept[0]) // 2, (image.height - kept[1]) // 2
        image = image.crop((left, top, left + kept[0], top + kept[1]))
    if kept != (width, height):
        changes.append(f"resized from {_size(kept)} to {_size((width, height))} (bicubic)")
    return image.resize((width, height), Image.Resampling.BICUBIC)


def _size(width_and_height: tuple[int, int]) -> str:
    return times(reversed(width_and_height))  # height first, as everywhere in dlfc
