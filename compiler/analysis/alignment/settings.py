"""What a layer does, in a form that does not depend on how it was written.

`maxpool(2)` is `maxpool(2x2, stride=2)`, and `padding=same` is `padding=1` for a 3×3 kernel.
"""

from collections.abc import Hashable

from dlfc.compiler.ir.program import Category, Layer
from dlfc.compiler.layers.arguments import Word

Settings = dict[str, Hashable]
WIDTHS = ("filters", "units", "width")  # the arguments that say how wide a result is
KERNELS = ("kernel", "size")


def kind_of(layer: Layer) -> str:
    if layer.category is Category.INPUT:  # ONNX does not tell an image from any other tensor
        return "tokens" if layer.kind == "tokens" else "input"
    return "flatten" if layer.kind == "reshape" and len(layer.shape) == 1 else layer.kind


def settings_of(layer: Layer) -> Settings:
    """Its arguments, with what the compiler has worked out in place of those left open."""
    if layer.category is Category.INPUT:
        return {"vocabulary": layer.arguments["vocabulary"]} if layer.kind == "tokens" else {}
    if layer.kind == "reshape":  # its shape says it all
        return {}
    worked_out = _window(layer)
    return {
        name: _plain(worked_out.get(name, _default(layer, name) if value is None else value))
        for name, value in layer.arguments.items()
        if not isinstance(value, Layer)  # a label is a name
    }


def _default(layer: Layer, name: str) -> object:
    if name == "count_padding":
        return layer.arguments["padding"] is not Word.SAME
    value = getattr(layer.result.op, name, None)
    return value if isinstance(value, int | tuple) else None


def _window(layer: Layer) -> dict[str, object]:
    """The stride and the padding of a convolution or a pool."""
    if layer.category not in (Category.CONVOLUTION, Category.POOLING):
        return {}
    node, own = layer.result, (layer.name,)
    while not hasattr(node.op, "window"):  # on a sequence, other nodes turn and mask its result
        if not node.inputs or node.inputs[0].origin.layers != own:
            return {}
        node = node.inputs[0]
    axes = node.op.window.axes
    return {
        "stride": tuple(axis.stride for axis in axes),
        "padding": tuple((axis.before, axis.after) for axis in axes),
    }


def _plain(value: object) -> Hashable:
    """One number stands for the same on every axis. ONNX keeps only a float32's digits."""
    if isinstance(value, tuple):
        values = tuple(map(_plain, value))
        return values[0] if len(set(values)) == 1 else values
    if isinstance(value, float):
        return float(f"{value:.6g}")
    return value.value if isinstance(value, Word) else value
