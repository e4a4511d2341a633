"""Writing files whole or not at all, and turning the system's refusals into clear errors."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dlfc.compiler.base.diagnostics import Error

PathLike = str | os.PathLike[str]

_temporary_folders: set[Path] = set()


@contextmanager
def file_errors(verb: str, path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Error(f"cannot {verb} {path}: {error.strerror or error}") from error


@contextmanager
def utf8_errors(path: object) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise Error(f"{path} is not UTF-8 text", help="save it with the encoding UTF-8") from None


def write_whole(path: PathLike, content: bytes) -> None:
    """Write beside the target and rename, so that a failure leaves an older file as it was."""
    with file_errors("write", path):
        if Path(path).exists() and not Path(path).is_file():
            Path(path).write_bytes(content)  # a pipe or a device must not be replaced
            return
        target = Path(os.path.realpath(path))
        with temporary_folder(target) as folder:
            draft = folder / "draft"
            draft.write_bytes(content)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)


def check_writable(path: Path) -> None:
    """Find out before a long job, and not after it."""
    with file_errors("write", path):
        if path.is_dir():
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
        if path.is_file() or not path.exists():
            with temporary_folder(Path(os.path.realpath(path))):
                pass


@contextmanager
def temporary_folder(target: Path) -> Iterator[Path]:
    """A folder beside the target, in which to write a file before it is renamed to the target."""
    if target.exists() and not os.access(target, os.W_OK):  # a rename would not ask
        raise PermissionError(errno.EACCES, "it is read-only")
    if target.parent.is_file():
        raise NotADirectoryError(errno.ENOTDIR, f"{target.parent.name} is not a folder")
    folder = target.with_name(f".dlfc-{os.urandom(6).hex()}.part")
    _temporary_folders.add(folder)
    try:
        folder.mkdir(parents=True)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        _temporary_folders.remove(folder)


def remove_temporary_folders() -> None:
    """For a program that is about to end at once, without leaving its `with` blocks."""
    for folder in list(_temporary_folders):
        shutil.rmtree(folder, ignore_errors=True)
