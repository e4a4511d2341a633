"""Seeing that a command's outputs can be written, and replace none of its inputs."""

from collections.abc import Iterable
from pathlib import Path

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import check_writable, file_errors


def protect_inputs(output: Path, *inputs: Path | None) -> None:
    with file_errors("write", output):
        for path in inputs:
            is_inside = path and path.is_dir() and output.resolve().is_relative_to(path.resolve())
            if is_inside and output.suffix.lower() == ".png":
                raise Error(
                    f"{output} would be among the images of {path}", help="write it elsewhere"
                )
            if path and output.exists() and path.exists() and output.samefile(path):
                raise Error(
                    f"{output} is also an input, and would be lost", help="write to another file"
                )


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Find out before a long job, and not after it, that a result could not be kept."""
    written, read = [path for path in outputs if path], list(inputs)
    for path in written:
        if [each.resolve() for each in written].count(path.resolve()) > 1:
            raise Error(f"{path} is named for two outputs", help="give each its own file")
        protect_inputs(path, *read)
        check_writable(path)
