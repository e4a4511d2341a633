"""Finding the subcommand, and turning mistakes into messages and exit statuses."""

import gc
import sys
import warnings
from importlib import import_module
from typing import Any

import click

from dlfc.cli import terminal
from dlfc.compiler.base.diagnostics import Error
from dlfc.runtime.data.notes import LOGGER

COMMANDS = (
    *(
        "compile",
        "summary",
        "check",
        "draw",
        "diff",
        "explore",
        "attention",
        "run",
        "trace",
        "train",
        "eval",
        "compare",
    ),
    *("generate", "knn", "cluster", "charts", "tokens", "export", "import", "ir"),
    *("fmt", "lsp", "examples", "layers"),
)
BAD_INPUT = 1  # click exits with 2 for a wrong call
GC_THRESHOLD = 50_000  # a large graph's objects all stay alive, so frequent collections waste time


class _Commands(click.Group):
    """Imports only the subcommand that is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"dlfc.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        handler = terminal.NoteHandler()
        LOGGER.addHandler(handler)
        try:
            with warnings.catch_warnings():
                warnings.showwarning = terminal.show_warning
                return super().invoke(ctx)
        except Error as error:
            terminal.show_diagnostics(error.diagnostics)
        except MemoryError:
            terminal.show_diagnostics(Error(terminal.NO_MEMORY).diagnostics)
        finally:
            LOGGER.removeHandler(handler)
        sys.exit(BAD_INPUT)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="dlfc", message="dlfc %(version)s")
def dlfc() -> None:
    """Count, draw, run, train and export the neural network in a .dl or .onnx file.

    Start with `dlfc examples lenet5`, then `dlfc compile lenet5.dl`.
    """


def main() -> None:
    terminal.tolerate_narrow_encodings()
    gc.set_threshold(GC_THRESHOLD)
    try:
        dlfc(prog_name="dlfc")
    except OSError as error:  # such as a full disk while click prints the help
        sys.stdout = None  # or Python would try again on its way out
        terminal.show_diagnostics(Error(str(error)).diagnostics)
        sys.exit(BAD_INPUT)
