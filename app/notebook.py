"""The `%%dl` cell magic, which `%load_ext dlfc` adds to IPython.

Only IPython calls this module, and hands it the shell, so dlfc never imports IPython.
"""

import copy
import keyword
import re
import shlex
import unicodedata
from pathlib import Path
from typing import Any

import click

from dlfc.cli import draw, terminal
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import protect_inputs
from dlfc.compiler.frontend import compile_text
from dlfc.compiler.frontend.loader import read_text
from dlfc.network import Network

MAGIC = "%%dl"


class CellError(Error):
    """It stops "Run All" as any exception does, but IPython shows only the diagnostics."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


def load_ipython_extension(shell: Any) -> None:
    def dl(line: str, cell: str) -> None:
        try:
            _run(shell, line, cell)
        except Error as error:
            raise CellError.of(error.diagnostics) from None

    dl.__doc__ = _command.get_help(click.Context(_command, info_name=MAGIC))  # for `%%dl?`
    shell.register_magic_function(dl, magic_kind="cell")


def _run(shell: Any, line: str, cell: str) -> None:
    try:
        context = _command.make_context(MAGIC, shlex.split(line, comments=True))
    except (click.UsageError, ValueError) as error:  # shlex refuses a quote that is left open
        message = error.format_message() if isinstance(error, click.UsageError) else str(error)
        raise Error(f"{MAGIC}: {message}", help=f"`{MAGIC}?` lists the options") from None
    context.params.update(shell=shell, text="\n" * _lines_above(shell) + cell)
    _command.invoke(context)


def _lines_above(shell: Any) -> int:
    """IPython takes the magic's line off the cell, and any blank lines above that."""
    as_typed = shell.history_manager.input_hist_raw[-1]
    above = re.match(rf"\s*{MAGIC}", as_typed)
    return 1 + (above[0].count("\n") if above else 0)


def _figure_options() -> list[click.Parameter]:
    """Those of `dlfc draw`, -D among them. Here the figure need not go to a file."""
    found = [copy.copy(each) for each in draw.command.params if isinstance(each, click.Option)]
    for option in found:
        option.required = False
    return list(found)


@click.command(params=_figure_options(), add_help_option=False)
@click.argument("name", required=False)
@click.option("--explain", is_flag=True, help="Work out every shape and count in the table.")
@click.option("--table/--no-table", default=True, help="--no-table leaves out the table.")
@click.option("--figure/--no-figure", default=True, help="--no-figure leaves out the figure.")
def _command(
    shell: Any,
    text: str,
    name: str | None,
    defines: dict[str, str],
    explain: bool,
    table: bool,
    figure: bool,
    output: Path | None,
    **choices: Any,
) -> None:
    """Check the network in this cell, and show its table and its figure.

    Python gets the network under NAME, or else under the network's own name.
    """
    network = Network(compile_text(text, "<cell>", defines, read_text, folder=Path()))
    if choices["weights"]:
        network = network.for_weights(choices["weights"])
    variable = _variable(name or network.name)
    if output:
        protect_inputs(output, choices["weights"], *network.used_files)
    terminal.show_diagnostics(network.warnings)
    if table:
        _show(shell, network.summary(depth=choices["depth"], explain=explain))
    if figure or output:
        drawn = network.draw(**choices)
        if figure:
            _show(shell, drawn)
        if output:
            drawn.save(output)
    shell.push({variable: network})  # last, so that a mistake leaves the earlier network


def _show(shell: Any, result: object) -> None:
    shell.display_pub.publish(*shell.display_formatter.format(result))


def _variable(name: str) -> str:
    if not name.isidentifier() or keyword.iskeyword(name):
        raise Error(
            f"`{name}` cannot be the name of a Python variable",
            help=f"give one that can, as in `{MAGIC} net`",
        )
    return unicodedata.normalize("NFKC", name)  # as Python reads a name
