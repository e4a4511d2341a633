"""What the graph style says about a network."""

import re
from itertools import pairwise

import pytest

from dlfc.compiler.frontend import compile_text
from dlfc.compiler.ir.program import Category
from dlfc.viz.diagram import draw
from dlfc.viz.diagram.canvas.shapes import Box, Outline
from dlfc.viz.style.theme import CATEGORY_COLORS, THEMES
from support.drawn_networks import EXAMPLES, OTHERS, program, tangle
from support.geometry import card, groups, overlap, wire_paths, words


def network(body):
    return compile_text(f"network Net {{ {body} }}")


def counted_on(shown):
    counts = (re.search(r"^([\d,]+) params?$|\w \+([\d,]+)$", word) for word in words(shown))
    return sum(int((each[1] or each[2]).replace(",", "")) for each in counts if each)


def outlines(shown):
    return [leaf for leaf in shown.leaves() if isinstance(leaf, Outline)]


@pytest.mark.parametrize("name", [*EXAMPLES, *OTHERS])
def test_the_title_and_every_card_agree_with_the_program(name):
    source = program(name)
    figure = draw(source)
    assert any(f"{source.params:,} parameters" in word for word in words(figure.picture))
    cards = groups(figure.picture, "card")
    assert any(map(counted_on, cards)) == bool(source.params)
    for each in cards:
        assert counted_on(each) == sum(source.layers[layer].params for layer in each.layers)


@pytest.mark.parametrize("name", EXAMPLES)
def test_with_every_block_closed_each_layer_is_on_exactly_one_card(name):
    cards = groups(draw(program(name), depth=0).picture, "card")
    assert sorted(layer for each in cards for layer in each.layers) == sorted(program(name).layers)


def test_a_card_shows_the_layer_its_weights_its_attached_layers_and_its_result():
    shown = words(card(draw(program("lenet5")), "conv2"))
    assert shown == ["conv 5×5, 16", "conv2", "W 16×6×5×5", "2,416 params", "tanh", "16×10×10"]


def test_tall_kernels_are_written_height_first():
    shown = words(card(draw(program("ohlc20")), "stage1.conv1"))
    assert {"conv 5×3, 64", "stride 3×1, dilation 2×1"} <= set(shown)


def test_an_activation_is_not_attached_to_a_value_that_is_also_read_elsewhere():
    figure = draw(network("input vector(3)\n raw: dense(4)\n add(raw, relu)"))
    assert card(figure, "raw").layers == ("raw",)


@pytest.mark.parametrize("seed", range(12))
def test_there_is_one_wire_for_each_link_between_cards(seed):
    source = compile_text(tangle(seed))
    figure = draw(source, depth=0)
    cards = groups(figure.picture, "card")
    rings = [each for each in cards if len(words(each)) == 1]
    owner = {layer: index for index, each in enumerate(cards) for layer in each.layers}
    links = {
        (owner[each.name], owner[layer.name])
        for layer in source.layers.values()
        for each in layer.sources
        if owner[each.name] != owner[layer.name]
    }
    arrows = [each for each in groups(figure.picture, "wire") if len(each.shapes) == 2]
    numbers = {words(ring)[0] for ring in rings}
    assert len(arrows) == len(links) + len(source.outputs) + len(numbers)


def test_a_repeat_shows_the_count_of_each_and_of_all():
    shown = words(card(draw(program("resnet50")), "layer3.5.conv1"))
    assert {"×5", "5 × 1,117,184 =", "5,585,920 params"} <= set(shown)


def test_a_stage_of_convolutions_lists_the_first_separately():
    shown = words(card(draw(program("vgg16")), "features.2.repeat1.0.conv1"))
    assert {"×3", "295,168 + 2 × 590,080 ="} <= set(shown)


@pytest.mark.parametrize(
    ("body", "badges"),
    [
        ("dense(4); dense(4); dense(4)", ["×3"]),
        ("repeat 3 { dense(5); dense(4) }", ["×3"]),
        ("dense(5); dense(4); dense(5); dense(4)", ["×2"]),
        ("repeat 5 { repeat 3 { dense(4) } }", ["×15"]),
        ("dense(4) -> relu; dense(4) -> tanh", []),
        ("a: dense(4); dense(4); add(identity, a)", []),
        ("add(dense(4), dense(4))", []),
        ("a: dense(4); reuse(a); reuse(a)", ["×2"]),
    ],
)
def test_only_true_repeats_fold(body, badges):
    shown = words(draw(network(f"input vector(4); {body}")).picture)
    assert [word for word in shown if re.fullmatch(r"×\d+", word)] == badges


def test_a_dense_block_folds_although_its_layers_grow():
    frame = groups(draw(program("densenet100"), depth=2).picture, "frame")[0]
    assert {"×16", "6,480 + … + 15,480 =", "the last gives 216×32×32"} <= set(words(frame))


def test_depth_opens_blocks():
    shown = [card(draw(program("resnet18"), depth=d), "layer2.0.conv1").layers for d in range(3)]
    assert [len(layers) for layers in shown] == [16, 9, 3]


def test_closed_blocks_are_opened_at_the_side():
    (close_up,) = groups(draw(program("resnet50")).picture, "close-up")
    assert words(close_up).count("Bottleneck(64)") == 2
    assert "downsample.0" in words(close_up)


def test_branches_stand_side_by_side_in_operand_order():
    figure = draw(program("inception"))
    heads = [
        card(figure, n).bounds for n in ("conv1.conv1", "conv2.conv1", "conv4.conv1", "maxpool1")
    ]
    for left, right in pairwise(heads):
        assert left.right < right.left
        assert left.centre.y == pytest.approx(right.centre.y)


@pytest.mark.parametrize(("operands", "side"), [("input, dense(2)", -1), ("dense(2), input", 1)])
def test_a_skip_passes_on_the_side_of_its_operand(operands, side):
    figure = draw(network(f"input vector(4); concat({operands})"))
    skip = max(wire_paths(figure), key=len)
    assert (skip[-1].x - card(figure, "concat1").bounds.centre.x) * side > 0


@pytest.mark.parametrize("direction", ["down", "right"])
def test_unet_is_a_u_with_level_skips(direction):
    figure = draw(program("unet"), direction=direction)
    heights = []
    for level in ("level1" + ".inner" * depth for depth in range(4)):
        down = card(figure, f"{level}.down.repeat1.0.conv1").bounds
        merge = card(figure, f"{level}.concat1").bounds
        skips = [path for path in wire_paths(figure) if path[-1].x == pytest.approx(merge.left)]
        ((start, _),) = [path for path in skips if path[-1].y == pytest.approx(merge.centre.y)]
        assert overlap(down, Box(*start, *start).grown(1))
        heights.append(start.y)
    assert heights == sorted(heights)


def test_shared_weights_look_different_from_their_first_use():
    figure = draw(program("siamese"))
    first, again = card(figure, "encoder.conv1"), card(figure, "other.conv1")
    marks = [
        [each.dashed for each in outlines(shown) if each.stroke == THEMES["light"].shared]
        for shown in (first, again)
    ]
    assert marks == [[False], [True]]
    assert "shares encoder.conv1" in words(again)


def test_the_legend_lists_only_what_is_used():
    (legend,) = groups(draw(program("xor")).picture, "legend")
    assert words(legend) == ["input, output", "dense", "activation"]


def test_a_category_has_its_colour_in_both_themes():
    for theme in THEMES:
        figure = draw(program("lenet5"), theme=theme)
        assert next(figure.picture.leaves()).fill == THEMES[theme].paper
        fills = [each.fill for each in outlines(card(figure, "dense1"))]
        assert CATEGORY_COLORS[Category.DENSE] in fills


@pytest.mark.parametrize(
    ("color", "hottest", "fraction"),
    [
        ("params", "classifier.0.dense1", "74% of all"),
        ("macs", "features.2.repeat1.0.conv1", "4.62G MACs, 30%"),
    ],
)
def test_vgg_keeps_its_weights_and_its_work_in_different_places(color, hottest, fraction):
    shown = card(draw(program("vgg16"), color=color), hottest)
    assert THEMES["light"].heat(1) in [each.fill for each in outlines(shown)]
    assert fraction in words(shown)


def test_direction_turns_the_flow():
    for direction, along in [("down", 1), ("right", 0)]:
        figure = draw(program("xor"), direction=direction)
        first, second = (card(figure, name).bounds.centre for name in ("dense1", "dense2"))
        assert second[along] > first[along]
        assert second[1 - along] == pytest.approx(first[1 - along])


def test_a_fused_node_names_its_layers():
    figure = draw(network("input image(8, 8, 3); conv(4, 3); batchnorm; relu"), stage="optimized")
    shown = set(words(card(figure, "relu1")))
    assert {"conv + relu", "conv1 + batchnorm1 + relu1", "120 params"} <= shown


@pytest.mark.parametrize("name", ["lenet5", "siamese", "resnet18", "mobilenet_v2"])
def test_the_optimized_graph_counts_each_weight_once(name):
    cards = groups(draw(program(name), stage="optimized", depth=0).picture, "card")
    assert sum(map(counted_on, cards)) == program(name).params
