"""Parameters and buffers are the float tensors that a file stores: no more, and no fewer.

The rule is in docs/onnx.md. What a file stores is worked out here without the importer.
"""

import re
from math import prod
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import dlfc
from dlfc.compiler.ir.program import Category
from support.networks import SHARED, assert_agree, exported, lively_weights, needs_shared
from support.onnx_models import Sketch, assert_imports, body_of
from support.random_programs import random_source

PACKAGED = Path(onnx.__file__).parent / "backend" / "test" / "data"
CASES = SHARED / "cases"
SETTINGS = ("Clip", "Dropout", "Pad", "Pow", "Resize", "Upsample")


def stored_tensors(model):
    """The shape of each float tensor that reaches an output, but for scalars and settings."""
    graph = model.graph
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    tensors |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
    shapes = {name: x.dims for name, x in tensors.items() if x.data_type == TensorProto.FLOAT}
    for node in graph.node:
        if node.op_type == "ConstantOfShape":
            shapes[node.output[0]] = numpy_helper.to_array(tensors[node.input[0]]).tolist()
    needed, read = {each.name for each in graph.output}, set()
    for node in reversed(graph.node):
        if not needed.isdisjoint(node.output):
            needed.update(node.input)
            read.update(() if node.op_type in SETTINGS else node.input)
    return {name: tuple(shape) for name, shape in shapes.items() if shape and name in read}


def assert_counts_what_is_stored(path):
    model, program = onnx.load(path), dlfc.load(path).program
    stored = stored_tensors(model)
    norms = [node for node in model.graph.node if node.op_type == "BatchNormalization"]
    statistics = sum(prod(stored[name]) for node in norms for name in node.input[3:])
    assert program.params + program.buffers == sum(map(prod, stored.values()))
    assert program.buffers >= statistics


@pytest.mark.parametrize("path", sorted(PACKAGED.glob("light/*.onnx")), ids=lambda path: path.stem)
def test_the_architectures_of_the_onnx_package(path):
    assert_counts_what_is_stored(path)


@needs_shared
def test_the_files_of_other_tools():
    paths = [*(SHARED / "onnx").glob("*/*.onnx"), *CASES.glob("*.onnx")]
    assert len(paths) >= 11
    for path in paths:
        assert_counts_what_is_stored(path)


@pytest.mark.parametrize("seed", range(120))
def test_the_exports_of_random_networks(tmp_path, seed):
    """Our export calls a layer's weights by their names, and its written numbers `constant`."""
    net, optimize = dlfc.parse(random_source(seed)), seed % 2
    onnx.save(
        model := exported(net.compile(lively_weights(net), optimize=optimize)), tmp_path / "m"
    )
    found = dlfc.load((tmp_path / "m").rename(tmp_path / "m.onnx")).program
    stored = {
        re.sub(r"_\d+$", "", name): prod(shape)  # a shared `scale` is stored for each use
        for name, shape in stored_tensors(model).items()
        if re.search(r"\.(weight|bias|running_mean|running_var)(_\d+)?$", name)
    }
    declared = net.program.weights
    buffers = sum(
        n for name, n in stored.items() if name in declared and not declared[name].trainable
    )
    assert (found.params, found.buffers) == (sum(stored.values()) - buffers, buffers)


@needs_shared
@pytest.mark.parametrize(
    ("name", "params", "buffers", "words"),
    [
        ("fixed_map", 2, 32, "shift(shape=[2, 4, 4], learned=false)"),
        ("norm_without_weights", 0, 0, "groupnorm(channels, affine=false)"),
        ("argmax", 15, 0, "dense(3) -> softmax"),
        ("shuffle_split", 180, 0, "conv(5, 3"),
        ("passed_through", 8, 0, "s: input vector(1)"),
        ("two_means", 0, 0, "groupnorm(channels, eps=0.001, affine=false)"),
    ],
)
def test_files_that_once_went_wrong(tmp_path, caplog, name, params, buffers, words):
    net = dlfc.load(CASES / f"{name}.onnx")
    assert (net.program.params, net.program.buffers) == (params, buffers)
    assert words in net.imported.source and ("label" in caplog.text) == (name == "argmax")
    with np.load(CASES / f"{name}.expected.npz") as file:
        arrays = {key.removeprefix("in_").removeprefix("out_"): file[key] for key in file}
    found = net.compile().outputs({ours: arrays[n] for ours, n in net.imported.inputs.items()})
    expected = {ours: arrays[n] for ours, n in net.imported.outputs.items()}
    assert_agree(found, {n: y[:, None] if y.ndim == 1 else y for n, y in expected.items()})
    net.save_source(tmp_path / "net.dl")


def counts(path):
    program = dlfc.load(path).program
    return program.params, program.buffers


def conv(m, x="x", filters=8):
    return m.Conv(x, m.weight(filters, 4, 1, 1))


def written(m, value):
    return m.Constant(value=numpy_helper.from_array(np.asarray(value, np.float32)))


def standardized(m, x, axes):
    centred = m.Sub(x, m.ReduceMean(x, axes=axes))
    return m.Div(centred, m.Sqrt(m.Add(m.ReduceMean(m.Mul(centred, centred), axes=axes), 1e-5)))


def shared_kernel(m):
    kernel = m.weight(4, 4, 1, 1)
    return m.Conv(m.Tanh(m.Conv("x", kernel, m.weight(4))), kernel, m.weight(4))


def one_map_twice(m):
    anchors = m.weight(4, 6, 5)
    return m.Add(m.Tanh(m.Add("x", anchors)), anchors)


def batch_norm(m, x):
    return m.BatchNormalization(x, m.weight(4), m.weight(4), m.weight(4), np.arange(1.0, 5))


KINDS = [
    (lambda m: m.Mul(conv(m), m.weight(8, 1, 1)), 32 + 8, 0),
    (lambda m: m.Add(m.Conv("x", m.weight(8, 4, 1, 1), m.weight(8)), m.weight(8, 1, 1)), 48, 0),
    (lambda m: m.Div(m.Sub(m.Relu(conv(m)), m.weight(6, 5)), np.full((8, 6, 5), 2.0)), 32, 270),
    (lambda m: m.Mul(m.Transpose(conv(m), perm=[0, 3, 1, 2]), m.weight(5, 1, 6)), 32, 30),
    (lambda m: m.Add(conv(m), m.weight(8, 6, 5, name="pos_embed")), 32 + 240, 0),
    (lambda m: m.Mul(conv(m), m.weight(1, name="gate.weight")), 33, 0),
    (lambda m: m.Mul("x", m.weight(5)), 5, 0),
    (lambda m: conv(m, m.Sub("x", m.weight(5))), 32, 0),
    (lambda m: m.Add(m.Mul(batch_norm(m, "x"), m.weight(6, 1)), m.weight(6, 1)), 8 + 12, 8),
    (lambda m: m.Conv("x", m.weight(8, 4, 1, 1), written(m, np.zeros(8))), 32, 0),
    (lambda m: m.InstanceNormalization("x", written(m, [1] * 4), written(m, [0] * 4)), 0, 0),
    (lambda m: m.InstanceNormalization("x", [1.0] * 4, [0.0] * 4), 8, 0),  # it is untrained
    (lambda m: m.LayerNormalization("x", m.weight(5)), 5, 0),
    (lambda m: m.LayerNormalization("x", m.weight(6, 5), m.weight(6, 5), axis=2), 60, 0),
    (lambda m: m.Mul(standardized(m, "x", [3]), m.weight(5)), 5, 0),
    (lambda m: standardized(m, "x", [1, 2]), 0, 0),
    (lambda m: m.Add(m.Mul(standardized(m, "x", [1]), m.weight(4, 1, 1)), m.weight(4, 1, 1)), 8, 0),
    (lambda m: m.Add(m.Mul(standardized(m, "x", [1, 2]), m.weight(5)), m.weight(5)), 10, 0),
    (shared_kernel, 16 + 8, 0),
    (one_map_twice, 0, 120),
]


@pytest.mark.parametrize(("build", "params", "buffers"), KINDS)
def test_each_kind_of_constant(tmp_path, build, params, buffers):
    m = Sketch(4, 6, 5, opset=17)
    source = assert_imports(path := m.save(tmp_path / "m.onnx", build(m)))
    assert counts(path) == (params, buffers), source


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda m: m.Pad("x", [0, 0, -1, -1, 0, 0, -1, -1]), "crop([4, 3])"),
        (lambda m: m.Pad("x", [0, -1, 0, 0, 0, -2, 0, 0]), "part(1, 5)"),
        (lambda m: m.Pad("x", [0, 0, -2, 1, 0, 0, 1, 1]), "crop"),
        (lambda m: m.Pad("x", [0, 0, 2, 2, 0, 0, 2, 2], mode="reflect"), "pad(2, mode=reflect)"),
        (lambda m: m.Pad("x", [0, 0, -1, 0, 0, 0, 3, 1], mode="edge"), "mode=edge"),
        (lambda m: m.MaxPool("x", kernel_shape=[2, 2], dilations=[2, 2]), "dilation=2"),
        (
            lambda m: m.AveragePool("x", kernel_shape=[2, 2], dilations=[2, 3], pads=[1] * 4),
            "[2, 3]",
        ),
        (lambda m: m.Exp("x"), "exp"),
        (lambda m: m.DepthToSpace("x", blocksize=2, mode="CRD"), "pixel_shuffle(2)"),
        (lambda m: m.DepthToSpace("x", blocksize=2), "pixel_shuffle(2)"),
    ],
)
def test_pads_pools_and_shuffles(tmp_path, build, expected):
    m = Sketch(8, 6, 5, opset=19)
    body = body_of(assert_imports(m.save(tmp_path / "m.onnx", build(m))))
    assert expected in body.replace("4x3", "[4, 3]")


@pytest.mark.parametrize(
    "layers",
    [
        "pixel_shuffle(2)",
        "avgpool(2, stride=1, dilation=2)",
        "avgpool(3, stride=1, padding=1, dilation=2, count_padding=false)",
        "scale1: scale(learned=false) -> shift1: shift(shape=1)",
        "groupnorm(2, affine=false)",
    ],
)
def test_our_export_of_a_layer_is_that_layer(tmp_path, layers):
    net = dlfc.parse(f"network N {{ input tensor(8, 6, 5); {layers} }}")
    onnx.save(exported(net.compile(optimize=False)), tmp_path / "m.onnx")
    assert body_of(assert_imports(tmp_path / "m.onnx")) == layers


def test_the_weights_of_unsupported_nodes_count(tmp_path):
    m = Sketch(2, 4, 4, 4)
    kernel = m.weight(2, 2, 1, 1, 1)
    x = m.Conv(m.Conv("x", kernel, m.weight(2)), kernel)
    x = m.Mystery(x, m.weight(3, 7), [1, 2, 3, 4, 5, 6], domain="com.example")
    x = m.BatchNormalization(x, *(m.weight(2) for _ in range(4)))
    path = m.save(tmp_path / "m.onnx", m.MatMul(m.Relu(x), m.weight(4, 3)))
    assert counts(path) == (4 + 2 + 21 + 4 + 12, 4)
    layers = dlfc.load(path).program.layers.values()
    marked = [layer.kind for layer in layers if layer.category is Category.UNSUPPORTED]
    assert marked == ["Conv", "Conv", "Mystery"]


def test_nodes_are_translated_again_once_the_shape_is_known(tmp_path):
    m = Sketch(4, 6, 5)
    across = m.Relu(m.Transpose("x", perm=[1, 0, 2, 3]))
    odd = m.Mystery(conv(m, m.Transpose(across, perm=[1, 0, 2, 3])), domain="com.example")
    model = onnx.load(path := m.save(tmp_path / "m.onnx", m.Conv(odd, m.weight(2, 8, 1, 1))))
    model.graph.value_info.append(helper.make_tensor_value_info(odd, 1, ["N", 8, 6, 5]))
    onnx.save(model, path)
    program = dlfc.load(path).program
    assert [layer.kind for layer in program.layers.values()].count("conv") == 2
    assert (program.params, program.macs) == (32 + 16, (32 + 16) * 30)


def test_a_label_that_is_the_only_output_gives_way_to_its_scores(tmp_path, caplog):
    m = Sketch(4)
    path = m.save(tmp_path / "m.onnx", m.ArgMax(m.MatMul("x", m.weight(4, 3)), axis=-1))
    assert body_of(dlfc.load(path).imported.source) == "dense(3, bias=false)"
    assert "label" in caplog.text
