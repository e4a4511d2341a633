"""Recognizing a shape that was written in the other axis order."""

from dlfc.compiler.ir.program import Layer

COLOUR_CHANNELS = (1, 3, 4)


def reordered(layer: Layer) -> str | None:
    """The call that was probably meant, if this one looks like another framework's order."""
    if len(layer.shape) != 3:
        return None
    channels, height, width = layer.shape
    most = max(COLOUR_CHANNELS)
    if layer.kind == "image" and height in COLOUR_CHANNELS and min(channels, width) > most:
        return f"the order is height, width, channels: image({width}, {channels}, {height})"
    is_shape = layer.kind in ("reshape", "tensor")
    if is_shape and width in COLOUR_CHANNELS and min(channels, height) > most:
        return f"shapes put the channels first: {layer.kind}({width}, {channels}, {height})"
    return None
