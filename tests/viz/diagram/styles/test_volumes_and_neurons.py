"""What the two pictorial styles show."""

from itertools import pairwise

import numpy as np
import pytest

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.frontend import compile_text
from dlfc.viz.diagram import draw
from dlfc.viz.diagram.canvas.shapes import Outline
from dlfc.viz.style.theme import THEMES
from support.drawn_networks import program
from support.geometry import card, groups, wire_paths, words


def drawing(figure, layer):
    """A card's boxes or circles, without its caption."""
    return next(card(figure, layer).members())


def circles(figure, layer):
    return [each for each in drawing(figure, layer).leaves() if each.stroke]


def test_boxes_get_smaller_and_thicker_through_vgg():
    figure = draw(program("vgg16"), style="volumes")
    stages = [drawing(figure, f"features.{n}.repeat1.0.conv1") for n in range(4)]
    for earlier, later in pairwise(stages):
        assert later.bounds.height < earlier.bounds.height
    widths = [next(stage.leaves()).bounds.width for stage in stages]
    assert widths == sorted(widths)
    assert widths[0] < widths[-1]


def test_layers_of_one_resolution_share_a_stage():
    stage = card(draw(program("vgg16"), style="volumes"), "features.1.maxpool1")
    assert "features.2.repeat1.2.conv1" in stage.layers
    assert {"256×56×56", "×3", "1,475,328"} <= set(words(stage))


def test_the_skips_of_unet_nest_overhead():
    paths = wire_paths(draw(program("unet"), style="volumes"))
    arcs = [path for path in paths if path[1].y < path[0].y]
    assert len(arcs) == 4
    for outer, inner in pairwise(sorted(arcs, key=lambda arc: arc[0].x)):
        assert inner[-1].x < outer[-1].x
        assert min(y for _, y in outer) < min(y for _, y in inner) < inner[0].y


@pytest.mark.parametrize("style", ["volumes", "neurons"])
def test_every_count_of_lenet_is_in_the_picture(style):
    figure = draw(program("lenet5"), style=style)
    for layer in program("lenet5").layers.values():
        if layer.params:
            assert f"{layer.params:,}" in words(card(figure, layer.name))


def test_a_narrow_layer_is_drawn_in_full_with_every_edge():
    figure = draw(program("xor"), style="neurons")
    assert [len(circles(figure, name)) for name in ("input", "dense1", "dense2")] == [2, 4, 1]
    assert [len(edges.shapes) for edges in groups(figure.picture, "edges")] == [8, 4]


def test_wider_layers_show_more_circles_around_an_ellipsis():
    figure = draw(program("lenet5"), style="neurons")
    assert [len(circles(figure, n)) for n in ("flatten1", "dense1", "dense2")] == [14, 12, 10]
    assert "W (3) ∈ ℝ 120×400" in " ".join(words(figure.picture))


def test_a_tall_kernel_has_a_tall_window():
    figure = draw(program("ohlc20"), style="neurons")
    theme = THEMES["light"]
    outlines = [leaf for leaf in figure.picture.leaves() if isinstance(leaf, Outline)]
    window = next(each for each in outlines if (each.fill, each.stroke) == (theme.paper, theme.ink))
    assert window.bounds.height / window.bounds.width == pytest.approx(5 / 3)


@pytest.mark.parametrize(("value", "sign"), [(2.0, "positive"), (-2.0, "negative")])
def test_an_edge_has_the_colour_of_its_own_weight(value, sign):
    source = compile_text("network Wide { input vector(100); dense(3) }")
    matrix = np.zeros((3, 100), np.float32)
    matrix[1, 99], matrix[0, 0] = value, np.nan
    figure = draw(source, style="neurons", weights={"dense1.weight": matrix})
    (edges,) = groups(figure.picture, "edges")
    (edge,) = [each for each in edges.leaves() if each.stroke == getattr(THEMES["light"], sign)]
    assert edge.points[0] == pytest.approx(circles(figure, "input")[-1].bounds.centre)
    assert edge.points[1] == pytest.approx(circles(figure, "dense1")[1].bounds.centre)


def test_neurons_draws_skips():
    assert len(wire_paths(draw(program("residual_mlp"), style="neurons"))) == 2


@pytest.mark.parametrize(
    ("name", "style", "reason"),
    [
        ("xor", "volumes", "only vectors"),
        ("unet", "neurons", "no dense layer"),
        ("siamese", "neurons", "branches"),
        ("resnet50", "neurons", "too many layers"),
    ],
)
def test_a_style_that_does_not_apply_names_one_that_does(name, style, reason):
    with pytest.raises(Error, match=f"(?s){reason}.*--style graph"):
        draw(program(name), style=style)
