"""The scheduled path on sequences: the plain path's numbers, in little memory."""

import tracemalloc

import numpy as np
import pytest

from dlfc.compiler import ops
from dlfc.compiler.ir.facts import Algorithm
from dlfc.compiler.schedule.plan import Target
from dlfc.runtime.backends.constants import Constants
from dlfc.runtime.backends.plain import run_graph
from dlfc.runtime.backends.scheduled import Executor
from support.networks import assert_agree, lively_weights, network

TARGETS = [Target(1), Target(2, small_products=True), Target(3)]
BODIES = [
    "positions(learned) -> attention(2) -> take(last)",
    "attention(4, kv_heads=2, causal=true, rotary_base=100) -> rmsnorm -> gelu(approximate=true)",
    "rotary(4, interleaved=true) -> attend(identity, identity, dense(6), heads=2)",
    "concat(identity, attend(identity, dense(4), dense(3), heads=2), positions(sinusoidal))",
    "lstm(3, layers=2, bidirectional=true) -> gru(5, bidirectional=true)",
    "rnn(2, bidirectional=true) -> lstm(128) -> gru(4, bidirectional=true, final=true)",
    "conv(20, 3, padding=causal) -> relu -> conv(4, 3, padding=same) -> global_maxpool",
]


def padded_tokens(lengths, steps, vocabulary=11):
    tokens = np.random.default_rng(0).integers(vocabulary, size=(len(lengths), steps))
    return {"input": np.where(np.arange(steps) < np.c_[lengths], tokens, ops.PADDING)}


def compiled(source, target, shown=()):
    """The executor, and the plain path on the same graph and weights."""
    net = network(source)
    weights, graph = net.compile(lively_weights(net)).weights, net.program.graph
    inner = {name: net.program.value_named(name) for name in shown}
    graph = graph.with_outputs({**graph.outputs, **inner})
    return Executor(graph, Constants(weights), target), lambda x: run_graph(graph, weights, x)


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("target", TARGETS, ids=["one", "small products", "three"])
@pytest.mark.parametrize("body", BODIES)
def test_the_kernels_agree_with_the_plain_ones(body, target):
    executor, plain = compiled(f"input tokens(150, 11); embedding(8); {body}", target)
    for lengths in ([150], [1, 150, 64, 65, 9]):
        inputs = padded_tokens(lengths, 150)
        assert_agree(executor(inputs), plain(inputs), body)


@pytest.mark.parametrize("options", ["causal=true", "kv_heads=2"])
def test_attention_whose_weights_are_wanted_agrees_too(options):
    source = f"input tokens(20, 11); embedding(8); a: attention(4, {options})"
    executor, plain = compiled(source, Target(2), ["a.attend.weights"])
    inputs = padded_tokens([3, 20, 0], 20)
    assert any(isinstance(step.node.op, ops.MaskedSoftmax) for step in executor.schedule(3).steps)
    assert_agree(executor(inputs), plain(inputs), options)


def test_a_query_that_sees_no_key_gets_zeros():
    source = "input tokens(70, 11); embedding(8); attend(identity, identity, identity, heads=2)"
    executor, _ = compiled(source, Target(1))
    empty, full = executor(padded_tokens([0, 70], 70))["output"]
    assert not empty.any()
    assert full.all()


@pytest.mark.parametrize("causal", ["true", "false"])
def test_a_long_sequence_never_holds_all_its_scores(causal):
    steps, heads = 4096, 2
    source = f"input tokens({steps}, 11); embedding(8); attention({heads}, causal={causal})"
    executor, _ = compiled(source, Target(2))
    schedule, one_head = executor.schedule(1), steps * steps * 4
    assert schedule.arena_bytes(shared=True) + schedule.arena_bytes(shared=False) < one_head / 32
    assert peak_bytes(lambda: executor(padded_tokens([steps], steps))) < one_head / 4


@pytest.mark.parametrize(
    ("body", "shown"),
    [
        ("positions(learned) -> rmsnorm -> gelu(approximate=true) -> rotary(8)", []),
        ("attention(4, kv_heads=2) -> attention(2, causal=true)", []),
        ("a: attention(4, kv_heads=2)", ["a.attend.weights"]),
        ("lstm(64, bidirectional=true) -> gru(64) -> rnn(64)", []),
    ],
)
def test_a_warm_call_allocates_only_its_results(body, shown):
    source = f"input tokens(128, 11); embedding(64); {body}; take(last)"
    executor, _ = compiled(source, Target(1, without=frozenset({"tiles"})), shown)
    inputs = padded_tokens([128, 70, 5, 128], 128)
    results = sum(array.nbytes for array in executor(inputs).values())
    one_value = 4 * 128 * 64 * 4
    assert peak_bytes(lambda: executor(inputs)) < results + one_value / 4


def test_a_cell_takes_many_samples_at_once():
    executor, _ = compiled("input tokens(64, 11); embedding(64); lstm(256); dense(65)", Target(2))
    (tile,) = (
        stage.tile
        for stage in executor.schedule(32).stages
        if any(isinstance(step.node.op, ops.Recurrent) for step in stage.steps)
    )
    assert tile >= 16


def test_turning_a_sequence_for_a_convolution_moves_nothing():
    source = "input tokens(30, 11); embedding(32); conv(32, 3, padding=same); dense(2)"
    steps = compiled(source, Target(1))[0].schedule(2).steps
    moves = [step for step in steps if isinstance(step.node.op, ops.Transpose | ops.Relayout)]
    assert {step.kernel.algorithm for step in moves} == {Algorithm.VIEW}
