"""`dlfc trace`"""

from pathlib import Path

import click

from dlfc.arithmetic import FORMATS, RATE
from dlfc.arithmetic.step import check_size
from dlfc.cli import options, terminal
from dlfc.cli.opening import bind_weights, open_network
from dlfc.compiler.autodiff.objective import LOSSES
from dlfc.runtime.data.literals import literal_feeds, parse_numbers


@click.command("trace")
@options.network_options
@click.option(
    "--input",
    "inputs",
    metavar="NUMBERS",
    multiple=True,
    required=True,
    help="One sample, as 0.05,0.1 or '[[1,2],[3,4]]'. Repeat it for each input of the network.",
)
@click.option(
    "--target",
    metavar="NUMBERS",
    help="The wanted output, or a class number. Without it, only the forward pass is shown.",
)
@options.weight_options
@click.option(
    "--loss",
    type=click.Choice(list(LOSSES)),
    help="By default that of a last softmax or sigmoid, and else squared_error.",
)
@click.option("--lr", type=float, help=f"The learning rate.  [default: {RATE}]")
@click.option("--format", "style", type=click.Choice(FORMATS), default="text")
@click.option("--blank", is_flag=True, help="Leave the answers out, for a worksheet.")
def command(
    net: Path,
    defines: dict[str, str],
    inputs: tuple[str, ...],
    target: str | None,
    weights: Path | None,
    allow_mismatch: bool,
    seed: int,
    loss: str | None,
    lr: float | None,
    style: str,
    blank: bool,
) -> None:
    """Write out the arithmetic of one forward and backward pass."""
    network = open_network(net, defines, weights=weights)
    check_size(network.program)
    x = literal_feeds(inputs, network.program)
    wanted = None if target is None else parse_numbers(target, "the target")
    model = bind_weights(network, weights, seed, allow_mismatch=allow_mismatch, optimize=False)
    trace = model.trace(x, wanted, loss=loss, lr=lr)
    terminal.show(trace.format(style, blank=blank), is_document=style != "text")
