"""`dlfc generate`"""

from pathlib import Path
from typing import Any

import click

from dlfc.cli import options, terminal
from dlfc.cli.opening import bind_weights, open_network
from dlfc.compiler.base.diagnostics import Error
from dlfc.runtime.generation.sampling import TEMPERATURE, TOKENS


@click.command("generate")
@options.network_options
@click.argument("prompt")
@options.weights_option
@click.option(
    "--tokens",
    type=click.IntRange(min=0),
    default=TOKENS,
    show_default=True,
    help="The most tokens to add. An end token stops it sooner.",
)
@click.option(
    "--temperature",
    type=click.FloatRange(min=0),
    default=TEMPERATURE,
    show_default=True,
    help="The scores are divided by it. 0 always takes the likeliest token.",
)
@click.option(
    "--top-k", type=click.IntRange(min=1), metavar="K", help="Draw only from the K likeliest."
)
@click.option(
    "--top-p",
    type=click.FloatRange(0, 1, min_open=True),
    metavar="P",
    help="Draw only from the fewest tokens that have the probability P together.",
)
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    help="Draw the same each time. By default, each run differs.",
)
@click.option("--ids", is_flag=True, help="The prompt and the result are token ids.")
@options.backend_options
@options.optimize_option
@options.threads_option
def command(
    net: Path,
    defines: dict[str, str],
    prompt: str,
    weights: Path | None,
    tokens: int,
    temperature: float,
    top_k: int | None,
    top_p: float | None,
    seed: int | None,
    ids: bool,
    **how: Any,
) -> None:
    """Continue a text with a language model, or translate one with an encoder and a decoder."""
    model = bind_weights(open_network(net, defines, weights=weights), weights, 0, **how)
    given = _numbers(prompt) if ids else prompt
    pieces = model.stream(given, tokens, temperature, top_k=top_k, top_p=top_p, seed=seed)
    continues = len(model.program.inputs) == 1  # and a decoder starts a text of its own
    try:
        if continues:
            terminal.show_piece(" ".join(map(str, given)) if ids else prompt)
        for number, piece in enumerate(pieces):
            terminal.show_piece(f" {piece}" if ids and (continues or number) else str(piece))
    finally:
        terminal.show("")


def _numbers(text: str) -> list[int]:
    try:
        return [int(word) for word in text.replace(",", " ").split()]
    except ValueError:
        raise Error("with --ids, the prompt is whole numbers", help='such as "504 1463"') from None
