"""`--explain`: each layer's arithmetic, and the figures that courses give for a whole network."""

from collections.abc import Iterator
from itertools import groupby

from dlfc.compiler.analysis.depth import is_weighted, longest_path, width
from dlfc.compiler.base.notation import counted, times
from dlfc.compiler.ir.program import Layer, Program, Working
from dlfc.viz.reports.summary.view import View


def explained_layers(view: View) -> list[Layer]:
    """All of them, unless a depth was asked for: then those that the table shows."""
    layers = view.program.layers
    return [layers[row.name] for row in view.rows(view.depth) if not row.heading and not row.folded]


def layer_title(layer: Layer) -> str:
    """`conv(6, 5) takes 1×32×32 to 6×28×28`"""
    shapes = [times(source.shape) for source in layer.sources]
    if not shapes:
        return f"{layer.call} has the shape {times(layer.shape)}"
    if set(shapes) == {times(layer.shape)} and not layer.weights:
        return f"{layer.call} keeps the shape {times(layer.shape)} and has no parameters"
    return f"{layer.call} takes {', '.join(shapes)} to {times(layer.shape)}"


def layer_working(layer: Layer) -> list[Working]:
    """The lines that the layer's definition wrote. Shared weights are not counted again."""
    if not layer.shares:
        return list(layer.working)
    shared = Working("parameters", f"those of {layer.shares}, which count once", "0 more")
    kept = (line for line in layer.working if line.subject != "buffers")
    return [shared if line.subject == "parameters" else line for line in kept]


def network_facts(program: Program) -> Iterator[tuple[str, str]]:
    if path := longest_path(program):
        every = sum(map(is_weighted, program.layers.values()))
        hidden = counted(len(path) - 1, "hidden layer")
        depth = f"{counted(len(path), 'layer')} with weights, or {hidden} and the output layer"
        branches = f", on the longest path ({every:,} dense or convolutional in all)"
        yield "Depth", depth + branches * (every > len(path))
        yield "Widths", " → ".join(_runs([width(layer) for layer in path]))
    yield "Parameters", f"{program.params:,}, which training learns"
    settings = ", ".join(f"{name} = {value}" for name, value in program.hyperparameters.items())
    chosen = f"{settings}, and the layers' arguments" if settings else "the layers' arguments"
    yield "Hyperparameters", f"{chosen}: you fix them before training"
    if program.buffers:
        yield (
            "In Keras",
            f"the total would be {program.params:,} + {program.buffers:,} = "
            f"{program.params + program.buffers:,}. Keras adds batch norm's running statistics as "
            "non-trainable parameters; PyTorch and dlfc keep them apart, as buffers",
        )


def _runs(widths: list[int]) -> Iterator[str]:
    for value, run in groupby(widths):
        count = len(list(run))
        yield from [f"{value} ({count} times)"] if count > 2 else [str(value)] * count
