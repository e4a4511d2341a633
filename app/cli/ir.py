"""`dlfc ir`"""

from pathlib import Path

import click

from dlfc.cli import options, terminal
from dlfc.cli.opening import open_network
from dlfc.compiler.pipeline import STAGES


@click.command("ir")
@options.network_options
@click.option(
    "--stage",
    type=click.Choice(STAGES),
    default="source",
    metavar="STAGE",
    help=f"Where to stop. In order: {', '.join(STAGES)}.",
)
@click.option(
    "--batch",
    type=click.IntRange(min=1),
    default=1,
    show_default=True,
    help="The batch size that the layouts and the schedule are for.",
)
@options.shown_loss_option
@options.threads_option
def command(
    net: Path,
    defines: dict[str, str],
    stage: str,
    batch: int,
    loss: str | None,
    threads: int | None,
) -> None:
    """Print the graph: as written, after any pass, or as scheduled."""
    terminal.show(open_network(net, defines).ir(stage, batch=batch, threads=threads, loss=loss))
