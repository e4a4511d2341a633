"""CIFAR-10's binary version. A record is a label, then the red, green and blue planes."""

import re
import tarfile
from collections.abc import Iterable
from math import prod
from pathlib import Path, PurePosixPath

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import utf8_errors
from dlfc.compiler.base.notation import listed
from dlfc.runtime.data.dataset import Dataset, Split, split_of
from dlfc.runtime.data.formats.streams import PIECE_BYTES, open_unpacked, read_up_to
from dlfc.runtime.data.notes import Tell

BATCH_NAME = re.compile(r"(data_batch_\d+|test_batch)\.bin")
TRAINING_BATCHES = [f"data_batch_{number}.bin" for number in range(1, 6)]
TEST_BATCH = "test_batch.bin"
NAMES_FILE = "batches.meta.txt"

IMAGE = (3, 32, 32)
RECORD_BYTES = 1 + prod(IMAGE)
CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")

Contents = dict[str, bytearray]  # by the file's name


def read_cifar_files(paths: Iterable[Path], folder: Path, tell: Tell) -> Dataset:
    contents = {}
    names = folder / NAMES_FILE
    for path in [*paths, names] if names.is_file() else paths:
        with open_unpacked(path) as (stream, most_bytes):
            contents[path.name] = read_up_to(stream, most_bytes)
    return _dataset(contents, folder, tell)


def read_cifar_archive(path: Path, tell: Tell) -> Dataset:
    """Members are read into memory, so no path in the archive ever reaches the disk."""
    contents = {}
    with (
        open_unpacked(path) as (stream, most_bytes),
        tarfile.open(fileobj=stream, mode="r:") as archive,
    ):
        for member in archive:
            name = PurePosixPath(member.name).name
            if not 0 <= member.size <= most_bytes:
                raise tarfile.ReadError(f"{name} claims to have {member.size:,} bytes")
            wanted = member.isfile() and (BATCH_NAME.fullmatch(name) or name == NAMES_FILE)
            if wanted and (file := archive.extractfile(member)):
                contents[name] = read_up_to(file, member.size)
        while stream.read(PIECE_BYTES):  # gzip verifies its checksum only at the very end
            pass
    if not set(contents) - {NAMES_FILE}:
        raise Error(
            f"{path} holds no CIFAR-10 binaries, such as {TRAINING_BATCHES[0]}",
            help="get CIFAR-10's binary version, as its Python version is pickled; "
            "unpack any other archive first",
        )
    return _dataset(contents, path, tell)


def _dataset(contents: Contents, place: Path, tell: Tell) -> Dataset:
    classes = _class_names(contents.pop(NAMES_FILE, None), place / NAMES_FILE)
    missing = [name for name in TRAINING_BATCHES if name not in contents]
    if 0 < len(missing) < len(TRAINING_BATCHES):
        tell(f"{place}: reading CIFAR-10 without {listed(missing)}")
    records = {
        name: _records(contents[name], len(classes), place / name) for name in sorted(contents)
    }
    test = [records.pop(TEST_BATCH)] if TEST_BATCH in records else []
    return Dataset.of(_split(list(records.values())), _split(test), classes=classes)


def _class_names(content: bytearray | None, path: Path) -> tuple[str, ...]:
    with utf8_errors(path):
        lines = (content or b"").decode("utf-8-sig").splitlines()
    return tuple(line.strip() for line in lines if line.strip()) or CLASSES


def _records(content: bytearray, class_count: int, path: Path) -> np.ndarray:
    if not content or len(content) % RECORD_BYTES:
        raise Error(
            f"{path} is truncated or not a CIFAR-10 binary: "
            f"its {len(content):,} bytes are not whole records of {RECORD_BYTES:,}"
        )
    records = np.frombuffer(content, np.uint8).reshape(-1, RECORD_BYTES)
    if (highest := records[:, 0].max()) >= class_count:
        raise Error(
            f"{path} has the label {highest}, but the named classes are 0 to {class_count - 1}",
            help=f"if the file is sound, list every class in {NAMES_FILE}, one to a line",
        )
    return records


def _split(batches: list[np.ndarray]) -> Split | None:
    if not batches:
        return None
    images = np.concatenate([records[:, 1:] for records in batches]).reshape(-1, *IMAGE)
    return split_of(images, np.concatenate([records[:, 0] for records in batches], dtype=np.int64))
