"""A famous convolutional network has the form of its paper's figure, however it is written."""

from itertools import pairwise
from math import inf

import pytest

from dlfc.compiler.frontend import compile_text
from dlfc.viz.diagram import draw
from support.famous import famous
from support.geometry import card, groups, wire_paths, words
from support.wiring import links, untruths

both_ways = pytest.mark.parametrize("flat", [False, True])
both_styles = pytest.mark.parametrize("style", ["graph", "volumes"])


def of_kind(source, kind):
    return [layer for layer in source.layers.values() if layer.kind == kind]


def close_up(figure):
    return words(groups(figure.picture, "close-up")[0])


@both_ways
@both_styles
def test_a_cropped_unet_is_a_u_with_every_level_open(flat, style):
    source = famous("unet_cropped", flat)
    figure = draw(source, style=style)
    crops = sorted(of_kind(source, "crop"), key=lambda layer: layer.shape)
    boxes = [card(figure, layer.name).bounds for layer in crops]
    assert all(upper.bottom < lower.top for upper, lower in pairwise(boxes))
    for crop, box in zip(crops, boxes, strict=True):
        (merge,) = (x for x in of_kind(source, "concat") if crop in x.sources)
        assert card(figure, crop.sources[0].name).bounds.left < box.left
        assert box.right < card(figure, merge.name).bounds.right
    assert "identity" not in words(figure.picture)
    assert untruths(figure, source) == []


@both_ways
@both_styles
def test_googlenet_shows_a_module_and_where_its_side_heads_leave(flat, style):
    source = famous("googlenet_side_heads", flat)
    figure = draw(source, style=style)
    assert {"conv 1×1, 64", "conv 3×3, 128", "conv 5×5, 32", "maxpool 3×3"} <= set(close_up(figure))
    cards = groups(figure.picture, "card")
    wired = {(cards[a].layers[-1:], cards[b].layers[:1]) for a, b in links(figure, cards)}
    modules = of_kind(source, "concat")
    for module, pool in zip((modules[2], modules[5]), of_kind(source, "avgpool"), strict=True):
        assert ((module.name,), (pool.name,)) in wired  # they leave 4a and 4d


@both_ways
@both_styles
@pytest.mark.parametrize("name", ["dense_block", "dense_growing"])
def test_a_dense_block_is_one_row_with_every_arc(name, flat, style):
    figure = draw(famous(name, flat), style=style)
    end = min((each.bounds.top for each in groups(figure.picture, "close-up")), default=inf)
    paths = [path for path in wire_paths(figure) if path[0].y < end]
    # The four concats have 2, 3, 4 and 5 operands, and the last of each is its neighbour.
    assert sum(len(path) > 2 for path in paths) == 1 + 2 + 3 + 4
    assert len({round(point.y) for path in paths if len(path) == 2 for point in path}) == 1


@both_ways
@both_styles
def test_fcn_fits_a_slide_with_a_convolution_on_each_skip(flat, style):
    figure = draw(famous("fcn8", flat), style=style)
    assert {"5,397", "10,773"} <= {word.removesuffix(" params") for word in words(figure.picture)}
    box = figure.picture.bounds
    assert 9 * min(960 / box.width, 540 / box.height) >= 7
    assert "goes on at the same number" not in words(figure.picture)


@pytest.mark.parametrize(
    ("name", "title", "times"),
    [
        ("resnet50", "bottleneck (", 16),
        ("squeezenet", "fire (", 8),
        ("mobilenet1", "separable conv (", 13),
        ("densenet121", "DenseNet layer", 6 + 12 + 24 + 16),
        ("wavenet", "gated residual (", 9),
    ],
)
def test_a_flat_source_folds_into_the_modules_of_its_paper(name, title, times):
    figure = draw(famous(name, flat=True))
    shown = [words(each) for each in groups(figure.picture, "card")]
    badges = [each[1] for each in shown if each[0].startswith(title)]
    assert sum(int(x[1:]) if x.startswith("×") else 1 for x in badges) == times
    assert any(word.startswith(title) for word in close_up(figure))


def test_a_running_total_of_skips_is_one_sum():
    lines = ["x0: input tensor(4, 64)", "t0: conv(8, 1)"]
    for n in range(1, 31):
        lines.append(f"x{n - 1} -> z{n}: conv(4, 2, dilation={n}, padding=causal)")
        lines.append(f"x{n}: add(x{n - 1}, conv(4, 1))")
        lines.append(f"t{n}: add(t{n - 1}, z{n} -> conv(8, 1))")
    source = compile_text(f"network Total {{ {'; '.join(lines)}; output t30, x30 }}")
    figure = draw(source)
    # The last copy stands alone, since its other result is an output and feeds no further copy.
    assert {"31 terms", "×29"} <= set(words(figure.picture))
    assert untruths(figure, source) == []


def test_a_block_with_two_results_stays_open():
    source = compile_text("""
        block Backbone() { early: conv(4, 1); conv(5, 1) }
        network Two { input tensor(3, 8, 8); b: Backbone; concat(b, b.early) }""")
    assert card(draw(source, depth=0), "b.early").layers == ("b.early",)


def test_lenet_is_one_line():
    cards = groups(draw(famous("lenet5")).picture, "card")
    assert len(cards) == 10  # with its input and its output
    assert len({round(each.bounds.centre.x) for each in cards}) == 1
