"""Pools, over C×L or C×H×W."""

from dataclasses import replace

from dlfc.compiler.base.notation import times
from dlfc.compiler.ir import Node
from dlfc.compiler.ir.program import Category
from dlfc.compiler.layers import windows
from dlfc.compiler.layers.arguments import (
    Flag,
    OptionalFlag,
    OptionalSize,
    Size,
    WindowPadding,
    Word,
)
from dlfc.compiler.layers.definition import layer
from dlfc.compiler.layers.site import Site
from dlfc.compiler.ops import (
    AvgPool,
    GlobalAvgPool,
    GlobalMaxPool,
    GlobalPool,
    MaxPool,
    Padding,
    Reshape,
    Slide,
    Window,
)


@layer(Category.POOLING, aliases="MaxPooling Pool Pooling", defaults={"stride": "size"})
def maxpool(
    site: Site,
    size: Size,
    stride: OptionalSize = None,
    *,
    padding: WindowPadding = 0,
    ceil: Flag = False,
) -> Node:
    """The largest value in each window, channel by channel.

    Padding never wins the maximum. With `ceil`, a last window that hangs over the edge is kept.
    """
    window, _ = _pool_window(site, size, stride, padding, ceil)
    return site.emit(MaxPool(window), site.x)


@layer(
    Category.POOLING,
    aliases="AveragePooling AveragePool AvgPooling MeanPool",
    defaults={"stride": "size", "count_padding": "true"},
)
def avgpool(
    site: Site,
    size: Size,
    stride: OptionalSize = None,
    *,
    padding: WindowPadding = 0,
    ceil: Flag = False,
    count_padding: OptionalFlag = None,
) -> Node:
    """The mean of each window, channel by channel.

    `count_padding` says whether the padding's zeros count in the mean. With `padding=same` it
    defaults to false, as in Keras. The overhang of `ceil` never counts.
    """
    window, written = _pool_window(site, size, stride, padding, ceil)
    counts = padding is not Word.SAME if count_padding is None else count_padding
    return site.emit(AvgPool(window, written if counts else ((0, 0),) * len(written)), site.x)


@layer(
    Category.POOLING,
    aliases="GlobalAveragePooling GlobalAveragePool GlobalAvgPooling AdaptiveAvgPool gap",
)
def global_avgpool(site: Site, *, keep: Flag = False) -> Node:
    """The mean of each channel: a vector of C, or C×1×1 with `keep`."""
    return _global_pool(site, GlobalAvgPool(), keep)


@layer(Category.POOLING, aliases="GlobalMaxPooling AdaptiveMaxPool")
def global_maxpool(site: Site, *, keep: Flag = False) -> Node:
    """The largest value of each channel: a vector of C, or C×1×1 with `keep`."""
    return _global_pool(site, GlobalMaxPool(), keep)


def _global_pool(site: Site, op: GlobalPool, keep: bool) -> Node:
    site.spatial_sizes()  # refuses a vector
    pooled = site.emit(op, site.x)
    site.explain("values", "one for each channel", f"{site.x.shape[0]} × 1", pooled.type.size)
    return pooled if keep else site.emit(Reshape(pooled.shape[:1]), pooled)


def _pool_window(
    site: Site, size: Size, stride: OptionalSize, padding: WindowPadding, ceil: bool
) -> tuple[Window, Padding]:
    """The window, and its padding without the overhang of `ceil`."""
    kernel, sizes = site.per_axis("size", size), site.spatial_sizes()
    written = windows.sliding_window(site, kernel, size if stride is None else stride, padding)
    if not written.always_meets_input:
        raise site.error(
            f"the padding of {site.name} must be less than its size, {times(kernel)}",
            "padding",
            notes=["otherwise some windows would hold nothing but padding"],
        )
    window = Window(tuple(map(_with_overhang, written.axes, sizes))) if ceil else written
    windows.check_fit(site, window)
    windows.explain_sizes(site, written, window.outputs(sizes), ceil)
    return window, written.padding


def _with_overhang(slide: Slide, size: int) -> Slide:
    """Round the number of windows up, by padding the end. As in PyTorch, a window that would
    start beyond the input is left out."""
    outputs = slide.outputs_rounded_up(size)
    if (outputs - 1) * slide.stride >= size + slide.before:
        outputs -= 1
    return replace(slide, after=max(slide.after, slide.covered(outputs) - size - slide.before))
