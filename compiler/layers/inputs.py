"""What may follow the word `input`, and how to recognize a shape in the wrong order."""

from dlfc.compiler.base import fixes
from dlfc.compiler.base.diagnostics import Fix
from dlfc.compiler.ir import DType, Node, TensorType
from dlfc.compiler.ir.program import Category, Effect, Layer, LayerFacts
from dlfc.compiler.layers.arguments import Channels, Count
from dlfc.compiler.layers.context import LayerContext
from dlfc.compiler.layers.definition import BY_NAME, Role, layer
from dlfc.compiler.ops import Input, sequence_type

INPUT = LayerFacts(Category.INPUT, Effect.TRANSFORMS, BY_NAME, keeps_shape=False)
COLOUR_CHANNELS = (1, 3, 4)


@layer(INPUT, role=Role.INPUT, aliases="img picture photo")
def image(ctx: LayerContext, height: Count, width: Count, channels: Channels) -> Node:
    """An input of shape channels×height×width. `channels` may be `gray` or `rgb`.

    Pixels arrive as 0–255. The network does its own scaling, so an export carries it too.
    """
    ctx.explain_product("values", "height × width × channels", (height, width, channels))
    return ctx.emit(Input(ctx.name, TensorType((channels, height, width))))


@layer(INPUT, role=Role.INPUT, aliases="features")
def vector(ctx: LayerContext, size: Count) -> Node:
    """An input of `size` numbers."""
    return ctx.emit(Input(ctx.name, TensorType((size,))))


@layer(INPUT, role=Role.INPUT, aliases="array matrix shape signal")
def tensor(ctx: LayerContext, *sizes: Count) -> Node:
    """An input of any shape, channels first. A signal is `tensor(channels, length)`."""
    node = ctx.emit(Input(ctx.name, TensorType(sizes)))
    if len(sizes) > 1:
        ctx.explain_product("values", "the product of the sizes", sizes)
    return node


@layer(INPUT, role=Role.INPUT, aliases="text ids words")
def tokens(ctx: LayerContext, length: Count, vocabulary: Count) -> Node:
    """An input of 1 to `length` whole numbers, each from 0 to `vocabulary` − 1.

    Samples of different lengths may share a batch. The compiler keeps their padding apart.
    """
    ctx.tokens = ctx.emit(Input(ctx.name, TensorType((length,), dtype=DType.INT64)))
    return ctx.tokens


@layer(INPUT, role=Role.INPUT, aliases="series timeseries")
def sequence(ctx: LayerContext, length: Count, features: Count) -> Node:
    """An input of exactly `length` steps, each of `features` numbers."""
    ctx.explain_product("values", "steps × features", (length, features))
    return ctx.emit(Input(ctx.name, sequence_type(length, features)))


def vocabulary_of(tokens: Layer) -> int:
    size = tokens.arguments["vocabulary"]
    assert isinstance(size, int)
    return size


def reordered(layer: Layer) -> str | None:
    """The advice for a shape that looks like another framework's order."""
    if not (call := _call_meant(layer)):
        return None
    if layer.kind == "image":
        return f"the order is height, width, channels: {call}"
    return f"shapes put the channels first: {call}"


def reordering(layer: Layer) -> list[Fix]:
    """That advice as a fix."""
    call = _call_meant(layer)
    keyword = "" if layer.sources else "input "
    return [fixes.write(layer.span, keyword + call)] if call else []


def _call_meant(layer: Layer) -> str | None:
    """The call that was probably meant, if this one looks like another framework's order."""
    if len(layer.shape) != 3:
        return None
    channels, height, width = layer.shape
    most = max(COLOUR_CHANNELS)
    if layer.kind == "image" and height in COLOUR_CHANNELS and min(channels, width) > most:
        return f"image({width}, {channels}, {height})"
    is_shape = layer.kind in ("reshape", "tensor")
    if is_shape and width in COLOUR_CHANNELS and min(channels, height) > most:
        return f"{layer.kind}({width}, {channels}, {height})"
    return None
