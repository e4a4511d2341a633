"""Cases that other tools got wrong, and layers on sequences under `reuse`."""

import numpy as np
import pytest

import dlfc
from dlfc.compiler import ops
from dlfc.compiler.passes.terms import Term
from dlfc.compiler.schedule.plan import Target
from dlfc.runtime.backends.constants import Constants
from dlfc.runtime.backends.plain import run_graph
from dlfc.runtime.backends.scheduled import Executor
from support.graphs import differentiated, formula_graph, random_values
from support.networks import EXAMPLES, assert_agree, exported, lively_weights, network, run_onnx


def on_every_path(net, x, weights=None):
    inputs = {"input": np.array([x], np.float32)}
    for optimize in (False, True):
        model = net.compile(weights, optimize=optimize)
        yield model.outputs(inputs)["output"][0]
        yield run_onnx(exported(model), inputs, optimize)["output"][0]


def test_the_products_within_attention_are_counted():
    program = dlfc.load(EXAMPLES / "vit_b16.dl").program
    assert program.macs == 17_563_828_224
    assert sum(x.macs for x in program.layers.values() if x.kind == "attend") == 715_327_488


def test_a_tied_table_is_counted_once():
    assert dlfc.load(EXAMPLES / "gpt2.dl").program.params == 124_439_808


@pytest.mark.parametrize(("cell", "params", "in_keras"), [("lstm", 220, ["200"]), ("gru", 165, [])])
def test_a_cell_has_two_biases(cell, params, in_keras):
    layer = network(f"input sequence(3, 4); it: {cell}(5)").program.layers["it"]
    assert sum(weight.size for weight in layer.weights) == params
    assert [c.numbers[-3:] for c in layer.calculations if "Keras" in c.subject] == in_keras


@pytest.mark.parametrize(("cell", "order"), [("lstm", [0, 3, 1, 2]), ("gru", [1, 0, 2])])
def test_an_export_puts_the_gates_in_onnxs_order(cell, order):
    net = network(f"input sequence(3, 4); it: {cell}(1)")
    gates = np.arange(len(order))
    weights = {**net.compile().weights, "it.bias_ih_l0": gates, "it.bias_hh_l0": gates + 10}
    (biases,) = (x for x in exported(net.compile(weights)).graph.initializer if x.name == "it.B")
    assert np.frombuffer(biases.raw_data, np.float32).tolist() == [*order, *np.add(order, 10)]


@pytest.mark.parametrize("cell", ["rnn", "gru", "lstm"])
def test_the_backward_half_of_a_final_state_is_that_of_step_0(cell):
    start, samples = "input tokens(6, 9); embedding(3)", [[1, 2, 3], [4, 5, 6, 7, 8]]
    steps = network(f"{start}; {cell}(2, bidirectional=true)")
    final = network(f"{start}; {cell}(2, bidirectional=true, final=true)")
    weights = lively_weights(steps)
    results = zip(samples, steps.compile(weights)(samples), strict=True)
    expected = [[*y[len(sample) - 1, :2], *y[0, 2:]] for sample, y in results]
    np.testing.assert_allclose(final.compile(weights)(samples), expected, atol=1e-6)


EMPTY_MEMORY = """a: input tokens(4, 5); b: input tokens(4, 5)
a -> memory: embedding(2); b -> queries: embedding(2); attend(queries, memory, memory)"""


def test_a_row_with_every_key_masked_is_zero_in_an_export():
    """Only the caller of an export can give a mask with no real step."""
    tokens = np.array([[1, 2, 3]])
    inputs = {"a": tokens, "a_mask": 0 * tokens, "b": tokens, "b_mask": np.ones_like(tokens)}
    for optimize in (False, True):
        model = exported(network(EMPTY_MEMORY).compile(optimize=optimize))
        assert run_onnx(model, inputs, optimize)["output"].tolist() == [[[0, 0]] * 3]


def test_a_row_with_every_key_masked_is_zero_on_the_scheduled_path():
    net = network(EMPTY_MEMORY)
    run = Executor(net.program.graph, Constants(net.compile().weights), Target(1, False))
    inputs = {"a": np.full((1, 4), ops.PADDING), "b": np.array([[1, 2, 3, 4]])}
    assert run(inputs)["output"].tolist() == [[[0, 0]] * 4]


def test_a_row_with_every_key_masked_is_zero_and_so_is_its_gradient():
    def formula(scores):
        mask = scores.builder.emit(ops.Input("mask", ops.sequence_type(3, 1)))
        return Term(scores.builder, scores.builder.emit(ops.MaskedSoftmax(0.5), scores.node, mask))

    forward = formula_graph(formula, (1, 2, 3), feature_axis=2)
    backward = differentiated(forward)
    values = random_values(backward, batch=2) | {"mask": np.zeros((2, 3, 1))}
    assert not run_graph(forward, {}, values)["output"].any()
    assert not run_graph(backward, {}, values)["input"].any()


@pytest.mark.parametrize(
    ("interleaved", "turned"),
    [("false", [-1.9841, 1.9599, 2.4624, 4.0198]), ("true", [-1.1426, 1.9221, 2.9599, 4.0298])],
)
def test_which_features_rotary_pairs(interleaved, turned):
    net = network(f"input sequence(2, 4); rotary(4, interleaved={interleaved})")
    for y in on_every_path(net, [[1, 2, 3, 4]] * 2):
        np.testing.assert_allclose(y, [[1, 2, 3, 4], turned], atol=5e-5)


@pytest.mark.parametrize(("approximate", "value"), [("false", 0.841345), ("true", 0.841192)])
def test_the_two_forms_of_gelu(approximate, value):
    for y in on_every_path(network(f"input vector(1); gelu(approximate={approximate})"), [1]):
        assert y[0] == pytest.approx(value, abs=1e-6)


def test_reuse_shares_attention_over_another_input_and_the_table_of_unembed():
    start = """a: input tokens(6, 9); b: input tokens(4, 9)
    a -> words: embedding(4); b -> reuse(words) -> places: positions(learned)"""
    both = "{ mix: attention(2, over=words) -> scores: unembed(words) -> part(0, 4) }"
    shared = network(f"{start}; one: {both}; two: reuse(one)")
    apart = network(f"{start}; one: {both}; two: {both}")
    assert shared.program.params == 9 * 4 + 4 * 4 + 4 * (4 * 4 + 4)
    weights = lively_weights(shared)
    copies = {name: weights[name.replace("two.", "one.")] for name in apart.program.weights}
    samples = {"a": [[1, 2, 3, 4, 5], [6]], "b": [[7], [8, 0, 1]]}
    assert_agree(shared.compile(weights).outputs(samples), apart.compile(copies).outputs(samples))
