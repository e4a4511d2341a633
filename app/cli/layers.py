"""`dlfc layers`"""

import click

from dlfc.cli import terminal
from dlfc.network import layers


@click.command("layers")
@click.argument("name", required=False)
def command(name: str | None) -> None:
    """List the layers, or explain one."""
    terminal.show(layers(name))
