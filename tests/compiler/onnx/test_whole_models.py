"""Models that other tools wrote, and our own exports, through the importer."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import dlfc
from dlfc.runtime.backends.plain import run_graph
from support.networks import (
    EXAMPLES,
    SHARED,
    assert_agree,
    examples_to_run,
    exported,
    has_sequences,
    lively_weights,
    needs_shared,
    random_inputs,
    runnable_example,
)
from support.onnx_models import assert_imports
from support.random_programs import random_source

LIGHT = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"
FOREIGN = SHARED / "onnx"


def round_trip(net, path, optimize):
    model, inputs = net.compile(lively_weights(net), optimize=optimize), random_inputs(net, 2)
    onnx.save(exported(model), path)
    again = dlfc.load(path)
    expected = run_graph(net.program.graph, model.weights, inputs)
    feeds = dict(zip(again.program.inputs, inputs.values(), strict=True))
    found = again.compile(optimize=False).outputs(feeds).values()
    assert_agree(dict(zip(expected, found, strict=True)), expected, again.imported.source)
    return again


# The importer does not read sequences.
IMPORTABLE = [x for x in examples_to_run() if not has_sequences(runnable_example(*x.values))]


@pytest.mark.parametrize("name", IMPORTABLE)
def test_every_example_survives(tmp_path, name):
    net = dlfc.load(EXAMPLES / f"{name}.dl")
    again = round_trip(net, tmp_path / "net.onnx", optimize=False)
    assert (again.program.params, again.program.macs) == (net.program.params, net.program.macs)
    assert list(again.program.outputs) == list(net.program.outputs)
    assert again.imported.source.count("\n") < 60
    if net.program.params < 3 * 10**7:  # the largest would add only time
        round_trip(net, tmp_path / "net.onnx", optimize=True)


@pytest.mark.parametrize("seed", range(150))
def test_random_networks_survive(tmp_path, seed):
    round_trip(dlfc.parse(random_source(seed)), tmp_path / "net.onnx", optimize=seed % 2)


def with_random_weights(model):
    """Scaled so that the signal keeps its size, and the last softmax is not saturated."""
    generator, graph = np.random.default_rng(0), model.graph
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    variances = {node.input[4] for node in graph.node if node.op_type == "BatchNormalization"}
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        shape, (name,) = stored[node.input[0]], node.output
        array = generator.random(shape, np.float32)
        if len(shape) > 1:
            array = (array - 0.5) * np.float32(np.sqrt(12 / np.prod(shape[shape > 1][1:])))
        graph.initializer.append(numpy_helper.from_array(array + 0.5 * (name in variances), name))
        graph.node.remove(node)
    model.ir_version = 8  # from which on an initializer need not be listed as an input
    return model


@pytest.mark.parametrize(
    "name",
    [
        "bvlc_alexnet",
        "densenet121",
        "inception_v1",
        "inception_v2",
        "resnet50",
        "shufflenet",
        "squeezenet",
        "vgg19",
        "zfnet512",
    ],
)
@pytest.mark.slow
def test_the_light_models(tmp_path, name):
    net = dlfc.load(LIGHT / f"light_{name}.onnx")
    net.draw().save(tmp_path / "net.svg")
    assert net.imported.source.count("\n") < (60 if name == "resnet50" else 80)
    model = with_random_weights(onnx.load(LIGHT / f"light_{name}.onnx"))
    if model.graph.node[-1].op_type == "Softmax":  # the logits show a fault that it could hide
        model.graph.output.add().CopyFrom(model.graph.output[0])
        model.graph.output[1].name = model.graph.node[-1].input[0]
    onnx.save(model, tmp_path / "net.onnx")
    assert_imports(tmp_path / "net.onnx", batch=1)


@needs_shared
@pytest.mark.parametrize(
    ("file", "batch", "words"),
    [
        ("pytorch_cifar_cnn/model.onnx", 3, "fc1: dense(10)"),
        ("pytorch_iris_mlp/model.onnx", 3, "layer2: dense(24) -> relu"),
        ("pytorch_dynamo_external/mnist.onnx", 1, "pw: conv(64, 1)"),
    ],
)
def test_models_from_pytorch(file, batch, words):
    assert words in assert_imports(FOREIGN / file, batch)


@needs_shared
def test_a_model_from_cntk_takes_any_batch():
    sets = sorted((FOREIGN / "cntk_mnist8").glob("test_data_set_*"))
    x, y = (
        np.concatenate([numpy_helper.to_array(onnx.load_tensor(each / name)) for each in sets])
        for name in ("input_0.pb", "output_0.pb")
    )
    model = dlfc.load(FOREIGN / "cntk_mnist8" / "model.onnx").compile()
    assert len(x) == 3
    assert_agree(model.outputs(x), {"output": y})


@needs_shared
def test_a_model_from_tf2onnx():
    with np.load(FOREIGN / "tf2onnx_mlp" / "io.npz") as arrays:
        x, y = sorted(arrays.values(), key=np.size, reverse=True)
    assert_agree(
        dlfc.load(FOREIGN / "tf2onnx_mlp" / "model.onnx").compile().outputs(x), {"output": y}
    )
