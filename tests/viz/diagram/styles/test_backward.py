"""What the picture of the backward pass says, against the graph that it is drawn from."""

import pygraphviz
import pytest

from dlfc.compiler.autodiff import LOSS, training_graph, usual_objective
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.frontend import compile_text
from dlfc.viz.diagram import draw
from dlfc.viz.diagram.model.choices import ViewBuilder
from dlfc.viz.diagram.model.training import TrainingNodes
from dlfc.viz.style.theme import THEMES
from support import geometry
from support.drawn_networks import program


def drawn(layers, **options):
    source = compile_text(f"network N {{ input vector(4); {layers} }}")
    return draw(source, stage="backward", **options)


def backward_cards(figure):
    cards = geometry.groups(figure.picture, "card")
    return [card for card in cards if geometry.groups(card, "backward")]


def backward_words(figure, layer):
    return next(geometry.words(card) for card in backward_cards(figure) if layer in card.layers)


def test_a_card_names_each_gradient_beside_its_operations():
    figure = draw(program("lenet_relu"), stage="backward")
    assert backward_words(figure, "conv2") == [
        *("∇conv 5×5, 16", "conv2"),
        *("∇relu", "pass_between"),
        *("∇weight 16×6×5×5", "conv_weight_gradient"),
        *("∇bias 16", "batch_sum"),
        *("∇x 6×14×14", "conv_transpose"),
    ]
    assert not any(word.startswith("∇x") for word in backward_words(figure, "conv1"))


@pytest.mark.parametrize("name", ["lenet_relu", "inception", "siamese", "autoencoder", "resnet50"])
def test_the_backward_cards_cover_the_graphs_backward_nodes_and_stand_beside_their_layers(name):
    source = program(name)
    graph = training_graph(source, usual_objective(source)).graph
    expected = {node.origin.layers[0] for node in graph.nodes if node.origin.phase == "backward"}
    figure = draw(source, stage="backward")
    cards = [card for card in backward_cards(figure) if card.layers]
    assert cards
    assert {layer for card in cards for layer in card.layers} >= expected - {LOSS}
    for card in cards:
        assert expected.intersection(card.layers)
        forward = geometry.card(figure, card.layers[0]).bounds
        assert forward.right < card.bounds.left
        assert forward.centre.y == pytest.approx(card.bounds.centre.y, abs=3.1)


def test_values_go_down_and_gradients_up():
    theme, figure = THEMES["light"], draw(program("lenet5"), stage="backward")
    lines = [next(wire.leaves()) for wire in geometry.groups(figure.picture, "wire")]
    straight = [line for line in lines if len(line.points) == 2 and not line.dashed]
    ways = {(line.stroke, line.points[1].y > line.points[0].y) for line in straight}
    assert ways == {(theme.wire, True), (theme.gradient, False)}


def test_links_name_the_saved_values():
    layers = "dense(5) -> relu; flatten; dense(6) -> gelu -> dropout(0.5); dense(1) -> sigmoid"
    training = TrainingNodes(compile_text(f"network N {{ input vector(4); {layers} }}"))
    saved = [training.saved(item.part) for item in ViewBuilder(training.steps).layers(fold=False)]
    assert saved == [[], ["x", "y"], [], ["x", "z", "mask"], ["x"], ["x", "z", "target"]]


def test_a_layer_labelled_loss_is_not_the_loss():
    figure = drawn("loss: dense(3)")
    assert backward_words(figure, "loss")[2:] == [
        *("∇weight 3×4", "dense_weight_gradient"),
        *("∇bias 3", "batch_sum"),
    ]
    assert "∇cross_entropy" in geometry.words(figure.picture)


def test_a_sum_passes_the_gradient_on_without_a_card():
    figure = drawn("dense(3); add(identity, dense(3)); dense(2)")
    assert geometry.groups(figure.picture, "junction")
    assert "∇add" not in geometry.words(figure.picture)


def test_the_gradient_can_end_at_an_attached_layer():
    words = backward_words(drawn("batchnorm; dense(2)"), "batchnorm1")
    assert words[0] == "∇batchnorm"
    assert "∇weight 4, ∇bias 4" in words


def test_a_depth_opens_every_copy_of_a_repeat():
    layers = "repeat 3 { dense(5); dense(4) }; dense(2)"
    assert len(backward_cards(drawn(layers, depth=0))) == 3
    assert len(backward_cards(drawn(layers, depth=1))) == 8


def test_a_long_network_is_abridged():
    figure = drawn("for i in range(300) { dense(5 + i) }")
    assert any("⋯" in word for word in geometry.words(figure.picture))
    assert geometry.flaws(figure) == []
    assert geometry.smallest_text_on_a4(figure) >= 7


def test_without_weights_there_is_nothing_to_draw():
    with pytest.raises(Error, match="no backward pass"):
        drawn("relu")


def test_dot_has_both_passes(tmp_path):
    draw(program("xor"), stage="backward").save(tmp_path / "xor.dot")
    graph = pygraphviz.AGraph(tmp_path / "xor.dot")
    graph.layout("dot")
    heights = {node: node.attr["pos"].split(",")[1] for node in graph}
    assert sorted(heights) == ["g1", "g2", "g3", "n0", "n1", "n2", "n3"]
    assert all(heights[f"g{row}"] == heights[f"n{row}"] for row in (1, 2, 3))
    assert graph.get_node("g1").attr["label"].startswith("∇dense")
    assert graph.get_edge("g1", "g2").attr["dir"] == "back"
