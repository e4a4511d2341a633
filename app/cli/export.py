"""`dlfc export`"""

from pathlib import Path

import click

from dlfc.cli import options, terminal


@click.command("export")
@options.network_options
@click.option("-o", "--output", type=options.PATH, required=True, metavar="FILE.onnx")
@options.weight_options
@options.optimize_option
def command(
    net: Path,
    defines: dict[str, str],
    output: Path,
    weights: Path | None,
    seed: int,
    optimize: bool,
) -> None:
    """Write an ONNX file that takes a batch of any size, once it agrees with NumPy."""
    from dlfc.runtime.exporting import data_path

    options.protect_inputs(output, weights)
    network = options.open_network(net, defines, outputs=[output, data_path(output)])
    options.export_model(options.bind_weights(network, weights, seed, optimize=optimize), output)
    terminal.note(f"wrote {output}")
