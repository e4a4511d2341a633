"""`dlfc export`"""

from pathlib import Path
from typing import Any

import click

from dlfc.cli import options, terminal
from dlfc.cli.opening import bind_weights, export_model, open_network
from dlfc.compiler.base.files import check_suffix, protect_inputs


@click.command("export")
@options.network_options
@click.option("-o", "--output", type=options.PATH, required=True, metavar="FILE.onnx")
@options.weight_options
@options.force_option
@options.optimize_option
def command(
    net: Path,
    defines: dict[str, str],
    output: Path,
    weights: Path | None,
    seed: int,
    force: bool,
    **how: Any,
) -> None:
    """Write a checked ONNX file, which takes a batch of any size."""
    from dlfc.runtime.backends.onnx.exporting import data_path

    check_suffix(output, ".onnx")
    protect_inputs(output, weights)
    network = open_network(net, defines, weights=weights, outputs=[output, data_path(output)])
    export_model(bind_weights(network, weights, seed, **how), output, force)
    terminal.note(f"wrote {output}")
