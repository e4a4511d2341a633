"""A figure spends its room on what says something, and says it in one way."""

import pygraphviz
import pytest

from dlfc.compiler.frontend import compile_text
from dlfc.viz.diagram import draw
from support.drawn_networks import program
from support.famous import famous, flat_source
from support.geometry import card, flaws, groups, texts, wire_paths, words
from support.wiring import untruths

RING = "goes on at the same number"
XCEPTION = """
block Sep(f) { conv(channels, 3, padding=1, groups=channels) -> conv(f, 1) -> batchnorm }
block Middle { repeat 3 { relu -> Sep(64) } -> add(identity, input) }
network Xception {
    input image(64, 64, rgb)
    conv(16, 3, stride=2) -> conv(32, 3, stride=2) -> conv(64, 3, stride=2)
    repeat 8 { Middle }
    global_avgpool -> dense(10)
}"""
RECURSIVE_U = """
block Level(n) {
    inner: {
        conv(64, 4, stride=2, padding=1) -> batchnorm -> leaky_relu(0.2)
        if n < 7 { Level(n + 1) }
        conv_transpose(64, 4, stride=2, padding=1) -> batchnorm -> relu
    }
    concat(inner, input)
}
network U { input image(256, 256, rgb); conv(64, 4, stride=2, padding=1); Level(1); conv(3, 1) }"""


def network(body, blocks=""):
    return compile_text(f"{blocks}\nnetwork N {{ input tensor(4, 16, 16); {body} }}")


def test_a_head_of_two_layers_is_open():
    trunk = "; ".join(f"conv({5 + n}, 3, padding=1) -> relu -> maxpool(1)" for n in range(9))
    head = "neck -> a: conv(7, 3) -> relu -> b: conv(2, 1)"
    figure = draw(network(f"neck: conv(4, 1); {trunk}; last: conv(3, 1); {head}; output last, b"))
    assert "head" not in words(figure.picture)
    assert card(figure, "b").layers == ("b",)


@pytest.mark.parametrize("flat", [False, True])
def test_three_separable_convolutions_that_begin_with_relu_are_one_repeat(flat):
    source = compile_text(XCEPTION)
    source = compile_text(flat_source(source)) if flat else source
    for style in "graph", "volumes":
        figure = draw(source, style=style)
        shown = words(figure.picture)
        assert {"4 layers", "×3", "×8"} <= set(shown)
        assert shown.count("depthwise") == 1
        assert untruths(figure, source) == []


def test_a_close_up_is_never_one_closed_card():
    layers = "; ".join(f"conv({5 + n}, 1)" for n in range(20))
    blocks = f"block Res {{ inner: {{ {layers}; conv(4, 1) }}; add(inner, input) }}"
    figure = draw(
        network("conv(4, 1); repeat 3 { Res }; conv(5, 1); conv(2, 1)", blocks), style="volumes"
    )
    assert "Res" in words(figure.picture)
    assert not groups(figure.picture, "close-up")


@pytest.mark.parametrize("operands", ["input, z -> conv(4, 1)", "z -> conv(4, 1), input"])
def test_a_shortcut_keeps_away_from_the_value_that_leaves_by_the_side(operands):
    blocks = f"block R {{ z: conv(4, 3, padding=1); skip: conv(8, 1); add({operands}) }}"
    skips = ", ".join(f"l.{n}.r.skip" for n in range(20))
    body = f"conv(4, 1); l: repeat 20 {{ r: R }}; last: conv(8, 3, padding=1); add({skips}, last)"
    figure = draw(network(body, blocks))
    (close_up,) = groups(figure.picture, "close-up")
    total, side = (
        next(x.bounds for x in groups(close_up, "card") if x.layers == (name,))
        for name in ("l.0.r.add1", "l.0.r.skip")
    )
    ends = [path[-1] for path in wire_paths(figure)]
    assert total.centre.x < side.left
    assert any(end == pytest.approx((total.left, total.centre.y), abs=1) for end in ends)


def test_a_deep_u_of_volumes_is_one_row_with_every_level_open():
    for source in famous("pix2pix"), compile_text(RECURSIVE_U):
        figure = draw(source, style="volumes")
        shown = words(figure.picture)
        assert shown.count("concat") == shown.count("conv_transpose") - (source.name != "U") == 7
        assert RING not in shown
        assert flaws(figure, solid_cards=False) == []
        assert untruths(figure, source) == []


def test_attached_layers_in_one_line_are_parted_by_commas():
    shown = words(draw(famous("pix2pix")).picture)
    assert shown.count("batchnorm, leaky_relu") == 8
    assert shown.count("batchnorm, relu") == 7


def test_a_loop_without_a_label_gives_no_title():
    source = network("for f in [5, 6] { conv(f, 3) -> maxpool(2) }; { conv(3, 1); conv(2, 1) }")
    assert not groups(draw(source).picture, "frame")
    assert not any(word.startswith("for1") for word in words(draw(source).picture))
    assert {"2 × conv, 2 × maxpool", "2 × conv"} <= set(words(draw(source, depth=0).picture))


def test_a_group_that_is_labelled_group1_keeps_its_frame():
    (frame,) = groups(draw(network("group1: { conv(3, 1); conv(2, 1) }")).picture, "frame")
    assert "group1" in words(frame)


@pytest.mark.parametrize("name", ["inception", "transformer"])
def test_a_wide_network_fits_a_column(name):
    figure = draw(program(name), width="8.5cm")
    scale = figure.width / figure.picture.bounds.width
    assert scale * min(text.size for text in texts(figure.picture)) >= 6.999
    assert flaws(figure) == []


def test_graphviz_puts_the_two_loops_of_a_cell_on_its_two_sides():
    graph = pygraphviz.AGraph(string=draw(program("bilstm")).dot())
    graph.layout("dot")
    loops = [edge for edge in graph.edges() if edge[0] == edge[1]]
    sides = {
        (edge.attr["label"].strip(), _x(edge.attr["lp"]) > _x(edge[0].attr["pos"]))
        for edge in loops
    }
    assert sides == {("h(t−1)", True), ("h(t+1)", False)}


def _x(position):
    return float(position.split(",")[0])


def test_a_towers_cluster_has_its_title_and_its_counts():
    text = draw(program("transformer")).dot()
    assert r'label="Encoder ×6\n18,914,304 params\n3,152,384 each"' in text
