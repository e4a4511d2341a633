"""IDX files, MNIST's format: a header of big-endian sizes, then a byte for each value."""

import hashlib
import re
import struct
from collections.abc import Iterable
from math import prod
from pathlib import Path

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import counted, listed, times
from dlfc.runtime.data.dataset import Dataset, Split, split_of
from dlfc.runtime.data.formats.streams import open_unpacked, read_up_to

IDX_NAME = re.compile(
    r"(?P<set>[^.]*?)(?P<half>train|t10k|test)-(?P<content>images|labels)[-.]idx[13]-ubyte(\.gz)?",
    re.IGNORECASE,
)
UNSIGNED_BYTES = 0x08

DIGITS = tuple("0123456789")
CLOTHES = (
    *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
    *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
)

# The MD5 checksums of unpacked label files, by which a folder's classes get their names.
MNIST_TRAIN_LABELS = "a25bea736e30d166cdddb491f175f624"
MNIST_TEST_LABELS = "27ae3e4e09519cfbb04c329615203637"
FASHION_TRAIN_LABELS = "9018921c3c673c538a1fc5bad174d6f9"
FASHION_TEST_LABELS = "15d484375f8d13e6eb1aabb0c3f46965"
KNOWN_LABELS = {
    MNIST_TRAIN_LABELS: DIGITS,
    MNIST_TEST_LABELS: DIGITS,
    FASHION_TRAIN_LABELS: CLOTHES,
    FASHION_TEST_LABELS: CLOTHES,
}


def read_idx(paths: Iterable[Path]) -> Dataset:
    """The files of one set, with names that match `IDX_NAME`."""
    halves = {half: _read_half(files) for half, files in _by_half(paths).items()}
    known = {classes for _, classes in halves.values()}
    splits = {half: split for half, (split, _) in halves.items()}
    classes = known.pop() if len(known) == 1 else None
    return Dataset.of(splits.get("train"), splits.get("test"), classes=classes)


def _by_half(paths: Iterable[Path]) -> dict[str, dict[str, Path]]:
    matches = [(path, match) for path in paths if (match := IDX_NAME.fullmatch(path.name))]
    if len(sets := sorted({f"{match['set']}*" for _, match in matches})) > 1:
        raise Error(
            f"{matches[0][0].parent} holds the IDX files of several sets: {listed(sets)}",
            help="move the files of one to a folder of their own",
        )
    halves: dict[str, dict[str, Path]] = {}
    for path, match in matches:
        half = "train" if match["half"].lower() == "train" else "test"
        halves.setdefault(half, {}).setdefault(match["content"].lower(), path)
    return halves


def _read_half(files: dict[str, Path]) -> tuple[Split, tuple[str, ...] | None]:
    if len(files) == 1:
        lacking = "labels" if "images" in files else "images"
        raise Error(f"{next(iter(files.values()))} has no IDX file of {lacking} beside it")
    labels, header = _read_array(files["labels"], "labels", axes=1)
    images, _ = _read_array(files["images"], "images", axes=3)
    if len(images) != len(labels):
        raise Error(
            f"{files['images']} has {counted(len(images), 'image')}, "
            f"but {files['labels'].name} has {counted(len(labels), 'label')}"
        )
    checksum = hashlib.md5(header + labels.tobytes(), usedforsecurity=False).hexdigest()
    return split_of(images[:, np.newaxis], labels.astype(np.int64)), KNOWN_LABELS.get(checksum)


def _read_array(path: Path, content: str, axes: int) -> tuple[np.ndarray, bytes]:
    """The values, and the header as it stood."""
    form = struct.Struct(f">4s{axes}I")
    magic = bytes([0, 0, UNSIGNED_BYTES, axes])
    with open_unpacked(path) as (stream, most_bytes):
        header = stream.read(form.size)
        if len(header) < form.size or not header.startswith(magic):
            raise Error(
                f"{path} is not an IDX file of {content}",
                notes=[f"one starts with the bytes {magic.hex(' ')} and {counted(axes, 'size')}"],
            )
        shape = form.unpack(header)[1:]
        size = prod(shape)
        if not size:
            raise Error(f"{path} holds no {content}")
        # Asking for a byte too many finds a surplus, and makes gzip verify its checksum.
        values = read_up_to(stream, size + 1) if size <= most_bytes else b""
    if len(values) != size:
        raise Error(
            f"{path} is truncated or damaged: its header claims {times(shape)} values, "
            f"but it holds {'more' if len(values) > size else 'fewer'}"
        )
    return np.frombuffer(values, np.uint8).reshape(shape), header
