"""The arguments that several commands share."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from dlfc.cli import terminal
from dlfc.compiler.diagnostics import Error
from dlfc.compiler.files import file_errors
from dlfc.compiler.notation import counted, times
from dlfc.compiler.program import Layer
from dlfc.network import Network, load
from dlfc.runtime.pixel_scalings import PIXEL_SCALINGS

if TYPE_CHECKING:
    from dlfc.model import Model

Command = TypeVar("Command", bound=Callable[..., Any])

# Not `exists=True`: a missing file is bad input (status 1), and not a wrong call (status 2).
PATH = click.Path(path_type=Path, readable=False)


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


def network_options(command: Command) -> Command:
    """Gives a command `net` and `defines`, for `open_network`."""
    return click.argument("net", type=PATH)(define_option(command))


weights_option = click.option(
    "--weights", type=PATH, metavar="FILE", help="A .safetensors file with the weights."
)


def weight_options(command: Command) -> Command:
    """Gives a command `weights` and `seed`, for `bind_weights`."""
    command = click.option(
        "--seed",
        type=click.IntRange(min=0),
        default=0,
        show_default=True,
        help="The seed of the untrained weights that are used without --weights.",
    )(command)
    return weights_option(command)


depth_option = click.option(
    "--depth",
    type=click.IntRange(min=0),
    help="How many levels of blocks, groups and loops to open. By default, as many as fit.",
)

optimize_option = click.option(
    "--optimize/--no-optimize",
    default=True,
    help="--no-optimize keeps the graph as it is written.",
)
threads_option = click.option(
    "--threads", type=click.IntRange(min=1), help="By default, one for each core, up to 8."
)


classes_option = click.option(
    "--classes",
    type=PATH,
    metavar="FILE",
    help="Class names: one to a line, or a Hugging Face config.json. By default, the weights' own.",
)
pixels_option = click.option(
    "--pixels",
    type=click.Choice(list(PIXEL_SCALINGS)),
    help="How a `tensor` input, such as an ONNX model's, wants a photo's pixels scaled.",
)


def backend_options(command: Command) -> Command:
    """Gives a command `backend` and `device`."""
    command = click.option(
        "--device",
        type=click.Choice(["cpu", "cuda"]),
        default="cpu",
        show_default=True,
        help="`cuda` runs on a GPU through ONNX Runtime, or not at all.",
    )(command)
    return click.option(
        "--backend", type=click.Choice(["numpy", "onnxruntime"]), help="[default: numpy]"
    )(command)


def open_network(
    net: Path,
    defines: dict[str, str],
    *,
    gaps_allowed: bool = False,
    outputs: Iterable[Path | None] = (),
) -> Network:
    """It also sees that none of the command's `outputs` would replace a file of the network's."""
    network = load(net, defines)
    for output in filter(None, outputs):
        protect_inputs(output, net, *network.data_files)
    if network.program.gaps and not gaps_allowed:
        *others, last = network.program.gaps
        raise Error.of([*others, replace(last, help="`summary` and `draw` can still show it")])
    terminal.show_diagnostics(network.warnings)
    return network


def bind_weights(network: Network, weights: Path | None, seed: int, **options: Any) -> "Model":
    model = network.compile(weights, seed=seed, **options)
    if weights is None and network.program.weights and not network.imported:
        terminal.note(f"note: no --weights, so the weights are untrained (seed {seed})")
    return model


def class_names(path: Path | None, wanted: Mapping[str, Layer]) -> dict[str, list[str]]:
    """The names, for each result that has as many classes."""
    from dlfc.runtime.class_names import read_class_names
    from dlfc.viz.results import class_count

    if path is None:
        return {}
    names = read_class_names(path)
    fitting = {name: names for name, layer in wanted.items() if class_count(layer) == len(names)}
    if not fitting:
        shapes = " and ".join(times(layer.shape) for layer in wanted.values())
        raise Error(f"{path} has {counted(len(names), 'class name')}, but the result is {shapes}")
    return fitting


def export_model(model: "Model", path: Path) -> None:
    if not model.export(path):
        terminal.note("note: the network is too large to try, so the export was not checked")


def protect_inputs(output: Path, *inputs: Path | None) -> None:
    with file_errors("write", output):
        for path in inputs:
            is_inside = path and path.is_dir() and output.resolve().is_relative_to(path.resolve())
            if is_inside and output.suffix.lower() == ".png":
                raise Error(
                    f"{output} would be among the images of {path}", help="write it elsewhere"
                )
            if path and output.exists() and path.exists() and output.samefile(path):
                raise Error(
                    f"{output} is also an input, and would be lost", help="write to another file"
                )
