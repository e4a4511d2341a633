"""What the steps of each sequence stand for: the tokens of a text, or the patches of an image.

>>> import dlfc
>>> vit = "input image(8, 12, gray); conv(6, 4, stride=4) -> as_sequence -> class_token"
>>> *_, last = step_meanings(dlfc.parse(f"network N {{ {vit} }}").program).values()
>>> last
Steps(input='input', leading=1, grid=(2, 3))
"""

from dataclasses import dataclass, replace

from dlfc.compiler.ir.program import Category, Effect, Layer, Program


@dataclass(frozen=True)
class Steps:
    input: str | None = None  # whose steps or patches they are; None after a stride, for example
    leading: int = 0  # the class tokens in front of those
    grid: tuple[int, int] | None = None  # the rows and columns of the patches


def step_meanings(program: Program) -> dict[Layer, Steps]:
    """For each layer whose result has steps."""
    found: dict[Layer, Steps] = {}
    for layer in program.layers.values():
        if layer.kind == "tokens" or layer.result.type.is_sequence:
            found[layer] = _meaning(layer, found)
    return found


def _meaning(layer: Layer, found: dict[Layer, Steps]) -> Steps:
    if not layer.sources:
        return Steps(layer.name)
    first = layer.sources[0]
    if layer.kind == "as_sequence":
        return _patches(first)
    if layer.kind == "class_token":
        return replace(found[first], leading=found[first].leading + 1)
    alike = (found[x] for x in layer.sources if x in found and x.shape[0] == layer.shape[0])
    return next(alike, Steps())


def _patches(maps: Layer) -> Steps:
    """`maps` is C×H×W, or was so before a reshape to C×(H·W)."""
    channels = maps.shape[0]
    while len(maps.shape) != 3 and maps.facts.effect in (Effect.RESHAPES, Effect.NONE):
        if not maps.sources:
            break
        maps = maps.sources[0]
    if len(maps.shape) != 3 or maps.shape[0] != channels:
        return Steps()
    return Steps(_covered_image(maps), grid=(maps.shape[1], maps.shape[2]))


def _covered_image(layer: Layer) -> str | None:
    """The input that these maps cover, unless a layer such as `crop` has moved their places."""
    while layer.sources:
        if len(layer.shape) != 3 or layer.kind in ("crop", "pad", "permute", "reshape"):
            return None
        layer = layer.sources[0]
    return layer.name if layer.category is Category.INPUT and len(layer.shape) == 3 else None
