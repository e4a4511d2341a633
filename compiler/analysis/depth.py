"""A network's depth and widths, which courses measure along its longest path."""

from dlfc.compiler.ir.program import Category, Layer, Program


def is_weighted(layer: Layer) -> bool:
    """Whether it counts towards depth. By custom, normalization does not."""
    return layer.category in (Category.CONVOLUTION, Category.DENSE)


def longest_path(program: Program) -> list[Layer]:
    """The dense and convolutional layers on the path to an output that has the most of them."""
    depths: dict[Layer, int] = {}
    for layer in program.layers.values():
        depths[layer] = max((depths[x] for x in layer.sources), default=0) + is_weighted(layer)
    path = [max(program.outputs.values(), key=depths.__getitem__)]
    while path[-1].sources:
        path.append(max(path[-1].sources, key=depths.__getitem__))
    return [layer for layer in reversed(path) if is_weighted(layer)]


def width(layer: Layer) -> int:
    """Its units or filters."""
    return layer.shape[-1 if layer.category is Category.DENSE else 0]
