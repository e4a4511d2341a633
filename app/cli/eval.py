"""`dlfc eval`"""

from math import isfinite
from pathlib import Path
from typing import Any

import click

from dlfc.cli import datasets, options, terminal
from dlfc.cli.opening import open_network
from dlfc.cli.outputs import check_outputs
from dlfc.cli.pictures import Pictures, picture_options
from dlfc.cli.scores import show_scores
from dlfc.compiler.base.diagnostics import Error
from dlfc.runtime.data.dataset import Dataset, Split
from dlfc.runtime.training.evaluation import evaluate
from dlfc.runtime.training.matching import matched, renumbered
from dlfc.runtime.training.splits import joined, limited


@click.command("eval")
@options.network_options
@options.weights_option
@datasets.data_options
@click.option(
    "--split",
    "part",
    type=click.Choice(["test", "train", "all"]),
    default="test",
    show_default=True,
    help="`all` is for a file that training never saw.",
)
@options.format_option
@picture_options
@options.backend_options
@options.optimize_option
@options.threads_option
def command(
    net: Path,
    defines: dict[str, str],
    weights: Path | None,
    data: str,
    target: tuple[str, ...],
    ignore: tuple[str, ...],
    pixels: str | None,
    limit: int | None,
    loss: str | None,
    part: str,
    style: str,
    confusion: Path | None,
    boundary: Path | None,
    **how: Any,
) -> None:
    """Measure accuracy and loss on the test split."""
    network = open_network(net, defines, outputs=[confusion, boundary])
    program = network.program
    if weights is None and program.weights and not network.imported:
        raise Error("eval needs trained weights", help="give --weights FILE, from `dlfc train`")
    check_outputs([confusion, boundary], [weights, Path(data)])
    model = network.compile(weights, **how)
    targets, loss = datasets.target_columns(target, model.names, data), loss or model.names.loss
    dataset = datasets.dataset_for(program, data, model.names, targets, ignore, pixels)
    dataset = renumbered(dataset, model.classes)
    task, dataset = matched(program, dataset, loss, every_class=False, asked=bool(targets))
    if task.objective.reconstructs:
        terminal.note("note: the loss compares the output with the network's own input")
    pictures = Pictures(program, task, dataset, confusion, boundary)

    split = limited(_chosen(dataset, part), limit)
    run = model.runner_for(task.objective.forward(program.graph))
    result = evaluate(run, task, split)
    if not isfinite(result.loss):
        raise Error(f"the loss is {result.loss}: the network overflows on {data}")
    title = f"{program.name} on {Path(data).name} ({part})"
    pictures.save_confusion(result, title)
    pictures.save_boundary(run, split, title)
    show_scores(result, dataset, part, style)


def _chosen(data: Dataset, part: str) -> Split:
    if part == "test" and data.held_out:
        terminal.note("note: this is the part that `dlfc train` holds out; --split all takes all")
    return {"test": data.test, "train": data.train}.get(part) or joined(data.train, data.test)
