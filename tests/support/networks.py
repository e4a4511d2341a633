"""Networks, weights and inputs for tests, and ONNX Runtime as an outside opinion."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import dlfc
from dlfc import examples
from dlfc.compiler.export.onnx import to_onnx
from dlfc.compiler.passes import PORTABLE, optimized
from dlfc.runtime.backends.constants import Constants
from recorded.record_sequences import START

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
SHARED = ROOT.parent / "shared"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is not here")


def network(body, top=""):
    return dlfc.parse(f"{top}\nnetwork Test {{\n{body}\n}}")


def sequence_case(case):
    """The network of a case that was recorded from PyTorch. Its weights are labelled `it`."""
    step = case["step"]
    return network(f"{START}; {step if 'it:' in step else f'it: {step}'}")


def mistakes(body, top=""):
    """The diagnostics of a network that must be refused. Its body starts on line 3."""
    with pytest.raises(dlfc.Error) as caught:
        network(body, top)
    return caught.value.diagnostics


def lively_weights(net, seed=0):
    """No bias is zero and no batch norm is the identity, so that a wrong fold shows."""
    generator = np.random.default_rng(seed)
    weights = dict(net.compile(seed=seed).weights)
    for name, array in weights.items():
        if name.endswith("running_var"):
            weights[name] = generator.uniform(0.5, 2, array.shape)
        elif name.endswith("weight") and array.ndim == 1:
            signs = generator.choice([1, 1, 1, -1], array.shape)
            weights[name] = generator.uniform(0.5, 1.2, array.shape) * signs
        elif array.ndim == 1:
            weights[name] = generator.normal(0, 0.2, array.shape)
    return weights


def random_inputs(net, batch, seed=0):
    generator = np.random.default_rng(seed)
    return {
        name: (
            generator.uniform(0, 255, (batch, *layer.shape))
            if layer.kind == "image"
            else generator.normal(size=(batch, *layer.shape))
        ).astype(np.float32)
        for name, layer in net.program.inputs.items()
    }


def exported(model):
    """What `export` would write, without the time that its own check takes."""
    graph = model.program.graph
    graph = optimized(graph, PORTABLE) if model.optimize else graph
    return to_onnx(model.program, graph, Constants(model.weights))


def run_onnx(proto, inputs, optimize=False):
    onnx.checker.check_model(proto, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


def assert_agree(actual, expected, context=""):
    """Within 1e-4 of the largest magnitude of each expected output."""
    assert list(actual) == list(expected)
    for name, wanted in expected.items():
        assert actual[name].shape == wanted.shape, context
        assert actual[name].dtype == np.float32, context
        assert np.isfinite(wanted).all(), context
        error, largest = np.abs(actual[name] - wanted).max(), np.abs(wanted).max()
        assert error <= 1e-4 * largest, f"{name}: {error} against {largest}\n{context}"


def assert_all_paths_agree(net, batch=3, weights=None):
    """Both NumPy paths, and the optimized export, against the unoptimized export."""
    weights, inputs = weights or lively_weights(net), random_inputs(net, batch)
    plain, scheduled = net.compile(weights, optimize=False), net.compile(weights)
    expected = run_onnx(exported(plain), inputs)
    assert_agree(plain.outputs(inputs), expected)
    assert_agree(scheduled.outputs(inputs), expected)
    assert_agree(run_onnx(exported(scheduled), inputs, optimize=True), expected)


# At full size these need gigabytes, so the tests run them narrower and shallower.
SMALLER = {
    "bert": {"width": 24, "depth": 2},
    "gpt2": {"width": 24, "depth": 2, "context": 16, "vocabulary": 50},
    "smollm2": {"width": 18},
    "transformer": {"width": 16},
    "vit_b16": {"width": 24},
}


def runnable_example(name):
    return dlfc.load(EXAMPLES / f"{name}.dl", SMALLER.get(name))


def has_sequences(net):
    return any(layer.result.type.is_sequence for layer in net.program.layers.values())


def examples_to_run():
    """Their names as test parameters, the largest marked as slow."""
    large = ("alexnet", "ohlc60", "resnet50", "unet", "vgg16")
    slow = pytest.mark.slow
    return [pytest.param(n, marks=slow if n in large else ()) for n in examples.names()]
