"""`dlfc run`"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from dlfc.cli import options, terminal
from dlfc.cli.opening import bind_weights, class_names, open_network
from dlfc.cli.outputs import check_outputs
from dlfc.cli.run_profile import profile_lines
from dlfc.cli.run_results import Results, check_format
from dlfc.compiler.autodiff.objective import first_output
from dlfc.compiler.ir.program import Layer
from dlfc.model import Model
from dlfc.runtime.inputs import Reader
from dlfc.viz.reports.results import class_count

Names = Mapping[str, Sequence[str]]  # by result


@click.command("run")
@options.network_options
@click.argument("inputs", metavar="INPUT...", type=options.PATH, nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    metavar="FILE",
    help="Save the results: as .npy, as .npz, or as .csv with each sample's name and class.",
)
@options.weight_options
@options.classes_option
@click.option(
    "--top", type=click.IntRange(min=1), default=5, show_default=True, help="Classes to show."
)
@click.option("--layer", metavar="NAME", help="Give this layer's result instead of the output.")
@click.option("--profile", is_flag=True, help="Show each layer's kernel, time and GFLOP/s.")
@options.pixels_option
@options.backend_options
@options.optimize_option
@options.threads_option
def command(
    net: Path,
    defines: dict[str, str],
    inputs: tuple[Path, ...],
    output: Path | None,
    weights: Path | None,
    seed: int,
    classes: Path | None,
    top: int,
    layer: str | None,
    profile: bool,
    pixels: str | None,
    **how: Any,
) -> None:
    """Run on images, folders, .npy, .npz or CSV files."""
    network = open_network(net, defines, outputs=[output])
    program = network.program
    wanted = {layer: program.result_named(layer)} if layer else program.outputs
    if output:
        check_format(output, len(wanted))
        check_outputs([output], [weights, classes, *inputs])
    model = bind_weights(network, weights, seed, **how)
    names = class_names(classes, model, wanted)
    own_classes, quantities = _trained_names(model, wanted)
    titled = bool(layer) or len(wanted) > 1
    results = Results(wanted, names or own_classes, quantities, top, titled, saving=bool(output))

    timed = None
    for batch in Reader(program, terminal.Notes(), model.columns or (), pixels).batches(inputs):
        arrays = batch.arrays
        results.add(
            batch.names, model.activations(arrays, wanted) if layer else model.outputs(arrays)
        )
        timed = timed or (model.profile(arrays) if profile else None)
    saved = results.save(output) if output else None  # first, in case nobody reads to the end
    terminal.show("\n".join([*results.lines, *(["", *profile_lines(timed)] if timed else [])]))
    if saved:
        terminal.note(f"wrote {output}: {saved}")


def _trained_names(model: Model, wanted: Mapping[str, Layer]) -> tuple[Names, Names]:
    """The names of classes, and of target columns, for the one output that was trained."""
    trained = first_output(model.program)
    keys = [name for name, layer in wanted.items() if layer is trained]
    loss, targets = model.names.loss, model.names.targets or ()
    count = class_count(trained, loss)
    if model.classes and count == len(model.classes):
        return dict.fromkeys(keys, model.classes), {}
    quantities = dict.fromkeys(keys, targets) if trained.shape == (len(targets),) else {}
    yes_or_no = loss == "binary_cross_entropy" and trained.shape == (1,)
    if count and (loss == "cross_entropy" or yes_or_no):  # its labels were numbers
        return dict.fromkeys(keys, tuple(map(str, range(count)))), quantities
    return {}, quantities
