"""Running an export's PyTorch source beside dlfc. `DEVICE=cuda` runs it on a GPU."""

import os

import numpy as np
import torch
from torch import nn

from dlfc.compiler.autodiff import LOSS, objective_for
from dlfc.compiler.export.pytorch import to_pytorch
from dlfc.runtime.backends.plain import run_graph
from dlfc.runtime.data.dataset import Split
from dlfc.runtime.data.feeds import checked_feeds
from dlfc.runtime.training.backprop import Backprop
from dlfc.runtime.training.task import Task
from support.networks import lively_weights, random_inputs
from support.random_sequences import as_onnx_inputs, random_samples

DEVICE = os.environ.get("DEVICE", "cpu")
torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
torch.set_num_threads(1)


def network_class(source):
    """The last class of the source."""
    namespace = {}
    exec(compile(source, "export.py", "exec"), namespace)
    return [each for each in namespace.values() if isinstance(each, type)][-1]


def loaded(source, weights, dtype=torch.float32):
    torch.set_default_dtype(dtype)  # `double()` would come after its constants are rounded
    try:
        module = network_class(source)()
    finally:
        torch.set_default_dtype(torch.float32)
    module.load_state_dict({name: torch.tensor(each) for name, each in weights.items()})
    return module.to(DEVICE).eval()


def samples_for(net, count=3):
    has_tokens = net.program.token_inputs
    return random_samples(net.program, count, 0) if has_tokens else random_inputs(net, count)


def arguments_for(program, samples, dtype=torch.float32):
    """The inputs, and then the masks."""
    arrays = as_onnx_inputs(program, samples)
    names = [*program.inputs, *(f"{name}_mask" for name in program.variable_inputs)]
    tensors = (torch.tensor(arrays[name], device=DEVICE) for name in names)
    return [each.to(dtype) if each.is_floating_point() else each for each in tensors]


def results_of(program, result):
    return result if len(program.outputs) > 1 else dict.fromkeys(program.outputs, result)


def real_steps(program, samples, layer, array):
    """All of an output, or its rows for the real steps."""
    name = layer.tokens and layer.tokens.origin.layers[0]
    if name not in program.variable_inputs:
        return array
    pieces = [each[: len(ids)] for each, ids in zip(array, samples[name], strict=True)]
    return torch.cat(pieces) if torch.is_tensor(array) else np.concatenate(pieces)


def assert_close(actual, expected, largest, tolerance, context):
    assert actual.shape == expected.shape, context
    error = np.abs(actual.detach().cpu().numpy() - expected).max()
    assert error <= tolerance * largest, f"{error} against {largest}: {context}"


def check_export(net, count=3, weights=None):
    """The state dict, the outputs and the gradients. Returns the source."""
    program, source = net.program, to_pytorch(net.program)
    model = net.compile(weights or lively_weights(net), optimize=False)
    module, samples = loaded(source, model.weights), samples_for(net, count)
    context = f"{program.root.span.source.text}\n{source}"

    state = {n: each.cpu().numpy() for n, each in module.state_dict().items()}
    assert {n for n in state if not n.endswith("num_batches_tracked")} == set(program.weights)
    back = net.compile(state, optimize=False).weights
    assert all(np.array_equal(back[name], each) for name, each in model.weights.items())
    assert sum(each.numel() for each in module.parameters()) == program.params

    with torch.no_grad():
        found = results_of(program, module(*arguments_for(program, samples)))
    for name, output in model.outputs(samples).items():
        layer = program.outputs[name]
        actual, expected = (real_steps(program, samples, layer, x) for x in (found[name], output))
        assert_close(actual, expected, np.abs(expected).max(), 1e-4, f"{name}\n{context}")
    if program.params:
        exact = loaded(source, model.weights, torch.float64)
        check_gradients(program, model.weights, exact, samples, context)
    return source


def check_gradients(program, weights, module, samples, context):
    """Of the squared error, in training mode but with nothing random. Both are in float64, or
    rounding would put some values on different sides of a ReLU's corner."""
    name, first = next(iter(program.outputs.items()))
    count = len(next(iter(samples.values())))
    targets = np.random.default_rng(0).random((count, *first.shape), np.float32)
    backprop = Backprop(program, weights, Task(objective_for(program, "squared_error")), None)
    batch = Split.of(checked_feeds(program, samples), targets)
    step, inputs = backprop.step_for(batch), backprop.inputs(batch, 0, 1)
    for mask, rate in step.dropout_rates.items():
        inputs[mask] = np.full(inputs[mask].shape, 1 - rate)
    for key in step.indices:
        places = np.arange(inputs[key][0].size).reshape(inputs[key].shape[1:])
        inputs[key] = np.broadcast_to(places, inputs[key].shape)
    expected = run_graph(step.graph, backprop.weights, inputs, np.float64)

    for each in module.modules():
        each.training = isinstance(each, nn.modules.batchnorm._BatchNorm | nn.RNNBase)
    output = results_of(program, module(*arguments_for(program, samples, torch.float64)))[name]
    y, t = (real_steps(program, samples, first, x) for x in (output, targets))
    loss = (y - torch.tensor(t, device=DEVICE)).square().mean()
    np.testing.assert_allclose(loss.item(), expected[LOSS], rtol=1e-5, err_msg=context)
    if loss.requires_grad:
        loss.backward()
    parameters = module.state_dict(keep_vars=True)
    with_gradient = {n for n, each in parameters.items() if each.grad is not None}
    assert with_gradient == set(step.gradients), context
    largest = max((np.abs(expected[key]).max() for key in step.gradients.values()), default=0)
    for name, key in step.gradients.items():
        size = np.abs(expected[key]).max() + 1e-3 * largest + 1e-8
        assert_close(parameters[name].grad, expected[key], size, 1e-4, f"∇{name}\n{context}")
    if len(program.outputs) == 1:  # DistributedDataParallel waits for each gradient
        assert with_gradient == {n for n, each in parameters.items() if each.requires_grad}
