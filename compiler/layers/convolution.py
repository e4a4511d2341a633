"""Convolutions, over C×L or C×H×W."""

from math import prod

from dlfc.compiler.base.notation import times
from dlfc.compiler.ir import Node, Shape
from dlfc.compiler.ir.program import Category, Fans
from dlfc.compiler.layers import windows
from dlfc.compiler.layers.arguments import Count, Extra, Flag, Size, WindowPadding, Word
from dlfc.compiler.layers.definition import layer
from dlfc.compiler.layers.site import Site
from dlfc.compiler.ops import Conv, ConvTranspose, Window


@layer(Category.CONVOLUTION, aliases="Convolution LazyConv Convolutional")
def conv(
    site: Site,
    filters: Count,
    kernel: Size,
    *,
    stride: Size = 1,
    padding: WindowPadding = 0,
    dilation: Size = 1,
    groups: Count = 1,
    bias: Flag = True,
) -> Node:
    """Slides `filters` kernels over the input; each gives one channel of the result.

    `padding` is a size, `valid` (none), `same` (⌈n/stride⌉ outputs, the odd cell at the end) or
    a `[before, after]` for each axis. With `groups`, each filter sees only its group's share of
    the channels; `groups=channels` is a depthwise convolution.
    """
    sizes = site.per_axis("kernel", kernel)
    window = windows.sliding_window(site, sizes, stride, padding, dilation)
    windows.check_fit(site, window)
    depth = _channels_per_group(site, filters, groups)
    fans = Fans(depth * prod(sizes), filters // groups * prod(sizes))
    weights = site.weight_and_bias((filters, depth, *sizes), fans, filters * bias)
    result = site.emit(Conv(window, groups), site.x, *weights)

    windows.explain_sizes(site, window, result.shape[1:])
    _explain_counts(site, (*sizes, depth), filters, groups, bias, "output", result.shape[1:])
    return result


@layer(
    Category.CONVOLUTION,
    aliases="Deconv Deconvolution TransposedConv TransposeConv UpConv",
)
def conv_transpose(
    site: Site,
    filters: Count,
    kernel: Size,
    *,
    stride: Size = 1,
    padding: WindowPadding = 0,
    output_padding: Extra = 0,
    dilation: Size = 1,
    groups: Count = 1,
    bias: Flag = True,
) -> Node:
    """A learned enlargement: each input cell stamps the kernels on the result, `stride` apart.

    `padding` is cut from the result's edges, and `output_padding` is added at the end.
    `padding=same` gives n×stride outputs.
    """
    sizes = site.per_axis("kernel", kernel)
    axes = windows.slides(site, sizes, stride, padding, dilation)
    extra = site.per_axis("output_padding", output_padding)
    if padding is Word.SAME:
        if any(extra):
            raise site.error("padding=same already fixes the size", "output_padding")
        axes = [windows.padded_to(axis, axis.extent - axis.stride) for axis in axes]
        extra = tuple(max(axis.stride - axis.extent, 0) for axis in axes)
    op = ConvTranspose(Window(tuple(axes)), extra, groups)
    _check_transposed_size(site, op)
    depth = _channels_per_group(site, filters, groups)
    # An output cell is reached by only one in `stride` of the taps along each axis.
    taps_per_output = max(1, prod(sizes) // prod(op.window.stride))
    fans = Fans(depth * taps_per_output, filters // groups * prod(sizes))
    shape = (site.x.shape[0], filters // groups, *sizes)
    result = site.emit(op, site.x, *site.weight_and_bias(shape, fans, filters * bias))

    _explain_transposed_sizes(site, op, result.shape[1:])
    _explain_counts(site, (*sizes, depth), filters, groups, bias, "input", site.x.shape[1:])
    return result


def _channels_per_group(site: Site, filters: int, groups: int) -> int:
    channels = site.x.shape[0]
    if channels % groups or filters % groups:
        raise site.error(
            f"groups must divide both the {channels} channels that {site.name} takes "
            f"and its {filters} filters, but it is {groups}",
            "groups",
        )
    return channels // groups


def _check_transposed_size(site: Site, op: ConvTranspose) -> None:
    for axis, extra in zip(op.window.axes, op.output_padding, strict=True):
        if extra >= max(axis.stride, axis.dilation):
            raise site.error(
                f"output_padding must be less than the stride or the dilation, but it is {extra} "
                f"with stride {axis.stride}",
                "output_padding",
            )
    if min(sizes := op.outputs(site.spatial_sizes())) < 1:
        raise site.error(
            f"the padding of {site.name} cuts its result down to {times(sizes)}",
            "padding",
            notes=["a transposed convolution takes its padding off the result"],
        )


def _explain_transposed_sizes(site: Site, op: ConvTranspose, results: Shape) -> None:
    sizes = site.spatial_sizes()
    for name, axis, size, extra, result in zip(
        windows.axis_names(len(sizes)),
        op.window.axes,
        sizes,
        op.output_padding,
        results,
        strict=True,
    ):
        rule, kernel = windows.extent_texts(axis)
        site.explain(
            name,
            f"({name} − 1) × stride + {rule} − padding" + " + output padding" * bool(extra),
            f"({size} − 1) × {axis.stride} + {kernel} − {axis.before + axis.after}"
            + f" + {extra}" * bool(extra),
            result,
        )


def _explain_counts(
    site: Site, one_filter: Shape, filters: int, groups: int, bias: bool, grid: str, cells: Shape
) -> None:
    rule = "kernel×channels" if groups == 1 else "kernel×channels per group"
    site.explain_params(
        f"({rule} + 1) × filters" if bias else f"{rule} × filters",
        f"({times(one_filter)} + 1) × {filters}" if bias else f"{times(one_filter)} × {filters}",
    )
    site.explain(
        "MACs",
        f"{rule} × filters × {grid} cells",
        f"{times(one_filter)} × {filters} × {times(cells)}",
        prod(one_filter) * filters * prod(cells),
    )
