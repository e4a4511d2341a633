"""`dlfc layers`"""

import click

from dlfc.cli import terminal
from dlfc.viz.reports.layer_reference import layer_entry, layer_list


@click.command("layers")
@click.argument("name", required=False)
def command(name: str | None) -> None:
    """List the layers, or explain one."""
    terminal.show(layer_list() if name is None else layer_entry(name))
