"""The arguments that several commands share."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from dlfc.compiler.autodiff import LOSSES
from dlfc.runtime.backends.onnx import BACKENDS, DEVICES
from dlfc.runtime.data.pixel_scalings import PIXEL_SCALINGS

Command = Callable[..., Any]
Decorator = Callable[[Any], Any]

# Not `exists=True`: a missing file is bad input (status 1), and not a wrong call (status 2).
PATH = click.Path(path_type=Path, readable=False)


def all_of(*options: Decorator) -> Decorator:
    """Several options as one decorator. `--help` lists them in this order."""

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _parse_defines(ctx: click.Context, _: click.Parameter, pairs: Iterable[str]) -> dict[str, str]:
    defines = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"write NAME=VALUE, as in -D width=128, and not {pair!r}")
        defines[name.strip()] = value
    return defines


define_option = click.option(
    "-D",
    "--define",
    "defines",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_parse_defines,
    help="Replace a top-level `let`, or give a size that ONNX leaves open. May be repeated.",
)


network_options = all_of(click.argument("net", type=PATH), define_option)


weights_option = click.option(
    "--weights", type=PATH, metavar="FILE", help="A .safetensors file with the weights."
)


weight_options = all_of(
    weights_option,
    click.option(
        "--seed",
        type=click.IntRange(min=0),
        default=0,
        show_default=True,
        help="The seed of the untrained weights that are used without --weights.",
    ),
)


depth_option = click.option(
    "--depth",
    type=click.IntRange(min=0),
    help="How many levels of blocks, groups and loops to open. By default, as many as fit.",
)

format_option = click.option(
    "--format", "style", type=click.Choice(["table", "json"]), default="table"
)

optimize_option = click.option(
    "--optimize/--no-optimize",
    default=True,
    help="--no-optimize keeps the graph as it is written.",
)
threads_option = click.option(
    "--threads",
    type=click.IntRange(min=1),
    help="By default OMP_NUM_THREADS, or else one for each core that dlfc may use; up to 8.",
)


classes_option = click.option(
    "--classes",
    type=PATH,
    metavar="FILE",
    help="Class names: one to a line, a JSON list, or a config.json. By default, the weights'.",
)
pixels_option = click.option(
    "--pixels",
    type=click.Choice(list(PIXEL_SCALINGS)),
    help="How a `tensor` input, such as an ONNX model's, wants a photo's pixels scaled.",
)


def picture_option(name: str, what: str) -> Decorator:
    return click.option(name, type=PATH, metavar="FILE", help=f"Draw {what}: SVG, PNG or PDF.")


backend_options = all_of(
    click.option("--backend", type=click.Choice(BACKENDS), help="[default: numpy]"),
    click.option(
        "--device",
        type=click.Choice(DEVICES),
        default="cpu",
        show_default=True,
        help="`cuda` runs on a GPU through ONNX Runtime, or not at all.",
    ),
)
picture_options = all_of(
    picture_option("--confusion", "the confusion matrix"),
    picture_option("--boundary", "the decision boundary of two inputs"),
)
limit_option = click.option(
    "--limit", type=click.IntRange(min=1), metavar="N", help="Use only N of the samples."
)
column_options = all_of(
    *(
        click.option(
            name, multiple=True, metavar="COLUMN", help=f"A column to {purpose}. May be repeated."
        )
        for name, purpose in (("--target", "predict"), ("--ignore", "leave out"))
    ),
    pixels_option,
)
data_options = all_of(
    click.option(
        "--data",
        required=True,
        metavar="DATA",
        help="digits, iris, xor, spirals, mnist, fashion-mnist, cifar10, a folder, npz or CSV.",
    ),
    column_options,
    limit_option,
    click.option(
        "--loss",
        type=click.Choice(list(LOSSES)),
        help="By default, chosen from the network and the targets.",
    ),
)
# What `knn` and `cluster` compare.
feature_options = all_of(
    click.argument("data"),
    click.option(
        "--net",
        type=PATH,
        metavar="NET",
        help="Compare a layer's results, and not the samples themselves.",
    ),
    weights_option,
    click.option(
        "--layer", metavar="NAME", help="By default, what the last layer with weights reads."
    ),
    define_option,
    column_options,
    format_option,
)
