"""Writing files whole or not at all, and turning the system's refusals into clear errors."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dlfc.compiler.diagnostics import Error

PathLike = str | os.PathLike[str]


@contextmanager
def file_errors(verb: str, path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Error(f"cannot {verb} {path}: {error.strerror or error}") from error


def write_whole(path: PathLike, content: bytes) -> None:
    """Write beside the target and rename, so that a failure leaves an older file as it was."""
    with file_errors("write", path):
        if Path(path).exists() and not Path(path).is_file():
            Path(path).write_bytes(content)  # a pipe or a device must not be replaced
            return
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".dlfc-{os.urandom(6).hex()}.part")
        try:
            draft.write_bytes(content)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
