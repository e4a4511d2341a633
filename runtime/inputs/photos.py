"""Photos as people have them, fitted to an `image` input."""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from dlfc.compiler.diagnostics import Error
from dlfc.compiler.files import file_errors
from dlfc.compiler.notation import counted, listed, times
from dlfc.compiler.program import Layer
from dlfc.runtime.arrays import Array

# Pillow knows more, but hands some of them (EPS) to other programs.
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "PPM")
MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}  # by the number of channels


def photos_in(folder: Path, tell: Callable[[str], None]) -> list[Path]:
    """The images in a folder and its subfolders, in sorted order, without hidden files."""
    suffixes = {suffix for suffix, kind in Image.registered_extensions().items() if kind in FORMATS}
    with file_errors("read", folder):
        files = sorted(
            path
            for path in folder.rglob("*")
            if path.is_file() and not any(p.startswith(".") for p in path.relative_to(folder).parts)
        )
    photos = [path for path in files if path.suffix.lower() in suffixes]
    if not photos:
        raise Error(f"{folder} holds no images")
    if others := [path.name for path in files if path.suffix.lower() not in suffixes]:
        tell(f"{folder}: skipped {counted(len(others), 'other file')}: {listed(others, most=4)}")
    return photos


def read_photo(layer: Layer, path: Path, tell: Callable[[str], None]) -> Array:
    """C×H×W, from 0 to 255."""
    changes: list[str] = []
    image = _decode(path, changes)
    if layer.kind != "image" or layer.shape[0] not in MODES:
        raise Error(
            f"{path} is a photo, but the input `{layer.name}` is {layer.call}",
            layer.span,
            help="declare `input image(height, width, rgb)` or `gray`, or pass an .npy array",
        )
    channels, height, width = layer.shape
    image = _with_channels(_eight_bits(image, path, changes), channels, changes)
    image = _with_size(image, width, height, changes)
    if changes:
        tell(f"{path}: {', '.join(changes)}")
    return np.asarray(image, np.float32).reshape(height, width, channels).transpose(2, 0, 1)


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
    was_grey = image.mode in ("1", "L", "LA")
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
