"""Choosing the reader for what the user wrote after `--data`."""

import os
from collections.abc import Sequence
from pathlib import Path

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import file_errors
from dlfc.compiler.base.notation import listed
from dlfc.compiler.base.spelling import did_you_mean
from dlfc.runtime.data.arrays import read_npy_source, read_npz_source
from dlfc.runtime.data.cifar import BATCH_NAME, read_cifar_archive, read_cifar_files
from dlfc.runtime.data.folders import has_images_in_subfolders, read_image_folder
from dlfc.runtime.data.idx import IDX_NAME, read_idx
from dlfc.runtime.data.named import NAMED
from dlfc.runtime.data.notes import Tell
from dlfc.runtime.data.source import SAMPLES, Source
from dlfc.runtime.data.tables import read_csv
from dlfc.runtime.inputs.photo_folders import find_photos, visible_entries

TABLES = (".csv", ".tsv", ".txt", ".data")
ARCHIVES = (".tar.gz", ".tgz", ".tar")
KINDS = "a folder of images, IDX files or CIFAR-10 binaries, an .npz or .npy file, or a CSV file"


def read_source(
    name: str,
    *,
    target: Sequence[str] = (),
    ignore: Sequence[str] = (),
    trained_on: Sequence[str] = (),
    input_names: Sequence[str] = (SAMPLES,),
    tell: Tell,
) -> Source:
    """A named set or a path. `input_names` are the arrays to look for in an `.npz` file."""
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's own raises for `~nobody`)
    try:
        with file_errors("read", name):
            if _means_named_set(name, path, tell):
                _refuse_columns(name, target, ignore)
                return NAMED[name](tell)
            if not name or not path.exists():
                raise _not_found(name, path)
            if path.suffix.lower() in TABLES and not path.is_dir():
                return read_csv(path, target, ignore, trained_on, tell)
            _refuse_columns(name, target, ignore)
            return (
                _read_folder(path, tell) if path.is_dir() else _read_file(path, input_names, tell)
            )
    except MemoryError:
        raise Error(f"{name} does not fit in memory") from None


def _means_named_set(name: str, path: Path, tell: Tell) -> bool:
    """A folder called `mnist` may be the data, or only where its owner keeps the results."""
    if name not in NAMED or not path.exists():
        return name in NAMED
    if path.is_dir() and (_binaries(path) or has_images_in_subfolders(path)):
        tell(f"reading the folder ./{name}, and not the named set `{name}`")
        return False
    tell(f"using the named set `{name}`; for the path of that name, write ./{name}")
    return True


def _refuse_columns(name: str, target: Sequence[str], ignore: Sequence[str]) -> None:
    if target or ignore:
        option = "--target" if target else "--ignore"
        raise Error(f"{option} names a column of a CSV file, which {name} is not", help="omit it")


def _not_found(name: str, path: Path) -> Error:
    beside = visible_entries(path.parent) if path.parent.is_dir() else []
    near = {entry.name: str(path.parent / entry.name) for entry in beside}
    return Error(
        f"`{name}` is neither a named data set nor a file or folder",
        notes=[f"the named sets are {listed(NAMED)}"],
        help=did_you_mean(name, NAMED) or did_you_mean(path.name, near),
    )


def _binaries(folder: Path) -> list[Path]:
    return [
        Path(entry.path)
        for entry in visible_entries(folder)
        if (IDX_NAME.fullmatch(entry.name) or BATCH_NAME.fullmatch(entry.name)) and entry.is_file()
    ]


def _read_folder(folder: Path, tell: Tell) -> Source:
    binaries = _binaries(folder)
    if batches := [path for path in binaries if BATCH_NAME.fullmatch(path.name)]:
        return read_cifar_files(batches, folder, tell)
    if binaries:
        return read_idx(binaries)
    if not any(find_photos(folder, [])) and not has_images_in_subfolders(folder):
        raise Error(
            f"{folder} holds no images, IDX files or CIFAR-10 binaries", help=_data_inside(folder)
        )
    return read_image_folder(folder, tell)


def _data_inside(folder: Path) -> str:
    """Where the data may be, since downloads tend to unpack into folders of their own."""
    for pattern in ("*", "*/*", "*/*/*"):
        for path in sorted(folder.glob(pattern)):
            if IDX_NAME.fullmatch(path.name) or BATCH_NAME.fullmatch(path.name):
                return f"did you mean `{path.parent}`?"
            if path.name.lower().endswith((".csv", ".tsv", ".npz", *ARCHIVES)):
                return f"did you mean `{path}`?"
            if path.name == "data_batch_1":
                return "CIFAR-10's Python version is pickled: get its binary version"
    return f"give {KINDS}"


def _read_file(path: Path, input_names: Sequence[str], tell: Tell) -> Source:
    name = path.name.lower()
    if name.endswith(".npz"):
        return read_npz_source(path, input_names, tell)
    if name.endswith(".npy"):
        return read_npy_source(path)
    if name.endswith(ARCHIVES):
        return read_cifar_archive(path, tell)
    if name.endswith(".bin"):
        return read_cifar_files([path], path.parent, tell)
    if IDX_NAME.fullmatch(name):
        raise Error(f"{path} is one IDX file of a set", help=f"give its folder, {path.parent}")
    raise Error(f"{path} is not a kind of data that dlfc reads", help=f"give {KINDS}")
