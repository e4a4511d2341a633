"""`dlfc examples`"""

import os
import sys
from contextlib import suppress
from pathlib import Path

import click

from dlfc import examples
from dlfc.cli import options, terminal
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import check_suffix, file_errors, write_whole
from dlfc.viz.reports.columns import lined_up


@click.command("examples")
@click.argument("name", required=False)
@click.option("-o", "--output", type=options.PATH, help="Another file or folder for the copy.")
def command(name: str | None, output: Path | None) -> None:
    """List the examples, or show one and copy it to NAME.dl."""
    if name is None:
        rows = [[each, examples.lesson(each)] for each in examples.names()]
        terminal.show("\n".join(lined_up(rows, "<<")))
        return
    name = name.removesuffix(".dl")
    text, path = examples.source(name), output or Path()
    path = path / f"{name}.dl" if path.is_dir() else path
    if not _is_standard_output(path):
        check_suffix(path, ".dl")
        with file_errors("read", path):
            if path.is_file() and path.read_bytes() != text.encode():
                raise Error(
                    f"{path} exists, and differs from the example", help="choose another -o"
                )
        write_whole(path, text.encode())
        terminal.note(f"wrote {path}")
    terminal.show(text.removesuffix("\n"))


def _is_standard_output(path: Path) -> bool:
    """As after `dlfc examples lenet5 > lenet5.dl`."""
    with suppress(OSError):
        return os.path.samestat(path.stat(), os.fstat(sys.stdout.fileno()))
    return False
