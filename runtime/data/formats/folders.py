"""Folders of images: `IMAGE`, `CLASS/IMAGE`, or either of those inside `train` and `test`."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from PIL import Image

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import PathLike, file_errors
from dlfc.compiler.base.notation import counted, listed
from dlfc.runtime.data.dataset import Dataset, Split, split_of
from dlfc.runtime.data.formats.photos import FORMATS, Photos
from dlfc.runtime.data.labels import class_numbers, classes_of, quoted
from dlfc.runtime.data.notes import Tell

TRAIN_FOLDERS = ("train", "training")
TEST_FOLDERS = ("test", "testing", "val", "valid", "validation")  # in order of preference


def read_all_photos(folder: Path, tell: Tell) -> Dataset:
    """The images in a folder and its subfolders, in sorted order and without labels."""
    others: list[str] = []
    paths = list(find_photos(folder, others))
    _tell_skipped(folder, others, tell)
    return Dataset.of(split_of(Photos(paths)))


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


def _tell_skipped(folder: Path, others: list[str], tell: Tell) -> None:
    if others:
        tell(f"{folder}: skipped {counted(len(others), 'other file')}: {listed(others, most=4)}")


@dataclass(frozen=True)
class _Listing:
    folder: Path
    paths: list[str]
    labels: list[str]  # each path's class folder, or none at all


def read_image_folder(folder: Path, tell: Tell) -> Dataset:
    train_folder, *test_folders = _split_folders(folder) or [folder]
    train = _listing(train_folder, tell)
    test = _test_listing(test_folders, bool(train.labels), tell)
    used = (train.folder, test.folder if test else None)
    if train_folder != folder and (
        unused := [f.name for f in _subfolders(folder) if f not in used]
    ):
        tell(f"{folder}: did not use {quoted(unused)}")
    classes = classes_of(train.labels, str(train.folder), tell) or None
    photos = Photos(train.paths)
    test_split = _split(test, Photos(test.paths, photos.shape), classes) if test else None
    return Dataset.of(_split(train, photos, classes), test_split, classes=classes)


def has_images_in_subfolders(folder: Path) -> bool:
    return any(any(find_photos(inner, [])) for inner in _subfolders(folder))


def _subfolders(folder: Path) -> list[Path]:
    return [Path(entry.path) for entry in visible_entries(folder) if entry.is_dir()]


def _split_folders(folder: Path) -> list[Path]:
    """The folder to train on, then those that could be tested on. Empty, if these are classes."""
    inner = {path.name.lower(): path for path in _subfolders(folder)}
    tests = [inner[name] for name in TEST_FOLDERS if name in inner]
    splits = [inner[name] for name in TRAIN_FOLDERS if name in inner][:1] + tests
    # Beside `bus` and `car`, a `train` that holds only images is a class.
    are_splits = len(splits) == len(inner) or len(splits) > 1 or any(map(_subfolders, splits))
    has_training = len(splits) > len(tests) or len(splits) == len(inner)
    return splits if are_splits and has_training else []


def _listing(folder: Path, tell: Tell) -> _Listing:
    paths, labels, loose, empty = [], [], [], []
    others: list[str] = []
    for entry in visible_entries(folder):
        if not entry.is_dir():
            loose += [entry.path] if is_photo(entry) else []
            others += [] if is_photo(entry) else [entry.name]
        elif photos := list(find_photos(entry.path, others)):
            paths += photos
            labels += [entry.name] * len(photos)
        else:
            empty.append(entry.name)
    if not paths and not loose:
        raise Error(f"{folder} holds no images")
    _tell_skipped(folder, others, tell)
    if empty:
        tell(f"{folder}: skipped {counted(len(empty), 'folder')} without images: {quoted(empty)}")
    if paths and loose:
        _leave_out_loose(folder, len(loose), len(paths), tell)
    return _Listing(folder, paths or loose, labels)


def _leave_out_loose(folder: Path, loose: int, classed: int, tell: Tell) -> None:
    images = f"{counted(loose, 'image')} outside any class's folder"
    if loose >= classed:
        raise Error(
            f"{folder} has {images}, and {classed:,} inside one",
            help="put every image in the folder of its class, or have no subfolders at all",
        )
    tell(f"{folder}: skipped {images}")


def _test_listing(folders: list[Path], needs_classes: bool, tell: Tell) -> _Listing | None:
    for folder in folders:
        if needs_classes and not has_images_in_subfolders(folder):
            tell(f"{folder} has no images in class folders, so it cannot be the test split")
        else:
            return _listing(folder, tell)
    return None


def _split(listing: _Listing, photos: Photos, classes: tuple[str, ...] | None) -> Split:
    if not listing.labels:
        return split_of(photos, None)
    if classes is None:
        raise Error(f"{listing.folder} has class folders, but the training images have none")
    return split_of(photos, class_numbers(listing.labels, classes, str(listing.folder)))
