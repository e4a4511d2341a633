"""The same network, weights and input, ready to run on each engine.

Each engine is imported only where it is used, so that a memory measurement holds just its own.
"""

import json
from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).parents[1] / "examples"
THREADS = 2


class Case:
    """A folder with one network's weights and export."""

    def __init__(self, name, folder):
        self.name, self.folder = name, Path(folder)
        self.source = EXAMPLES / f"{name}.dl"
        self.weights, self.onnx = self.folder / "net.safetensors", self.folder / "net.onnx"
        self.facts = self.folder / "facts.json"

    def prepare(self):
        """Biases and batch-norm statistics are not trivial, and the last softmax is not saturated,
        so that a wrong result cannot pass for a right one."""
        import dlfc
        from dlfc.compiler.analysis.depth import longest_path

        net = dlfc.load(self.source)
        shape = net.program.inputs["input"].shape
        self.facts.write_text(json.dumps({"shape": shape, "order": list(net.program.weights)}))
        generator = np.random.default_rng(0)
        weights = {
            name: array + generator.normal(0, 0.1, array.shape) if array.ndim == 1 else array
            for name, array in net.compile().weights.items()
        }
        last = longest_path(net.program)[-1]
        scores = net.compile(weights).activations(self.input(1), [last.name])[last.name]
        weights |= {w.name: weights[w.name] * (2 / np.abs(scores).max()) for w in last.weights}
        model = net.compile(weights)
        model.save(self.weights)
        model.export(self.onnx)
        self.macs = net.summary().macs
        return self

    def arrays(self):
        """The weights, one at a time, in the order of the layers."""
        from safetensors import safe_open

        with safe_open(self.weights, "numpy") as file:
            yield from map(file.get_tensor, json.loads(self.facts.read_text())["order"])

    def input(self, batch):
        shape = json.loads(self.facts.read_text())["shape"]
        return np.random.default_rng(1).random((batch, *shape), np.float32) * 255


def scheduled(case, x):
    import dlfc

    model = dlfc.load(case.source).compile(case.weights, threads=THREADS)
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


def plain(case, x):
    import dlfc

    model = dlfc.load(case.source).compile(case.weights, optimize=False)
    return lambda: model(x)


def pytorch(case, x, channels_last=False):
    """Eager, in inference mode. The input has its memory format before the clock starts."""
    import peers
    import torch

    torch.set_num_threads(THREADS)
    module = peers.build(case.name, case.arrays())
    memory_format = torch.channels_last if channels_last else torch.contiguous_format
    module = module.to(memory_format=memory_format)
    tensor = torch.from_numpy(x).to(memory_format=memory_format)

    @torch.inference_mode()
    def run():
        return module(tensor).numpy()

    return run


def pytorch_channels_last(case, x):
    return pytorch(case, x, channels_last=True)


def onnx_runtime(case, x):
    import onnxruntime

    options = onnxruntime.SessionOptions()  # all graph optimizations are on by default
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(case.onnx, options, ["CPUExecutionProvider"])
    return lambda: session.run(None, {"input": x})[0]


CONTENDERS = {
    each.__name__: each for each in (scheduled, plain, pytorch, pytorch_channels_last, onnx_runtime)
}
