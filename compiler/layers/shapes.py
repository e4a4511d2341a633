"""Layers that move values about and learn nothing."""

from math import prod

from dlfc.compiler.base import limits
from dlfc.compiler.base.notation import listed, times
from dlfc.compiler.ir import Node
from dlfc.compiler.ir.program import Category
from dlfc.compiler.layers import windows
from dlfc.compiler.layers.arguments import (
    Axis,
    Count,
    Interpolation,
    Margin,
    Offset,
    OptionalExtra,
    Size,
    SizeOrRest,
    Word,
)
from dlfc.compiler.layers.definition import layer
from dlfc.compiler.layers.site import Site
from dlfc.compiler.ops import Crop, Identity, Pad, Reshape, Slice, Transpose, Upsample


@layer(Category.SHAPE, aliases="ravel")
def flatten(site: Site) -> Node:
    """All the values as one vector, in row-major order: channel by channel, row by row."""
    if len(site.x.shape) > 1:
        site.explain_product("values", "the product of the sizes", site.x.shape)
    return site.emit(Reshape((site.x.type.size,)), site.x)


@layer(Category.SHAPE, aliases="view Unflatten")
def reshape(site: Site, *sizes: SizeOrRest) -> Node:
    """The same values in row-major order, under another shape. One size may be -1: the rest."""
    limits.AXES.check(len(sizes), site.span)
    available, known = site.x.type.size, prod(size for size in sizes if size > 0)
    if sizes.count(-1) > 1:
        raise site.error("only one size may be -1", notes=["shapes leave out the batch axis"])
    shape = tuple(available // known if size == -1 else size for size in sizes)
    if prod(shape) != available:
        needs = f"a multiple of {known}" if -1 in sizes else f"{known}"
        raise site.error(
            f"{times(sizes)} holds {needs} values, but the input of {site.name} has {available}",
            notes=[f"its input is {times(site.x.shape)}"] * (len(site.x.shape) > 1),
            help=None if -1 in sizes else "write -1 for one size to have it worked out",
        )
    site.explain_product("values", "as many as before", shape)
    return site.emit(Reshape(shape), site.x)


@layer(Category.SHAPE, aliases="Transpose Rearrange")
def permute(site: Site, *axes: Axis) -> Node:
    """Reorders the axes, which count from 0 without the batch: `permute(1, 2, 0)` is H×W×C."""
    rank = len(site.x.shape)
    if sorted(axes) != list(range(rank)):
        raise site.error(
            f"the input of {site.name} is {times(site.x.shape)}, so the axes must be "
            f"{listed(map(str, range(rank)))}, each once",
            notes=["axes count from 0, without the batch"],
        )
    return site.emit(Transpose(axes), site.x)


@layer(Category.SHAPE, aliases="noop pass", keeps_shape=True)
def identity(site: Site) -> Node:
    """The current value as it is: the shortcut in a merge, or a place for a label."""
    return site.emit(Identity(), site.x)


@layer(Category.SHAPE, aliases="ZeroPadding ZeroPad ConstantPad Padding")
def pad(site: Site, padding: Margin) -> Node:
    """Zeros around the value. `padding` is a size, or a `[before, after]` for each axis."""
    pairs, sizes = windows.padding_pairs(site, padding), site.spatial_sizes()
    result = site.emit(Pad(pairs), site.x)
    for name, size, (before, after), total in zip(
        windows.axis_names(len(sizes)), sizes, pairs, result.shape[1:], strict=True
    ):
        site.explain(name, f"before + {name} + after", f"{before} + {size} + {after}", total)
    return result


@layer(Category.SHAPE, aliases="Slice Split Chunk Narrow")
def part(site: Site, start: Offset, size: Count) -> Node:
    """`size` channels, or values of a vector, from `start`: the reverse of `concat`."""
    if start + size > site.x.shape[0]:
        raise site.error(
            f"{site.name} ends at {start} + {size}, but the first axis of {times(site.x.shape)} "
            f"has only {site.x.shape[0]}",
            "size",
        )
    return site.emit(Slice(start, size), site.x)


@layer(Category.SHAPE, aliases="Cropping CenterCrop", defaults={"start": "centre"})
def crop(site: Site, size: Size, *, start: OptionalExtra = None) -> Node:
    """The centre of the value, with an odd cell cut from the end; or the cells from `start`.

    `crop(shape(label))` works too.
    """
    sizes = site.spatial_sizes()
    if isinstance(size, tuple) and len(size) == len(site.x.shape):
        size = size[1:]  # a whole shape: its channels do not matter
    kept = site.per_axis("size", size)
    spare = [whole - each for each, whole in zip(kept, sizes, strict=True)]
    starts = tuple(n // 2 for n in spare) if start is None else site.per_axis("start", start)
    if any(not 0 <= first <= most for first, most in zip(starts, spare, strict=True)):
        raise site.error(
            f"{site.name} cannot cut {times(kept)} out of {times(sizes)}"
            + f" from {list(starts)}" * (start is not None),
            "size",
            help="use `pad` to make a value larger",
        )
    for name, whole, each, first in zip(
        windows.axis_names(len(sizes)), sizes, kept, starts, strict=True
    ):
        site.explain(
            name, f"{name} − before − after", f"{whole} − {first} − {whole - each - first}", each
        )
    return site.emit(Crop(starts, kept), site.x)


@layer(Category.SHAPE, aliases="UpSampling Interpolate Resize Resizing UpsamplingNearest")
def upsample(site: Site, scale: Size, *, mode: Interpolation = Word.NEAREST) -> Node:
    """Enlarges by a whole scale, with `nearest` or `bilinear` (half-pixel centres) values."""
    scales, sizes = site.per_axis("scale", scale), site.spatial_sizes()
    for name, size, factor in zip(windows.axis_names(len(sizes)), sizes, scales, strict=True):
        site.explain_product(name, f"{name} × scale", (size, factor))
    return site.emit(Upsample(scales, "nearest" if mode is Word.NEAREST else "bilinear"), site.x)
