"""NumPy files: `x` and `y`, Keras's `x_train` … `y_test`, or an array for each input."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import utf8_errors
from dlfc.compiler.base.notation import listed, times
from dlfc.runtime.data.dataset import Split
from dlfc.runtime.data.feeds import real_numbers
from dlfc.runtime.data.labels import class_numbers, classes_of, quoted
from dlfc.runtime.data.notes import Tell
from dlfc.runtime.data.source import SAMPLES, Source, from_halves, split_of
from dlfc.runtime.inputs.arrays import Archive, open_npy, open_npz
from dlfc.runtime.inputs.table_cells import LARGEST, MISSING

TARGETS, SPANS, CLASSES = "y", "spans", "classes"
Keys = Mapping[str, str]  # the file's own key for each input, and for the targets if it has them


def read_npy_source(path: Path) -> Source:
    return Source(split_of(_numbers(open_npy(path), str(path)), None))


def read_npz_source(path: Path, input_names: Sequence[str], tell: Tell) -> Source:
    with open_npz(path) as archive:
        halves = _halves(archive.keys, input_names, path)
        splits = [_split(archive, keys, path) for keys in halves]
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
    train, test = [*splits, None][:2]
    if train is not None and test is not None:
        _check_alike(train, test, path)
    return from_halves(train, test, classes)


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


def _halves(found: list[str], input_names: Sequence[str], path: Path) -> list[Keys]:
    """The keys of the training samples, and then of the test samples if there are any."""
    if len(input_names) > 1 and TARGETS in input_names:
        raise Error(f"`{TARGETS}` in {path} stands for the targets", help="rename that input")
    if len(found) == 1 and len(input_names) == 1 and found != [TARGETS]:
        return [{SAMPLES: found[0]}]  # whatever it is called
    train = _keys(found, input_names, "_train") or _keys(found, input_names, "")
    halves = [keys for keys in (train, _keys(found, input_names, "_test")) if keys]
    inputs = input_names if len(input_names) > 1 else [SAMPLES]
    needed = [*inputs, TARGETS] if any(TARGETS in keys for keys in halves) else inputs
    for keys in halves or [{}]:
        if missing := [name for name in needed if name not in keys]:
            beside = f" to go with {quoted(keys.values())}" if keys else ""
            raise Error(
                f"{path} has no array for `{missing[0]}`{beside}",
                notes=[f"it has {quoted(found) or 'no arrays'}"],
                help=f"save {quoted([*inputs, TARGETS])}, or each with `_train` and with `_test`",
            )
    return halves


def _keys(found: list[str], input_names: Sequence[str], suffix: str) -> Keys:
    spellings = {name: [name] for name in input_names}
    if len(input_names) == 1:
        spellings = {SAMPLES: [SAMPLES, SAMPLES.upper(), *input_names]}
    spellings[TARGETS] = [TARGETS, TARGETS.upper()]
    present = {
        name: [word + suffix for word in words if word + suffix in found]
        for name, words in spellings.items()
    }
    return {name: keys[0] for name, keys in present.items() if keys}


def _split(archive: Archive, keys: Keys, path: Path) -> Split:
    arrays = {}
    for name, key in keys.items():
        array, source = archive[key], f"`{key}` in {path}"
        is_text = name == TARGETS and array.dtype.kind in "US"
        arrays[name] = _labels(array, source) if is_text else _numbers(array, source)
    if len(set(map(len, arrays.values()))) > 1:
        sizes = listed(f"`{keys[name]}` has {len(array):,}" for name, array in arrays.items())
        raise Error(f"the arrays in {path} need the same number of samples, but {sizes}")
    targets = arrays.pop(TARGETS, None)
    return Split.of(arrays, targets)


def _numbers(array: np.ndarray, source: str) -> np.ndarray:
    array = real_numbers(array, source)
    if not array.ndim or not array.size:
        raise Error(f"{source} holds no samples: it is {times(array.shape) or 'a single number'}")
    if array.dtype.kind == "f" and not _are_usable(array):
        row = next(row for row in range(len(array)) if not _are_usable(array[row]))
        found = "too large for float32" if np.isfinite(array[row]).all() else "NaN or infinite"
        raise Error(
            f"{source} holds values that are {found}, first in the sample at index {row}",
            help="remove such samples, or fill in their values",
        )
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
