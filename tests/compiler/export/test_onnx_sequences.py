"""What an export of a network on sequences takes, and what it stores."""

import numpy as np
import onnx
import pytest

import dlfc
from support.networks import assert_agree, exported, lively_weights, network

WORDS = "input tokens(12, 50); words: embedding(16)"


def signature(values):
    def described(tensor):
        sizes = [size.dim_param or size.dim_value for size in tensor.shape.dim]
        return onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name, sizes

    return [(each.name, *described(each.type.tensor_type)) for each in values]


def test_each_tokens_input_has_its_own_symbolic_length_and_is_followed_by_its_mask():
    model = exported(
        network("""a: input tokens(9, 7); b: input tokens(5, 7)
        a -> memory: embedding(4); b -> reuse(memory) -> attention(2, over=memory)""").compile()
    )
    assert [each.version for each in model.opset_import] == [17]
    assert signature(model.graph.input) == [
        ("a", "int64", ["batch", "a_length"]),
        ("a_mask", "int64", ["batch", "a_length"]),
        ("b", "int64", ["batch", "b_length"]),
        ("b_mask", "int64", ["batch", "b_length"]),
    ]
    assert signature(model.graph.output) == [("output", "float32", ["batch", "b_length", 4])]


def test_a_network_that_needs_the_whole_length_says_so():
    model = exported(network(f"{WORDS}; flatten").compile())
    assert [sizes for _, _, sizes in signature(model.graph.input)] == [["batch", 12]] * 2


@pytest.mark.parametrize(
    "step",
    [
        "conv_transpose(3, 4, padding=same)",
        "conv_transpose(3, 3, padding=[[2, 0]])",
        "conv_transpose(3, 2, padding=[[1, 2]], output_padding=1, dilation=2)",
        "avgpool(4, 1, padding=same)",
        "take(last)",
    ],
)
def test_no_operator_holds_the_length(step):
    net = network(f"{WORDS}; {step}")
    assert net.program.variable_inputs
    weights = lively_weights(net)
    plain, engine = (
        net.compile(weights, optimize=False),
        net.compile(weights, backend="onnxruntime"),
    )
    for samples in ([[1]], [[1, 2, 3], [4, 5]]):
        assert_agree(engine.outputs(samples), plain.outputs(samples))


def test_a_label_may_not_have_the_name_of_a_mask(tmp_path):
    net = network(f"{WORDS}; input_mask: relu; output input_mask")
    with pytest.raises(dlfc.Error, match="rename that label"):
        net.compile().export(tmp_path / "net.onnx")


@pytest.mark.parametrize(
    "steps",
    [
        "unembed(words)",
        "rescale(4) -> rmsnorm -> unembed(words) -> rescale(2)",
        "take(last) -> rescale(2) -> unembed(words)",
        "take(last) -> unembed(words) -> rescale(2)",
        "cell: gru(16); reuse(cell)",
        "places: positions(learned); mix: attention(2); reuse(places) -> reuse(mix)",
    ],
)
@pytest.mark.parametrize("optimize", [False, True])
def test_no_matrix_is_stored_twice(steps, optimize):
    net = network(f"{WORDS}; {steps}")
    stored = exported(net.compile(optimize=optimize)).graph.initializer
    smallest_matrix = 12 * 16
    assert 0 <= sum(np.prod(each.dims) for each in stored) - net.program.params < smallest_matrix
