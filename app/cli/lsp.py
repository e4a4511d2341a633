"""`dlfc lsp`"""

import sys

import click

from dlfc.lsp.server import serve


@click.command("lsp")
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # some editors add it
def command() -> None:
    """Serve an editor: shapes, errors and completion as you type.

    The editor starts this command, and speaks the Language Server Protocol on its standard input
    and output.
    """
    if sys.stdin.isatty():
        click.echo("An editor starts this command, and talks to it. Ctrl-C ends it.", err=True)
    serve()
