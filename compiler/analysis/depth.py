"""A network's depth and widths, which courses measure along its longest path."""

from dlfc.compiler.ir.program import Layer, Program


def longest_path(program: Program) -> list[Layer]:
    """The layers with weights on the path to an output that has the most of them.

    A recurrent layer stands there once for each of its stacked `layers`.
    """
    depths: dict[Layer, int] = {}
    for layer in program.layers.values():
        depths[layer] = max((depths[x] for x in layer.sources), default=0) + levels(layer)
    path = [max(program.outputs.values(), key=depths.__getitem__)]
    while path[-1].sources:
        path.append(max(path[-1].sources, key=depths.__getitem__))
    return [layer for layer in reversed(path) for _ in range(levels(layer))]


def levels(layer: Layer) -> int:
    """What a layer adds to the depth."""
    stacked = layer.arguments.get("layers", 1)
    assert isinstance(stacked, int)
    return stacked if layer.is_weighted else 0


def width(layer: Layer) -> int:
    """Its units or filters."""
    assert layer.facts.units_axis is not None
    return layer.shape[layer.facts.units_axis]
