"""The same network, weights and input, ready to run on each engine.

Each engine is imported only where it is used, so that a memory measurement holds just its own.
"""

import importlib.util
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np

HERE = Path(__file__).parent
EXAMPLES = HERE.parent / "examples"
THREADS = 2
IN_PLACE = ("relu", "relu6", "leaky_relu", "silu", "hardswish")


def source_of(name):
    own = HERE / "networks" / f"{name}.dl"
    return own if own.exists() else EXAMPLES / f"{name}.dl"


class Case:
    """A folder with one network's weights, its exports and a batch of inputs."""

    def __init__(self, name, folder):
        self.name, self.folder, self.source = name, Path(folder), source_of(name)
        self.weights, self.onnx, self.python, self.batch = (
            self.folder / f"net.{suffix}" for suffix in ("safetensors", "onnx", "py", "npy")
        )

    def prepare(self, batch):
        """Biases and batch-norm statistics are not trivial, and the last softmax is not saturated,
        so that a wrong result cannot pass for a right one."""
        import dlfc
        from dlfc.compiler.analysis.depth import longest_path

        net, generator = dlfc.load(self.source), np.random.default_rng(0)
        np.save(self.batch, random_input(net.program.inputs["input"], batch, generator))
        weights = {
            name: array + generator.normal(0, 0.1, array.shape) if array.ndim == 1 else array
            for name, array in net.compile().weights.items()
        }
        last = longest_path(net.program)[-1]
        scores = net.compile(weights).activations(self.input()[:1], [last.name])[last.name]
        weights |= {w.name: weights[w.name] * (2 / np.abs(scores).max()) for w in last.weights}
        model = net.compile(weights)
        model.save(self.weights)
        model.export(self.onnx)
        model.export(self.python)
        return self

    def input(self):
        return np.load(self.batch)


def random_input(layer, batch, generator):
    if layer.tokens:
        return generator.integers(0, layer.arguments["vocabulary"], (batch, *layer.shape))
    x = generator.random((batch, *layer.shape), np.float32)
    return x * 255 if layer.kind == "image" else x - 0.5


@contextmanager
def prepared(name, batch):
    with tempfile.TemporaryDirectory() as folder:
        yield Case(name, folder).prepare(batch)


def scheduled(case, x, **options):
    import dlfc

    model = dlfc.load(case.source).compile(case.weights, threads=THREADS, **options)
    return lambda: model(x)


def scheduled_without(technique, case, x):
    from dataclasses import replace

    import dlfc
    from dlfc.runtime.backends.constants import Constants
    from dlfc.runtime.backends.scheduled import Executor
    from dlfc.runtime.backends.scheduled.threads import this_machine

    net = dlfc.load(case.source)
    target = replace(this_machine(THREADS), without=frozenset(technique.split()))
    executor = Executor(net.program.graph, Constants(net.compile(case.weights).weights), target)
    return lambda: executor({"input": x})["output"]


def pytorch_module(python, weights):
    """Our export, with its activations in place, as someone who cares for speed would have them."""
    import torch
    from safetensors.torch import load_file

    torch.set_num_threads(THREADS)
    functional = vars(torch.nn.functional)
    specification = importlib.util.spec_from_file_location("net", python)
    exported = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(exported)
    *_, network = (each for each in vars(exported).values() if isinstance(each, type))
    in_place = {name: partial(functional[name], inplace=True) for name in IN_PLACE}
    exported.F = SimpleNamespace(**functional | in_place)
    module = network()
    module.load_state_dict(load_file(weights))
    for each in module.modules():
        if hasattr(each, "inplace") and not isinstance(each, torch.nn.Dropout):
            each.inplace = True
    return module


def pytorch(case, x, *masks, channels_last=False):
    """Eager, in inference mode. The input has its memory format before the clock starts."""
    import torch

    module = pytorch_module(case.python, case.weights).eval()
    tensors = list(map(torch.from_numpy, (x, *masks)))
    if channels_last:
        module = module.to(memory_format=torch.channels_last)
        tensors[0] = tensors[0].to(memory_format=torch.channels_last)
    return torch.inference_mode()(lambda: module(*tensors).numpy())


def pytorch_channels_last(case, x):
    return pytorch(case, x, channels_last=x.ndim == 4)


def onnx_session(case):
    import onnxruntime

    options = onnxruntime.SessionOptions()  # all graph optimizations are on by default
    options.intra_op_num_threads = THREADS
    return onnxruntime.InferenceSession(case.onnx, options, ["CPUExecutionProvider"])


def onnx_runtime(case, x):
    session = onnx_session(case)
    feed = {"input": x} | ({"input_mask": np.ones_like(x)} if x.dtype.kind == "i" else {})
    return lambda: session.run(None, feed)[0]


CONTENDERS = {
    each.__name__: each for each in (scheduled, pytorch, pytorch_channels_last, onnx_runtime)
}
