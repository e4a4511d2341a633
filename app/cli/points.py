"""What `dlfc cluster` and `dlfc knn` share: their data, and the features that they compare."""

from dataclasses import dataclass
from pathlib import Path

import click

from dlfc.cli import datasets, options, terminal
from dlfc.cli.opening import bind_weights, open_network
from dlfc.cli.options import Command
from dlfc.compiler.base.notation import printable
from dlfc.runtime.baselines.features import OWN_VALUES, Features, usual_layer
from dlfc.runtime.baselines.samples import with_class_numbers, with_small_photos
from dlfc.runtime.data.fitting import fitted
from dlfc.runtime.data.reading import read_source
from dlfc.runtime.data.source import Source


@dataclass(frozen=True)
class Points:
    shown: Source  # as it was read
    source: Source  # as the features take it
    features: Features


def point_options(command: Command) -> Command:
    """Gives a command `data`, `style`, and the other arguments of `open_points`."""
    for option in (
        options.format_option,
        options.pixels_option,
        datasets.column_options,
        options.define_option,
        click.option(
            "--layer", metavar="NAME", help="By default, what the last layer with weights reads."
        ),
        options.weights_option,
        click.option(
            "--net",
            type=options.PATH,
            metavar="NET",
            help="Compare a layer's results, and not the samples themselves.",
        ),
        click.argument("data"),
    ):
        command = option(command)
    return command


def open_points(
    data: str,
    net: Path | None,
    weights: Path | None,
    layer: str | None,
    defines: dict[str, str],
    target: tuple[str, ...],
    ignore: tuple[str, ...],
    pixels: str | None,
) -> Points:
    tell = terminal.Notes()
    if net is None:
        if weights or layer or defines or pixels:
            raise click.UsageError("--weights, --layer, -D and --pixels need --net")
        source = read_source(data, target=target, ignore=ignore, tell=tell)
        source = with_small_photos(with_class_numbers(source))
        return _told(Points(source, source, OWN_VALUES))
    model = bind_weights(open_network(net, defines), weights, seed=0)
    program = model.program
    name = layer or usual_layer(program).name
    program.result_named(name)  # a wrong name is found before the data is read
    source = read_source(
        data,
        target=target,
        ignore=ignore,
        trained_on=model.columns or (),
        input_names=list(program.inputs),
        tell=tell,
    )
    source = with_class_numbers(source)
    features = Features(
        f"the results of {name} in {program.name}",
        lambda batch: model.activations(batch, [name])[name],
    )
    taken = fitted(data, source, program, tell, pixels)
    return _told(Points(with_small_photos(source), taken, features))


def _told(points: Points) -> Points:
    size = points.features.size(points.source.train)
    terminal.note(printable(f"comparing {points.features.description}, {size:,} for each sample"))
    return points
