import json

import numpy as np
import onnx
import pytest

import dlfc
from dlfc.compiler import ops
from dlfc.compiler.export.onnx.mappings import MAPPINGS
from recorded.record import RECORD
from support.networks import EXAMPLES, assert_all_paths_agree, exported, network, run_onnx


def test_the_file_as_a_viewer_or_a_server_sees_it(tmp_path):
    for name in ("a.onnx", "b.onnx"):
        dlfc.load(EXAMPLES / "lenet5.dl").compile().export(tmp_path / name)
    model = onnx.load(tmp_path / "a.onnx")
    assert {each.key: each.value for each in model.metadata_props} == {
        "dlfc.inputs": '{"input": "image"}'
    }
    assert (model.ir_version, [each.version for each in model.opset_import]) == (8, [17])
    graph = model.graph
    assert [node.name for node in graph.node][:4] == ["conv1", "tanh1", "avgpool1", "conv2"]
    assert [each.name for each in (*graph.input, *graph.output)] == ["input", "output"]
    described = {each.name: each.type.tensor_type.shape.dim for each in graph.value_info}
    assert set(described) == {node.output[0] for node in graph.node} - {"output"}
    assert [d.dim_param or d.dim_value for d in described["conv1"]] == ["batch", 6, 28, 28]
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "b.onnx").read_bytes()


def test_without_optimizing_the_stored_weights_are_written_as_they_are():
    net = dlfc.load(EXAMPLES / "cifar_cnn.dl")
    stored = {each.name for each in exported(net.compile(optimize=False)).graph.initializer}
    assert stored >= set(net.program.weights)


@pytest.mark.parametrize(
    "body",
    [
        "input vector(2)",
        "x: input vector(2); y: identity; z: dropout; output x, y, z",
        "input vector(2); output: relu; dense(2)",
        "input vector(2); a: dense(2); a.weight: relu; a_2: gelu; output a.weight, a, a_2",
        "input tensor(1, 2, 2); maxpool(3, 3, padding=1, ceil=true)",
        "input tensor(2, 5, 6); avgpool(2, 2, padding=same) -> conv(2, 2, padding=same)",
        "input tensor(2, 5, 5); rescale(1, offset=-9) -> pad(1) -> maxpool(3)",
        "input tensor(2, 5, 5); pad(2) -> avgpool(2, ceil=true)",
    ],
)
def test_awkward_names_and_shapes(body):
    assert_all_paths_agree(network(body))


def test_the_overhang_of_an_average_pool_is_not_counted():
    net = network("input tensor(1, 4, 4); avgpool(3, stride=2, padding=1, ceil=true)")
    x = {"input": np.arange(1, 17, dtype="f").reshape(1, 1, 4, 4)}
    expected = [[1.556, 3.333, 2], [6.333, 11, 6], [4.5, 7.5, 4]]
    for optimize in (True, False):
        model = net.compile(optimize=optimize)
        for y in (model(x), run_onnx(exported(model), x, optimize)["output"]):
            np.testing.assert_allclose(y[0, 0], expected, atol=5e-4)


# The operators that ONNX Runtime has float32 CUDA kernels for at opset 17.
WITH_CUDA_KERNELS = {
    *("Add", "AveragePool", "BatchNormalization", "Clip", "Concat", "Conv", "ConvTranspose", "Div"),
    *("Elu", "Erf", "Flatten", "Gemm", "GlobalAveragePool", "GlobalMaxPool", "HardSigmoid"),
    *("Identity", "InstanceNormalization", "LayerNormalization", "LeakyRelu", "LogSoftmax", "LRN"),
    *("MatMul", "MaxPool", "Mul", "Pad", "PRelu", "Relu", "Reshape", "Resize", "Sigmoid", "Slice"),
    *("Softmax", "Softplus", "Sub", "Tanh", "Transpose"),
}


def test_every_mapping_writes_operators_that_have_cuda_kernels():
    written, mapped = set(), set()
    for case in json.loads(RECORD.read_text()):
        net = network(f"input tensor({', '.join(map(str, case['input']))}); {case['step']}")
        mapped |= {type(node.op) for node in net.program.graph.nodes if node.batched}
        written |= {node.op_type for node in exported(net.compile(optimize=False)).graph.node}
    assert mapped >= set(MAPPINGS.functions) - {ops.Gather}  # which only a loss holds
    assert written <= WITH_CUDA_KERNELS
