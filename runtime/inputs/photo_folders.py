"""Finding the photos in a folder."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from PIL import Image

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import PathLike, file_errors
from dlfc.compiler.base.notation import counted, listed
from dlfc.runtime.data.notes import Tell
from dlfc.runtime.inputs.photo_pixels import FORMATS


def photos_in(folder: Path, tell: Tell) -> list[Path]:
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


def tell_skipped(folder: Path, others: list[str], tell: Tell) -> None:
    if others:
        tell(f"{folder}: skipped {counted(len(others), 'other file')}: {listed(others, most=4)}")
