"""One step of Adam beside PyTorch's, and fine-tuning beside a forward pass. In seconds."""

import re
import sys
from itertools import count, product

import measuring
import numpy as np
import torch
from contenders import THREADS, prepared, pytorch_module, source_of

import dlfc
from dlfc.runtime.backends.scheduled.threads import this_machine
from dlfc.runtime.data.dataset import Split
from dlfc.runtime.training.backprop import Backprop
from dlfc.runtime.training.loop import State, Tally, TrainingLoop
from dlfc.runtime.training.settings import Settings
from dlfc.runtime.training.steps import checked_targets
from dlfc.runtime.training.task import task_for

BATCHES = 8  # they take turns, so that neither side learns one by heart and meets only zeros


def ours(case, splits):
    """A step of `dlfc train`'s own loop, which also gathers the batch and counts its accuracy."""
    net = dlfc.load(case.source)
    start, task = State(net.compile(case.weights).weights), task_of(net, splits[0])
    loop = TrainingLoop(
        net.program, start, task, Settings(), splits[0], None, this_machine(THREADS)
    )
    tally, numbers = Tally(), count(1)
    return lambda: loop.step(splits[(number := next(numbers)) % BATCHES], number, tally)


def task_of(net, split):
    return task_for(net.program, checked_targets(net.program, split))


def loss_of(module, x, labels):
    has_softmax = "logits" in (module.forward.__kwdefaults__ or ())
    scores = module(x, logits=True) if has_softmax else module(x)
    return torch.nn.functional.cross_entropy(scores.flatten(0, -2), labels.flatten())


def pytorch(case, splits, memory_format, fused):
    module = pytorch_module(case.python, case.weights).to(memory_format=memory_format)
    optimizer, numbers = torch.optim.Adam(module.parameters(), fused=fused), count()
    tensors = [
        (torch.tensor(x.inputs["input"]).to(memory_format=memory_format), torch.tensor(x.targets))
        for x in splits
    ]

    def step():
        optimizer.zero_grad()
        loss_of(module, *tensors[next(numbers) % BATCHES]).backward()
        optimizer.step()

    return step


def gradient_error(case, split):
    """How far a training step's gradients are from PyTorch's in float64, as a share of the largest.

    Both sides get tanh for ReLU, average pools for maximum ones, and no dropout. Otherwise a value
    within rounding of a corner would fall on either side of it, and the masks would differ.
    """
    source = re.sub(r"(leaky_)?relu(\(.*?\))?", "tanh", case.source.read_text())
    source = re.sub(r"dropout\(.*?\)", "identity", source).replace("maxpool", "avgpool")
    net, python = dlfc.parse(source), case.folder / "smooth.py"
    weights = net.compile(case.weights, allow_mismatch=True).weights
    backprop = Backprop(net.program, weights, task_of(net, split), this_machine(THREADS))
    backprop(split, seed=0, step=1)
    net.export(python)
    module, x = pytorch_module(python, case.weights).double(), torch.tensor(split.inputs["input"])
    loss_of(
        module, x.double() if x.is_floating_point() else x, torch.tensor(split.targets)
    ).backward()
    expected = {name: each.grad.numpy() for name, each in module.named_parameters()}
    found = backprop.every_gradient(net.program)
    error = max(np.abs(found[name] - each).max() for name, each in expected.items())
    error /= max(np.abs(each).max() for each in expected.values())
    return float(error) if error <= 1e-3 else sys.exit(f"the gradients disagree by {error}")


def step(name, batch):
    with prepared(name, BATCHES * batch) as case:
        x = case.input()
        is_text = x.dtype.kind == "i"
        labels = np.roll(x, -1, 1) if is_text else np.random.default_rng(2).integers(2, size=len(x))
        parts = zip(np.split(x, BATCHES), np.split(labels, BATCHES), strict=True)
        splits = [Split.of({"input": samples}, targets) for samples, targets in parts]
        error = gradient_error(case, splits[0])
        formats = [torch.contiguous_format, *[torch.channels_last] * (x.ndim == 4)]
        runs = {each: pytorch(case, splits, *each) for each in product(formats, (True, False))}
        runs["dlfc"] = ours(case, splits)
    for run in runs.values():
        run()
    taken = measuring.interleaved(runs)
    own, usual = taken.pop("dlfc"), min(t for (_, fused), t in taken.items() if not fused)
    return {"dlfc": own, "pytorch": min(taken.values()), "pytorch_default": usual, "error": error}


def fine_tuning(name, samples):
    """Ten epochs of a new head on frozen layers, from the start of `fit` to its end."""
    net = dlfc.load(source_of(name), {"classes": 2})
    x = np.random.default_rng(0).integers(0, 256, (samples, 3, 224, 224), np.uint8)
    *body, _ = dict.fromkeys(each.owner for each in net.program.weights.values())
    model = net.compile(threads=THREADS)

    def fit():
        tuned = net.compile(model.weights, threads=THREADS)
        tuned.fit(x, np.arange(samples) % 2, epochs=10, freeze=body)

    model(x)
    return measuring.interleaved({"dlfc": fit, "forward": lambda: model(x)}, rounds=3)
