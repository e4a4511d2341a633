"""The scheduled path on sequences: the plain path's numbers, in little memory."""

import gc
import tracemalloc

import numpy as np
import pytest

from dlfc.compiler import ops
from dlfc.compiler.ir.facts import Algorithm
from dlfc.compiler.schedule.plan import Target
from dlfc.runtime.backends.by_length import joined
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


@pytest.mark.parametrize("cell", ["rnn", "gru", "lstm"])
@pytest.mark.parametrize("lengths", [[1], [12, 3, 7, 1, 12]])
def test_the_gradients_of_cells_and_tables_agree_with_the_plain_ones(cell, lengths):
    net = network(f"input tokens(12, 11); embedding(6); {cell}(5, bidirectional=true); dense(11)")
    weights, generator = lively_weights(net), np.random.default_rng(0)
    x, y = ([list(generator.integers(11, size=n)) for n in lengths] for _ in range(2))
    plain, scheduled = (net.compile(weights, optimize=each) for each in (False, True))
    assert_agree(scheduled.gradients(x, y)[1], plain.gradients(x, y)[1], cell)


def held_after(call):
    """The bytes that a call leaves allocated."""
    tracemalloc.start()
    try:
        call()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


def test_all_lengths_share_one_copy_of_a_tied_table():
    net = network("input tokens(64, 5003); e: embedding(512); take(last); unembed(e)")
    model, table = net.compile(threads=2), 5003 * 512 * 4
    held = held_after(lambda: [model([[1] * n] * (n // 8)).size for n in range(8, 65, 8)])
    assert table <= held < 1.5 * table


def test_all_lengths_share_their_arenas():
    net = network("input tokens(1024, 11); embedding(1024); relu; dense(1); take(last)")
    one, several = (net.compile(threads=1) for _ in range(2))
    for_the_longest = held_after(lambda: one([[1] * 1024]))
    held = held_after(lambda: [several([[1] * n]) for n in (512, 640, 768, 896, 1024)])
    assert held < 1.25 * for_the_longest


def test_short_samples_join_longer_ones_only_where_that_is_cheaper():
    groups = {(8,): list(range(50)), (56,): [50], (64,): [51, 52]}
    assert joined(groups, step_cost=0) == {(64,): [51, 52, 50], (8,): list(range(50))}
    apart = {(160,): [0], (40,): [1]}
    assert joined(apart, step_cost=0) == apart
    assert joined(apart, step_cost=8) == {(160,): [0, 1]}  # a cell pays for every step of each run
    assert joined({(16, 8): [0], (8, 16): [1]}, step_cost=0) == {(16, 16): [0, 1]}
