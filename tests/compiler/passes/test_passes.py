"""Each pass: where it fires, where it must not, and that the numbers stay the same."""

import numpy as np
import pytest

from dlfc.compiler import ops
from dlfc.compiler.ir import Graph, Layout, Node, TensorType
from dlfc.compiler.ir.graph import InvalidGraphError, verify
from dlfc.compiler.passes import PORTABLE, for_numpy, run_passes
from dlfc.compiler.passes.lengths import with_lengths
from dlfc.runtime.backends.plain import run_graph
from support.networks import (
    assert_agree,
    assert_all_paths_agree,
    exported,
    lively_weights,
    network,
    random_inputs,
)

PASSES = PORTABLE | for_numpy()
CONV, PADDED, SHIFT = "conv(4, 3)", "conv(4, 3, padding=1)", "normalize([1, 0, -1, 2], 0.5)"
ATTEND = "attend(identity, identity, identity, heads=2)"

# The pass, the steps, the operations after it, and the reason for a refusal.
FIRES = [
    ("dead_code", "relu -> tanh; input -> sigmoid", "sigmoid"),
    ("identities", "dropout -> identity -> rescale(1) -> pad(0) -> relu", "relu"),
    ("identities", "reshape(2, -1) -> flatten", "reshape"),
    (
        "sink_transposes",
        "as_sequence -> batchnorm -> rescale([1, 2, 3, 4]) -> relu -> maxpool(2)",
        "reshape batch_norm mul relu max_pool transpose",
    ),
    ("common_subexpressions", "add(relu -> tanh, relu -> tanh)", "relu tanh add"),
    ("common_subexpressions", f"a: {CONV}; add(a, input -> reuse(a))", "conv add"),
    ("merge_padding", f"pad([[0, 1], [2, 0]]) -> {PADDED}", "conv"),
    ("merge_padding", "pad(1) -> avgpool(3, 2, padding=1, count_padding=false)", "avg_pool"),
    ("merge_padding", "pad(1) -> avgpool(3, 2, ceil=true)", "avg_pool"),
    ("merge_scaling", f"rescale(-2, offset=1) -> {SHIFT}", "add mul"),
    ("fold_batchnorm", f"{CONV} -> batchnorm", "conv"),
    ("fold_batchnorm", "conv(4, 3, bias=false) -> batchnorm -> rescale(2, offset=1)", "conv"),
    ("fold_batchnorm", "conv_transpose(6, 3, groups=2) -> batchnorm", "conv_transpose"),
    ("fold_batchnorm", "flatten -> dense(3) -> batchnorm", "reshape dense"),
    ("fold_scaling", f"{SHIFT} -> conv(6, 3, groups=2)", "conv"),
    ("fold_scaling", "normalize(1, [1, 2, 3, -4]) -> flatten -> dense(3)", "reshape dense"),
    ("fold_scaling", "rescale([1, 2, 3, -4]) -> conv_transpose(6, 2, groups=2)", "conv_transpose"),
    ("split_batchnorm", "batchnorm", "mul add"),
    ("flip_transposed", "conv_transpose(6, 3x2, padding=[2, 1], dilation=2, groups=2)", "conv"),
    *(
        ("subpixel", f"conv_transpose(3, {options})", "conv interleave")
        for options in (
            "4, stride=2, padding=1",
            "3, stride=2, padding=1, output_padding=1, bias=false",
            "7x3, stride=[3, 1], padding=[[4, 0], [0, 1]], output_padding=[2, 0]",
        )
    ),
    ("subpixel", "reshape(4, -1) -> conv_transpose(2, 5, stride=2)", "reshape conv interleave"),
    *(
        ("space_to_depth", f"pad([3, 4]) -> conv(32, {options})", "deinterleave conv")
        for options in (
            "7, stride=2, padding=3",
            "11, stride=4, padding=2, bias=false",
            "9x3, stride=[3, 1], padding=[[4, 0], [0, 1]]",
        )
    ),
    ("widen_groups", "conv(8, 3, groups=4)", "conv"),
    ("widen_groups", "conv(24, 1) -> conv(36, 2, groups=12)", "conv conv"),
    ("pool_first", "leaky_relu(0.1) -> maxpool(2)", "max_pool leaky_relu"),
    ("fuse_attention", f"as_sequence -> {ATTEND}", "reshape transpose attention"),
    (
        "fuse_attention",
        "as_sequence -> attention(2, kv_heads=1, causal=true, dropout=0.5)",
        "reshape transpose dense dense dense attention dense",
    ),
    ("layout", f"permute(0, 2, 1) -> {CONV}", "transpose relayout conv"),
    ("flatten_in_place", f"{CONV} -> flatten -> dense(3)", "conv transpose reshape dense"),
    ("fusion", f"add(identity, {PADDED}) -> relu", "conv+add+relu"),
    ("fusion", f"{CONV} -> relu -> maxpool(2)", "conv+max_pool+relu"),
]
STAYS = [
    ("subpixel", "conv_transpose(3, 2, stride=2)", "conv_transpose", None),
    ("subpixel", "conv_transpose(4, 4, stride=2, groups=2)", "conv_transpose", None),
    ("space_to_depth", "conv(32, 3, stride=2, padding=1)", "conv", None),
    ("widen_groups", "conv(4, 3, groups=4)", "conv", None),
    ("widen_groups", "conv(32, 3, groups=2)", "conv", None),
    ("flip_transposed", "conv_transpose(4, 3, stride=[1, 2])", "conv_transpose", None),
    ("flip_transposed", "conv_transpose(4, 5)", "conv_transpose", "padding"),
    ("flip_transposed", "conv_transpose(4, 2, padding=2)", "conv_transpose", None),
    ("dead_code", "a: relu; b: tanh; output a, b", "relu tanh", None),
    ("identities", "permute(0, 2, 1) -> rescale([1, 1, 1, 2])", "transpose mul", None),
    ("sink_transposes", "as_sequence -> prelu", "reshape transpose p_relu", None),
    ("sink_transposes", "as_sequence -> add(relu, tanh)", "reshape transpose relu tanh add", None),
    ("common_subexpressions", f"add({CONV}, {CONV})", "conv conv add", None),
    ("common_subexpressions", "add(elu(1), elu(2))", "elu elu add", None),
    ("merge_padding", "rescale(1, offset=-9) -> pad(1) -> maxpool(3)", "add pad max_pool", "zeros"),
    ("merge_padding", "pad(2) -> avgpool(2)", "pad avg_pool", None),
    ("merge_scaling", "a: rescale(2); b: rescale(3); output a, b", "mul mul", None),
    ("merge_scaling", "rescale(1e-10) -> rescale(1e-10)", "mul mul", "precision"),
    ("fold_batchnorm", f"{CONV}; add(identity, batchnorm)", "conv batch_norm add", "result"),
    ("fold_batchnorm", f"a: {CONV}; batchnorm; reuse(a)", "conv batch_norm conv", "weights"),
    ("fold_batchnorm", f"{CONV} -> relu -> batchnorm", "conv relu batch_norm", "no weights"),
    ("fold_batchnorm", "reshape(7, -1) -> dense(7) -> batchnorm", "reshape dense batch_norm", "no"),
    ("fold_scaling", f"rescale(1, offset=2) -> {PADDED}", "add conv", "border"),
    ("fold_scaling", f"rescale(1, offset=1e5) -> {CONV}", "add conv", "precision"),
    ("fold_scaling", f"rescale(2); a: {CONV}; reuse(a)", "mul conv conv", "another user"),
    ("fold_scaling", f"rescale([1, 2, 3, 4]); reshape(2, 7, 14); {CONV}", "mul reshape conv", None),
    ("fold_scaling", f"batchnorm -> {PADDED}", "batch_norm conv", None),
    ("split_batchnorm", "flatten -> layernorm", "reshape layer_norm", None),
    ("pool_first", "gelu -> maxpool(2)", "gelu max_pool", "decrease"),
    ("pool_first", "leaky_relu(-1) -> maxpool(2)", "leaky_relu max_pool", "decrease"),
    ("pool_first", "relu -> avgpool(2)", "relu avg_pool", None),
    ("fuse_attention", "as_sequence -> softmax", "reshape transpose softmax", None),
    ("layout", "relu -> flatten -> dense(2)", "relu reshape dense", None),
    (
        "flatten_in_place",
        f"{CONV}; a: flatten; b: dense(3); output a, b",
        "conv reshape dense",
        None,
    ),
    ("fusion", f"a: {CONV}; b: relu; output a, b", "conv relu", "needed as it is"),
]


def record_of(name, steps):
    """Runs every pass, checking the numbers after each."""
    net = network(f"input tensor(4, 7, 7); {steps}")
    weights = net.compile(lively_weights(net)).weights
    inputs = random_inputs(net, batch=2)
    expected = run_graph(net.program.graph, weights, inputs)
    records = run_passes(net.program.graph, PASSES)
    for record in records:
        assert_agree(run_graph(record.after, weights, inputs), expected, record.name)
    assert_all_paths_agree(net)
    return next(record for record in records if record.name == name)


def operations(graph):
    return " ".join(node.op.name for node in graph.nodes if node.batched and node.inputs)


@pytest.mark.parametrize(("name", "steps", "after"), FIRES)
def test_a_pass_fires(name, steps, after):
    record = record_of(name, steps)
    assert operations(record.after) == after
    assert record.rewrites


@pytest.mark.parametrize(("name", "steps", "after", "reason"), STAYS)
def test_a_pass_holds_back(name, steps, after, reason):
    record = record_of(name, steps)
    assert operations(record.after) == after
    assert not record.rewrites
    assert [reason in each.reason for each in record.refusals] == ([True] if reason else [])


# The steps after an embedding of 4 features, and the operations after every pass.
ON_TOKENS = [
    ("add(identity, dense(8) -> gelu(approximate=true) -> dense(4))", "dense+tanh_gelu dense+add"),
    ("rescale([1, 2, 3, 4], offset=1) -> dense(3) -> rescale([3, 2, 1], offset=2)", "dense"),
    ("lstm(3) -> gru(2)", "mask recurrent recurrent"),
    ("dense(3) -> batchnorm", "dense"),
    ("conv(3, 3) -> batchnorm -> relu", "transpose conv+relu transpose"),
    ("rescale([1, 2, 3, 4], offset=1) -> conv(3, 3)", "add+mul transpose conv transpose"),
    ("conv(3, 3) -> relu -> maxpool(2)", "transpose conv+max_pool+relu transpose"),
    ("conv(3, 3) -> relu -> conv(3, 2) -> tanh", "transpose conv+relu conv+tanh transpose"),
    (
        "conv(3, 3, padding=same) -> rescale(2) -> relu -> conv(3, 3, padding=same)",
        "transpose mask transpose mul conv+relu+mul conv transpose",
    ),
]


@pytest.mark.parametrize(("steps", "after"), ON_TOKENS)
def test_the_passes_on_sequences(steps, after):
    """The length is that of the features, so a mix-up of the two axes raises no shape error."""
    net = network(f"input tokens(4, 11); embedding(4); {steps}")
    weights, graph = net.compile(lively_weights(net)).weights, net.program.graph
    optimized = run_passes(graph, PASSES)[-1].after
    assert operations(optimized) == f"embedding {after}"
    for length in (4, 3) if net.program.variable_inputs else (4,):  # no pass builds the length in
        inputs = {"input": np.arange(2 * length).reshape(2, length)}
        before, found = (with_lengths(each, {"input": length}) for each in (graph, optimized))
        assert_agree(run_graph(found, weights, inputs), run_graph(before, weights, inputs))


def test_every_pass_has_both_kinds_of_case():
    assert {case[0] for case in FIRES} == {case[0] for case in STAYS} == set(PASSES)


def test_a_shift_stays_before_a_padded_convolution_while_its_scale_folds():
    record = record_of("fold_scaling", f"{SHIFT} -> {PADDED}")
    assert operations(record.after) == "add conv"


def test_attention_stays_in_steps_while_its_weights_are_wanted():
    program = network(f"input sequence(5, 4); a: {ATTEND}").program
    graph = program.graph
    graph = graph.with_outputs({**graph.outputs, "weights": program.value_named("a.weights")})
    (record,) = (each for each in run_passes(graph, PASSES) if each.name == "fuse_attention")
    assert operations(record.after) == "split_heads mat_mul masked_softmax mat_mul merge_heads"
    assert ["weights have another user" in each.reason for each in record.refusals] == [True]


def test_origins_survive():
    record = record_of(
        "fusion", f"rescale(2) -> {PADDED} -> batchnorm -> add(input, identity) -> relu"
    )
    assert record.after.outputs["output"].origin.layers == (
        *("rescale1", "conv1", "batchnorm1", "add1", "relu1"),
    )


def test_folding_does_not_grow_the_file_or_unshare_weights():
    net = network(
        "input vector(64); a: { rescale(2) -> dense(64) -> batchnorm }; reuse(a); reuse(a)"
    )
    sizes = [np.prod(each.dims) for each in exported(net.compile()).graph.initializer]
    assert sizes.count(64 * 64) == 1
    assert sum(sizes) <= net.summary().params + net.summary().buffers + 3


@pytest.mark.parametrize(
    ("samples", "layout"), [(1, Layout.CHANNELS_LAST), (64, Layout.BATCH_LAST)]
)
def test_the_batch_goes_innermost_only_when_it_is_long(samples, layout):
    graph = network("input image(8, 8, gray); conv(4, 3)").program.graph
    assert run_passes(graph, for_numpy(samples))[-1].after.outputs["output"].type.layout is layout


def test_the_verifier_names_the_stage_and_the_fault():
    graph = network("input vector(3); relu").program.graph
    x, relu = graph.nodes
    wrong = Node(ops.Relu(), (x,), TensorType((4,)), relu.origin)
    for nodes, fault in [
        ((relu, x), "before one of its inputs"),
        ((x, wrong), "shape rule"),
        ((x,), "not in"),
    ]:
        with pytest.raises(InvalidGraphError, match=f"after my pass: .*{fault}"):
            verify(Graph(nodes, graph.inputs, graph.outputs), "my pass")


def test_the_text_form():
    assert network("input vector(3); rescale(2) -> dense(2) -> relu").ir(
        "optimized"
    ).splitlines() == [
        "%0 = input() : N×3  # input",
        "$0 = mul(@dense1.weight, 2) : 2×3  # rescale1 + dense1",
        "%1 = dense+relu(%0, $0, @dense1.bias) : N×2  # rescale1 + dense1 + relu1",
        "return output=%1",
    ]
