"""Data augmentation: layers that change each sample at random in training, and only there.

A network that sees each image in many places, and mirrored, cannot simply learn it by heart.
"""

from dlfc.compiler import ops
from dlfc.compiler.base.notation import times
from dlfc.compiler.ir import Node, Shape
from dlfc.compiler.ir.program import Category, Effect, LayerFacts
from dlfc.compiler.layers.arguments import Distance, Flag
from dlfc.compiler.layers.context import LayerContext
from dlfc.compiler.layers.definition import BY_NAME, layer
from dlfc.compiler.layers.windows import axis_names

AUGMENTATION = LayerFacts(Category.AUGMENTATION, Effect.NONE, BY_NAME, keeps_shape=True)


@layer(AUGMENTATION, aliases="RandomHorizontalFlip RandomVerticalFlip flip mirror")
def random_flip(ctx: LayerContext, *, horizontal: Flag = True, vertical: Flag = False) -> Node:
    """In training, mirrors each sample with probability ½, in each chosen direction.

    `horizontal` swaps left and right, or reverses a signal. Outside training it does nothing.
    """
    last = len(_sizes(ctx))
    if vertical and last == 1:
        raise ctx.error(
            f"the input of {ctx.name} is {times(ctx.x.shape)}: channels×length, with no height",
            "vertical",
            help="leave out `vertical`",
            fixes=ctx.with_argument("vertical", "false"),
        )
    chosen = {last - 1: vertical, last: horizontal}
    return ctx.emit(ops.RandomFlip(tuple(axis for axis in chosen if chosen[axis])), ctx.x)


@layer(AUGMENTATION, aliases="RandomTranslation RandomCrop RandomAffine translate")
def random_shift(ctx: LayerContext, distance: Distance) -> Node:
    """In training, moves each sample by up to `distance` whole cells, either way along each axis.

    The cells at the edge are repeated to fill the gap. Outside training it does nothing.
    """
    sizes = _sizes(ctx)
    distances = ctx.per_axis("distance", distance)
    for name, size, most in zip(axis_names(len(sizes)), sizes, distances, strict=True):
        if most >= size:
            raise ctx.error(
                f"a shift by {most} would move everything out of a {name} of {size}",
                "distance",
                help="about a tenth of the size is usual; a list gives a distance for each axis",
            )
    return ctx.emit(ops.RandomShift(distances), ctx.x)


def _sizes(ctx: LayerContext) -> Shape:
    if len(ctx.x.shape) == 1:
        raise ctx.error(
            f"{ctx.name} moves the cells of an image or a signal, "
            f"but its input is a vector of {ctx.x.shape[0]}",
            help="put it before `flatten`, or after a `reshape` to channels×height×width",
        )
    if ctx.x.type.is_sequence:
        raise ctx.error(
            f"{ctx.name} moves the cells of an image or a signal, but its input is a sequence",
            help="put it before `as_sequence`",
        )
    return ctx.spatial_sizes()
