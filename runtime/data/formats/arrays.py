"""NumPy files: `x` and `y`, Keras's `x_train` … `y_test`, or an array for each input.

Neither `.npy` nor `.npz` is ever unpickled.
"""

import sys
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from math import prod
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import file_errors, utf8_errors
from dlfc.compiler.base.notation import byte_size, listed, times
from dlfc.runtime.data.cells import LARGEST, MISSING
from dlfc.runtime.data.dataset import SAMPLES, Dataset, ReadOptions, Split, split_of
from dlfc.runtime.data.feeds import real_numbers
from dlfc.runtime.data.labels import class_numbers, classes_of, quoted
from dlfc.runtime.data.notes import Tell

_DAMAGE = (ValueError, EOFError, SyntaxError, TokenError, OverflowError, RuntimeError)

TARGETS, SPANS, CLASSES = "y", "spans", "classes"
Keys = Mapping[str, str]  # the file's own key for each input, and for the targets if it has them


@contextmanager
def _array_errors(path: Path) -> Iterator[None]:
    with file_errors("read", path):
        try:
            yield
        except (*_DAMAGE, zipfile.BadZipFile, zlib.error) as error:
            raise Error(
                f"{path} is truncated, damaged or not a NumPy file of numbers", notes=[str(error)]
            ) from None


class Archive:
    """An open `.npz` file."""

    def __init__(self, path: Path, members: zipfile.ZipFile) -> None:
        self._path = path
        self._members = members
        self.keys = [name[:-4] for name in members.namelist() if name.endswith(".npy")]

    def __getitem__(self, key: str) -> np.ndarray:
        source = f"`{key}` in {self._path}"
        entry = self._members.getinfo(f"{key}.npy")
        with self._members.open(entry) as file:
            _check_header(file, entry.file_size, source)
            file.seek(0)
            try:
                array = np.lib.format.read_array(file, allow_pickle=False)
            except MemoryError:
                size = byte_size(entry.file_size)
                raise Error(f"{source} takes {size}, which does not fit in memory") from None
        if array.dtype.kind == "U" and array.size and array.itemsize:
            letters = np.frombuffer(array.tobytes(), f"{array.dtype.byteorder}u4")
            if letters.max() > sys.maxunicode:
                raise Error(f"{source} is damaged: its text is not Unicode")
        return array


def _check_header(file: IO[bytes], size: int, source: str) -> None:
    """NumPy would allocate whatever the header claims before it read any of it."""
    if np.lib.format.read_magic(file) == (1, 0):
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(file)
    if dtype.hasobject:
        raise Error(
            f"{source} holds Python objects, and dlfc never unpickles a file",
            help="convert it with .astype(float), or labels with .astype(str), before saving it",
        )
    if prod(shape) * max(1, dtype.itemsize) > size:
        raise Error(
            f"{source} is truncated or damaged",
            notes=[f"its header claims {times(shape)} values, but it holds {byte_size(size)}"],
        )


def read_npy(path: Path, options: ReadOptions) -> Dataset:
    with _array_errors(path):  # it is mapped into memory, so a false header allocates nothing
        array = np.lib.format.open_memmap(path, mode="r")
    for layer in options.program.inputs.values() if options.program else ():
        if layer.kind == "image" and len(set(layer.shape)) == 1 and array.shape[-3:] == layer.shape:
            raise Error(
                f"{path} is {times(array.shape)} and `{layer.name}` takes N×{times(layer.shape)}, "
                "so its channels could be first or last",
                help=f"save it channels first as `{layer.name}` in an .npz file",
            )
    return Dataset.of(split_of(_numbers(array, str(path), options)))


def read_npz(path: Path, options: ReadOptions) -> Dataset:
    tell = options.tell
    with _array_errors(path), zipfile.ZipFile(path) as members:
        archive = Archive(path, members)
        halves = _halves(archive.keys, options, path)
        splits = [_split(archive, keys, path, options) for keys in halves]
        if options.inference:
            return Dataset.of(*splits)
        extras = {key: archive[key] for key in (SPANS, CLASSES) if key in archive.keys}
    used = {key for keys in halves for key in keys.values()}
    if SPANS in extras.keys() - used and len(splits) == 1:
        splits = [_with_spans(splits[0], extras[SPANS], path)]
        used.add(SPANS)
    classes = _names_of_numbers(extras.get(CLASSES), splits)
    used |= {CLASSES} if classes else set()
    if unused := [key for key in archive.keys if key not in used]:
        tell(f"{path}: did not use {quoted(unused)}")
    if any(split.targets is not None and split.targets.dtype.kind == "U" for split in splits):
        sources = [f"`{keys[TARGETS]}` in {path}" for keys in halves]
        splits, classes = _with_class_numbers(splits, sources, tell)
    _check_alike(splits[0], splits[-1], path)
    return Dataset.of(*splits, classes=classes)


def _with_spans(split: Split, spans: np.ndarray, path: Path) -> Split:
    fits = spans.shape == (len(split), 2) and spans.dtype.kind in "Miu"
    if not fits or not (spans[:, 0] <= spans[:, 1]).all():
        raise Error(f"`{SPANS}` in {path} needs a first and a last day for each sample, N×2")
    return replace(split, spans=spans)


def _names_of_numbers(names: np.ndarray | None, splits: list[Split]) -> tuple[str, ...] | None:
    """If they are a list of texts, and every target is the number of one."""
    if names is None or names.ndim != 1 or names.dtype.kind != "U":
        return None
    targets = [split.targets for split in splits]
    fit = all(
        t is not None
        and t.ndim == 1
        and t.dtype.kind in "iu"
        and 0 <= t.min() <= t.max() < len(names)
        for t in targets
    )
    return tuple(names.tolist()) if fit else None


def _halves(found: list[str], options: ReadOptions, path: Path) -> list[Keys]:
    """The keys of the training samples, and then of the test samples if there are any."""
    spellings = _spellings(found, options, path)
    inputs = [name for name in spellings if options.inference or name != TARGETS]
    if len(found) == len(inputs) == 1 and found[0] not in spellings.get(TARGETS, ()):
        return [{SAMPLES: found[0]}]  # whatever it is called
    train, test, whole = (_keys(found, spellings, suffix) for suffix in ("_train", "_test", ""))
    halves = [keys for keys in (train or whole, test) if keys]
    needed = list(spellings) if any(TARGETS in keys for keys in halves) else inputs
    for keys in halves or [{}]:
        if missing := [name for name in needed if name not in keys]:
            beside = f" to go with {quoted(keys.values())}" if keys else ""
            raise Error(
                f"{path} has no array for `{missing[0]}`{beside}",
                notes=[f"it has {quoted(found) or 'no arrays'}"],
                help=f"save {quoted(spellings)}, or each with `_train` and with `_test`",
            )
    return halves


def _spellings(found: list[str], options: ReadOptions, path: Path) -> dict[str, list[str]]:
    """The keys under which a file may have each input and the targets, the likeliest first."""
    own = options.program.input_keys(found) if options.program else {SAMPLES: SAMPLES}
    spellings = {name: [key] for name, key in own.items()}
    if len(own) == 1:
        usual, named = [SAMPLES, SAMPLES.upper()], list(own.values())
        spellings = {SAMPLES: named + usual if options.inference else usual + named}
    if options.inference:
        return spellings
    if TARGETS in spellings:
        raise Error(f"`{TARGETS}` in {path} stands for the targets", help="rename that input")
    return spellings | {TARGETS: [TARGETS, TARGETS.upper()]}


def _keys(found: list[str], spellings: Mapping[str, list[str]], suffix: str) -> Keys:
    present = {
        name: [word + suffix for word in words if word + suffix in found]
        for name, words in spellings.items()
    }
    return {name: keys[0] for name, keys in present.items() if keys}


def _split(archive: Archive, keys: Keys, path: Path, options: ReadOptions) -> Split:
    arrays = {}
    for name, key in keys.items():
        array, source = archive[key], f"`{key}` in {path}"
        is_text = name == TARGETS and array.dtype.kind in "US" and not options.inference
        arrays[name] = _labels(array, source) if is_text else _numbers(array, source, options)
    if options.inference:  # each array may be one sample, without an axis for the batch
        return Split.of(arrays, None)
    if len(set(map(len, arrays.values()))) > 1:
        sizes = listed(f"`{keys[name]}` has {len(array):,}" for name, array in arrays.items())
        raise Error(f"the arrays in {path} need the same number of samples, but {sizes}")
    targets = arrays.pop(TARGETS, None)
    return Split.of(arrays, targets)


def _numbers(array: np.ndarray, source: str, options: ReadOptions) -> np.ndarray:
    array = real_numbers(array, source)
    if not array.ndim or not array.size:
        raise Error(f"{source} holds no samples: it is {times(array.shape) or 'a single number'}")
    if array.dtype.kind == "f" and not _are_usable(array):
        row = next(row for row in range(len(array)) if not _are_usable(array[row]))
        found = "too large for float32" if np.isfinite(array[row]).all() else "NaN or infinite"
        problem = f"{source} holds values that are {found}, first in the sample at index {row}"
        if not options.inference:
            raise Error(problem, help="remove such samples, or fill in their values")
        options.tell(f"{problem}; they will spoil their samples' results")
    return array


def _are_usable(values: np.ndarray) -> bool:
    """A NaN anywhere makes both extremes NaN, and they need no second array to find."""
    return -LARGEST <= float(values.min()) <= float(values.max()) <= LARGEST


def _labels(array: np.ndarray, source: str) -> np.ndarray:
    if not array.ndim or array.size != len(array):
        raise Error(f"{source} is text, so it needs one class name for each sample")
    with utf8_errors(source):
        labels = np.strings.decode(array, "utf-8") if array.dtype.kind == "S" else array
    for row, label in enumerate(labels.ravel().tolist()):
        if label.strip().lower() in MISSING:
            found = f"`{label}`" if label.strip() else "empty"
            raise Error(f"{source} is {found} at index {row}, where a class name should be")
    return labels.ravel()


def _with_class_numbers(
    splits: list[Split], sources: list[str], tell: Tell
) -> tuple[list[Split], tuple[str, ...]]:
    labels = [np.asarray(split.targets, str).ravel().tolist() for split in splits]
    classes = classes_of(labels[0], sources[0], tell)
    return [
        replace(split, targets=class_numbers(names, classes, source))
        for split, names, source in zip(splits, labels, sources, strict=True)
    ], classes


def _check_alike(train: Split, test: Split, path: Path) -> None:
    if train.targets is None or test.targets is None:
        return
    if train.targets[0].squeeze().shape != test.targets[0].squeeze().shape:
        raise Error(
            f"the training targets in {path} are {times(train.targets.shape)}, "
            f"but the test targets are {times(test.targets.shape)}",
            help="give each sample the same number of target values",
        )
