"""Photos as upright 8-bit pixels of a given shape, decoded only when a batch needs them."""

import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from math import ceil, prod
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import file_errors
from dlfc.compiler.base.notation import listed, times
from dlfc.compiler.ir import Shape
from dlfc.runtime.backends.cores import default_threads
from dlfc.runtime.data.notes import Tell

# Pillow knows more, but hands some of them (EPS) to other programs.
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "PPM")
MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}  # by the number of channels
GREY_MODES = ("1", "L", "LA")

CACHE_BYTES = 512 * 2**20  # photos that fit in this, all together, are decoded only once
DECODERS = min(4, default_threads())
THREADED_FILE_BYTES = 16 * 2**10  # smaller files spend their time in Python, where threads queue
EXAMINED_PHOTOS = 8


class PhotoError(Error):
    """One photo cannot be read. The others may still be good."""


OnDamage = Callable[[str, Error], None]  # is told of a photo that is left out, and why


def converted_pixels(path: Path, shape: Shape) -> tuple[np.ndarray, list[str]]:
    """A photo as bytes of the shape C×H×W, and a list of what was done to it."""
    channels, height, width = shape
    changes: list[str] = []
    image = _decode(path, changes)
    image = _with_size(_with_channels(image, channels, changes), width, height, changes)
    return np.asarray(image).reshape(height, width, channels).transpose(2, 0, 1), changes


def natural_shape(path: Path) -> Shape:
    """C×H×W of the photo as it is, upright."""
    image = _decode(path, [])
    return 1 if image.mode in GREY_MODES else 3, image.height, image.width


def _decode(path: Path, changes: list[str]) -> Image.Image:
    try:
        return _upright_image(path, changes)
    except Error as error:
        raise PhotoError.of(error.diagnostics) from None


def _upright_image(path: Path, changes: list[str]) -> Image.Image:
    with file_errors("read", path), path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about odd metadata, or sizes that are merely large
        try:
            image = Image.open(file, formats=FORMATS)
            if image.getexif().get(ExifTags.Base.Orientation, 1) in range(2, 9):
                changes.append("turned upright as its EXIF data says")
            bits = getattr(image, "tag_v2", {}).get(ExifTags.Base.BitsPerSample, (16,))[0]
            ImageOps.exif_transpose(image, in_place=True)  # which also decodes it
            return _eight_bits(image, bits, path, changes)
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
            raise Error(
                f"{path} is truncated or damaged",
                notes=[str(error)],
                help="replace it, or move it away",
            ) from None


def _eight_bits(image: Image.Image, bits: int, path: Path, changes: list[str]) -> Image.Image:
    """Pillow's own conversion would clip 16-bit grey at 255, leaving nearly everything white."""
    if not image.mode.startswith(("I", "F")):
        return image
    values = np.asarray(image)
    if bits > 16 and 255 < values.max() < 2**16:  # Pillow and others save 16 bits so
        bits = 16
    if image.mode != "F" and bits <= 16 and values.min() >= 0:
        changes.append(f"{bits} bits scaled to 0–255")
        return Image.fromarray(np.round(values * (255 / (2**bits - 1))).astype(np.uint8))
    # Nobody fills the range of 32 bits, so only the values can say what white is. Floats that
    # reach no higher than 1 may well mean 1 as white.
    are_bytes = (values == values.clip(0, 255).round()).all()
    if not are_bytes or (image.mode == "F" and values.max() == 1):
        raise Error(
            f"{path} has pixels from {values.min():g} to {values.max():g}, "
            "and does not say what value is white",
            help="save it with 8 or 16 bits, or pass an .npy array of values from 0 to 255",
        )
    return Image.fromarray(values.astype(np.uint8))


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
        image = _in_mode(image, "L" if was_grey else "RGB")
    if was_grey != (channels < 3):
        changes.append("grey repeated as red, green and blue" if was_grey else "turned grey")
    return _in_mode(image, MODES[channels])


def _in_mode(image: Image.Image, mode: str) -> Image.Image:
    return image if image.mode == mode else image.convert(mode)  # which would copy it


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


class Photos:
    """`Samples` of bytes, each converted to `shape` (C×H×W): by default, the first photo's."""

    def __init__(
        self,
        paths: Sequence[str],
        shape: Shape | None = None,
        as_input: Callable[[np.ndarray], np.ndarray] | None = None,  # for what is no `image`
    ) -> None:
        self.paths = paths
        self._shape = shape
        self._as_input = as_input
        self._is_kept = np.zeros(len(paths), bool)

    def __len__(self) -> int:
        return len(self.paths)

    @cached_property
    def shape(self) -> Shape:
        return self._shape or natural_shape(Path(self.paths[0]))

    def __getitem__(self, rows: np.ndarray, /) -> np.ndarray:
        if len(self) * prod(self.shape) > CACHE_BYTES:
            return self._finished(self._decoded(rows))
        new = np.unique(rows[~self._is_kept[rows]])
        self._kept[new] = self._decoded(new)
        self._is_kept[new] = True
        return self._finished(self._kept[rows])

    def read_once(
        self, rows: np.ndarray, tell: Tell, on_damage: OnDamage
    ) -> tuple[list[str], np.ndarray]:
        """The paths and the samples of those that can be read. It keeps none of them, and tells
        what was done to each."""
        batch, outcomes = self._attempted(rows)
        good = []
        for place, (row, outcome) in enumerate(zip(rows, outcomes, strict=True)):
            if isinstance(outcome, PhotoError):
                on_damage(self.paths[row], outcome)
                continue
            good.append(place)
            if outcome:
                tell(f"{self.paths[row]}: {', '.join(outcome)}")
        return [self.paths[row] for row in rows[good]], self._finished(batch[good])

    def _finished(self, batch: np.ndarray) -> np.ndarray:
        return np.array([*map(self._as_input, batch)]) if self._as_input else batch

    @cached_property
    def _kept(self) -> np.ndarray:
        return np.empty((len(self), *self.shape), np.uint8)

    @cached_property
    def _is_worth_threads(self) -> bool:
        with file_errors("read", self.paths[0]):
            return Path(self.paths[0]).stat().st_size >= THREADED_FILE_BYTES

    def _decoded(self, rows: np.ndarray) -> np.ndarray:
        batch, outcomes = self._attempted(rows)
        for outcome in outcomes:
            if isinstance(outcome, PhotoError):
                raise outcome
        return batch

    def _attempted(self, rows: np.ndarray) -> tuple[np.ndarray, list[list[str] | PhotoError]]:
        """The pixels, and for each photo what was done to it or why it could not be read."""
        batch = np.empty((len(rows), *self.shape), np.uint8)

        def decode(place: int) -> list[str] | PhotoError:
            try:
                batch[place], changes = converted_pixels(Path(self.paths[rows[place]]), self.shape)
            except PhotoError as error:
                return error
            return changes

        threads = DECODERS if self._is_worth_threads else 1
        # Each decoding swaps the process's warning filters, and threads restore them out of order.
        with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(threads) as pool:
            return batch, list(pool.map(decode, range(len(rows))))

    def example_of_changes(self) -> str | None:
        """What is done to one of a few photos from across the folder, if anything is."""
        for path in self.paths[:: ceil(len(self) / EXAMINED_PHOTOS)]:
            if changes := converted_pixels(Path(path), self.shape)[1]:
                return f"{path}: {', '.join(changes)}"
        return None
