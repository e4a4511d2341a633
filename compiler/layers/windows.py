"""From a layer's `kernel`, `stride`, `padding` and `dilation` to a window that fits its input."""

from dataclasses import replace
from itertools import groupby
from typing import Any

from dlfc.compiler.base.notation import times
from dlfc.compiler.ir.program import Layer
from dlfc.compiler.layers.arguments import PadAmounts, PerAxis, Word
from dlfc.compiler.layers.axis_order import reordered
from dlfc.compiler.layers.site import Site
from dlfc.compiler.ops import Padding, Slide, Window


def axis_names(count: int) -> tuple[str, ...]:
    return ("length",) if count == 1 else ("height", "width")


def padding_pairs(site: Site, padding: PadAmounts | Word) -> Padding:
    """`valid` is no padding. So is `same`, until the caller has worked it out."""
    written: Any = 0 if isinstance(padding, Word) else padding
    amounts = site.per_axis("padding", written)
    return tuple(amount if isinstance(amount, tuple) else (amount, amount) for amount in amounts)


def slides(
    site: Site,
    kernel: tuple[int, ...],
    stride: PerAxis,
    padding: PadAmounts | Word,
    dilation: PerAxis = 1,
) -> list[Slide]:
    axes = zip(
        kernel,
        site.per_axis("stride", stride),
        site.per_axis("dilation", dilation),
        padding_pairs(site, padding),
        strict=True,
    )
    return [Slide(size, step, spacing, *pair) for size, step, spacing, pair in axes]


def padded_to(slide: Slide, total: int) -> Slide:
    """TensorFlow's split of a total padding: the odd cell goes at the end."""
    total = max(total, 0)
    return replace(slide, before=total // 2, after=total - total // 2)


def sliding_window(
    site: Site,
    kernel: tuple[int, ...],
    stride: PerAxis,
    padding: PadAmounts | Word,
    dilation: PerAxis = 1,
) -> Window:
    axes = slides(site, kernel, stride, padding, dilation)
    if padding is Word.SAME:  # just enough for ⌈n / stride⌉ outputs
        axes = [
            padded_to(slide, slide.covered(-(-size // slide.stride)) - size)
            for slide, size in zip(axes, site.spatial_sizes(), strict=True)
        ]
    return Window(tuple(axes))


def check_fit(site: Site, window: Window) -> None:
    sizes = site.spatial_sizes()
    for index, (slide, size) in enumerate(zip(window.axes, sizes, strict=True)):
        if slide.outputs(size) >= 1:
            continue
        least = times(max(1, axis.extent - axis.before - axis.after) for axis in window.axes)
        lineage = _lineage(site)
        history = _history(lineage, index + 1)
        cure = "remove a pooling layer" if len(history) > 1 else "a smaller window"
        raise site.error(
            f"{site.name} needs at least {least}, but its input is {times(site.x.shape)}",
            notes=[f"the {axis_names(len(sizes))[index]} went {' → '.join(history)}"]
            * (len(history) > 1),
            help=reordered(lineage[0]) or f"use padding=same, or {cure}",
        )


def _lineage(site: Site) -> list[Layer]:
    """The layers on the way here, since the value got its spatial axes."""
    layers = [site.sources[0]]
    while layers[-1].sources and len(layers[-1].sources[0].shape) == len(site.x.shape):
        layers.append(layers[-1].sources[0])
    return layers[::-1]


def _history(lineage: list[Layer], axis: int) -> list[str]:
    changes = [str(size) for size, _ in groupby(layer.shape[axis] for layer in lineage)]
    return changes if len(changes) <= 16 else [*changes[:4], "…", *changes[-8:]]


def explain_sizes(site: Site, window: Window, results: tuple[int, ...], ceil: bool = False) -> None:
    opening, closing = "⌈⌉" if ceil else "⌊⌋"
    sizes = site.spatial_sizes()
    for name, slide, size, result in zip(
        axis_names(len(sizes)), window.axes, sizes, results, strict=True
    ):
        rule, kernel = extent_texts(slide)
        padding = slide.before + slide.after
        # `ceil` may add a window that starts in the padding, where it would see no real cell.
        dropped = ceil and slide.outputs_rounded_up(size) > result
        site.explain(
            name,
            f"{opening}({name} + padding − {rule}) / stride{closing} + 1"
            + " − a window outside the input" * dropped,
            f"{opening}({size} + {padding} − {kernel}) / {slide.stride}{closing} + 1"
            + " − 1" * dropped,
            result,
        )


def extent_texts(slide: Slide) -> tuple[str, str]:
    """The cells that a kernel spans, in words and in numbers."""
    if slide.dilation == 1:
        return "kernel", str(slide.kernel)
    return "(dilation × (kernel − 1) + 1)", f"({slide.dilation} × ({slide.kernel} − 1) + 1)"
