"""Folders of images: `IMAGE`, `CLASS/IMAGE`, or either of those inside `train` and `test`."""

from dataclasses import dataclass
from pathlib import Path

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import counted
from dlfc.runtime.data.dataset import Split
from dlfc.runtime.data.labels import class_numbers, classes_of, quoted
from dlfc.runtime.data.notes import Tell
from dlfc.runtime.data.photos import Photos
from dlfc.runtime.data.source import Source, split_of
from dlfc.runtime.inputs.photo_folders import find_photos, is_photo, tell_skipped, visible_entries

TRAIN_FOLDERS = ("train", "training")
TEST_FOLDERS = ("test", "testing", "val", "valid", "validation")  # in order of preference


@dataclass(frozen=True)
class _Listing:
    folder: Path
    paths: list[str]
    labels: list[str]  # each path's class folder, or none at all


def read_image_folder(folder: Path, tell: Tell) -> Source:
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
    return Source(_split(train, photos, classes), test_split, classes)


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
    tell_skipped(folder, others, tell)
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
