"""`dlfc explore`"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from dlfc.cli import options, terminal
from dlfc.cli.opening import bind_weights, open_network
from dlfc.cli.samples import files_among, read_sample, sample_options
from dlfc.compiler.base import limits
from dlfc.compiler.base.files import check_suffix, protect_inputs
from dlfc.compiler.base.notation import byte_size

if TYPE_CHECKING:
    from dlfc.viz.explorer import Page


@click.command("explore")
@options.network_options
@click.option(
    "-o", "--output", type=options.PATH, metavar="FILE.html", help="Optional with --watch."
)
@sample_options
@options.weight_options
@options.classes_option
@options.pixels_option
@click.option("--watch", is_flag=True, help="Serve the page, and refresh it at every save.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, help="For --watch. By default, a free one."
)
def command(
    net: Path,
    defines: dict[str, str],
    output: Path | None,
    inputs: tuple[str, ...],
    texts: tuple[str, ...],
    truncate: bool,
    tokenizer: Path | None,
    weights: Path | None,
    allow_mismatch: bool,
    seed: int,
    classes: Path | None,
    pixels: str | None,
    watch: bool,
    port: int,
) -> None:
    """Write an offline page of the network being compiled and run."""
    from dlfc.cli import watching
    from dlfc.predictions import Predictions
    from dlfc.viz.explorer import SUFFIXES

    if not output and not watch:
        raise click.UsageError("give -o FILE.html, or --watch")
    files = [path for path in (net, weights, classes, tokenizer, *files_among(inputs)) if path]
    if output:
        check_suffix(output, *SUFFIXES)
        protect_inputs(output, *files)

    def build() -> "Page":
        network = open_network(net, defines, weights=weights, outputs=[output])
        program = network.program
        limits.EXPLORED_LAYERS.check(len(program.layers))  # before its weights are allocated
        model = bind_weights(
            network,
            weights,
            seed,
            optimize=False,
            allow_mismatch=allow_mismatch,
            tokenizer=tokenizer,
        )
        if classes:
            named = Predictions(program, model.record, None, classes).classes
            model.classes = next(iter(named.values()))
        sample = read_sample(model, inputs, texts, truncate, pixels)
        page = (
            model.explore(sample.x, name=sample.name, truncate=truncate)
            if sample
            else model.explore()
        )
        if output:
            page.save(output)
            terminal.note(f"wrote {output} ({byte_size(output.stat().st_size)})")
        return page

    if watch:
        watching.watch(build, files, port)
    else:
        build()
