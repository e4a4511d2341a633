"""One Adam step, beside PyTorch. See docs/performance.md.

python benchmarks/training.py [NETWORK:BATCH …]
"""

import argparse
import re
import sys

import measuring
import numpy as np
import peers
import torch
from contenders import THREADS
from reporting import against, prepared, show, show_machine, table
from torch import nn

import dlfc
from dlfc.runtime.backends.scheduled.threads import this_machine
from dlfc.runtime.data.dataset import Split
from dlfc.runtime.training.backprop import Backprop
from dlfc.runtime.training.loop import State, Tally, TrainingLoop
from dlfc.runtime.training.settings import Settings
from dlfc.runtime.training.task import task_for

# Our time divided by PyTorch's should be at most this.
TARGETS = {"mlp:128": 0.7, "lenet_relu:128": 0.7, "cifar_cnn:128": 1.0}
FURTHER = ("ohlc20:32", "resnet18:8")
DROPOUT = {"cifar_cnn": 0.3, "ohlc20": 0.5}  # before the last layer
BATCHES = 8  # they take turns, so that neither side learns one by heart and meets only zeros


def ours(case, batches):
    """A step of `dlfc train`'s own loop, which also gathers the batch and counts its accuracy."""
    net = dlfc.load(case.source)
    splits = [Split.of({"input": x}, labels) for x, labels in batches]
    start, task = State(net.compile(case.weights).weights), task_for(net.program, batches[0][1])
    training = TrainingLoop(
        net.program, start, task, Settings(), splits[0], None, this_machine(THREADS)
    )
    tally, steps = Tally(), iter(range(1, sys.maxsize))

    def step():
        number = next(steps)
        training.step(splits[number % BATCHES], number, tally)

    return step


def pytorch(case, batches, memory_format, fused):
    module = trainable_peer(case, DROPOUT.get(case.name)).to(memory_format=memory_format)
    optimizer = torch.optim.Adam(module.parameters(), fused=fused)
    tensors = [
        (torch.from_numpy(x).to(memory_format=memory_format), torch.from_numpy(labels))
        for x, labels in batches
    ]
    steps = iter(range(1, sys.maxsize))

    def step():
        x, labels = tensors[next(steps) % BATCHES]
        optimizer.zero_grad()
        nn.functional.cross_entropy(module(x), labels).backward()
        optimizer.step()

    return step


def trainable_peer(case, dropout):
    *body, head, _softmax = peers.build(case.name, case.arrays())
    return nn.Sequential(*body, *[nn.Dropout(dropout or 0)] * bool(dropout), head).train()


def gradient_error(case, x, labels):
    """How far a training step's gradients are from PyTorch's in float64, as a share of the largest.

    Both sides get tanh for ReLU, average pools for maximum ones, and no dropout. Otherwise a value
    within rounding of a corner would fall on either side of it, and the masks would differ.
    """
    source = re.sub(r"(leaky_)?relu(\(.*?\))?", "tanh", case.source.read_text())
    source = re.sub(r"dropout\(.*?\)", "identity", source).replace("maxpool", "avgpool")
    net = dlfc.parse(source)
    weights, task = net.compile(case.weights).weights, task_for(net.program, labels)
    backprop = Backprop(net.program, weights, task, this_machine(THREADS))
    backprop(Split.of({"input": x}, labels), seed=0, step=1)
    module = smoothed(trainable_peer(case, None)).double()
    scores = module(torch.from_numpy(x).double())
    nn.functional.cross_entropy(scores, torch.tensor(labels)).backward()
    expected = [parameter.grad.numpy() for parameter in module.parameters()]
    pairs = zip(backprop.every_gradient(net.program).values(), expected, strict=True)
    error = max(np.abs(a - b).max() for a, b in pairs) / max(np.abs(b).max() for b in expected)
    return error if error <= 1e-3 else sys.exit(f"the gradients disagree by {error}")


def smoothed(module):
    if isinstance(module, nn.MaxPool2d):
        return nn.AvgPool2d(module.kernel_size, module.stride, module.padding, module.ceil_mode)
    for name, child in module.named_children():
        setattr(module, name, smoothed(child))
    return nn.Tanh() if isinstance(module, nn.ReLU | nn.LeakyReLU) else module


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="NETWORK:BATCH")
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    show_machine()
    torch.set_num_threads(THREADS)
    table(
        "Network", "Batch", "dlfc ms", "PyTorch ms", "÷ PyTorch", "÷ with its default Adam", "Error"
    )
    for row in options.rows or [*TARGETS, *FURTHER]:
        with prepared(row) as (case, batch):
            labels = np.random.default_rng(2).integers(2, size=(BATCHES, batch))
            batches = list(zip(np.split(case.input(BATCHES * batch), BATCHES), labels, strict=True))
            error = gradient_error(case, *batches[0])
            runs = {"ours": ours(case, batches)} | {
                (fused, order): pytorch(case, batches, order, fused)
                for fused in (True, False)
                for order in (torch.contiguous_format, torch.channels_last)
            }
        for run in runs.values():
            run()
        taken = measuring.interleaved(runs, options.rounds)
        own = taken.pop("ours")
        best, usual = min(taken.values()), min(t for (fused, _), t in taken.items() if not fused)
        ratios = against(own / best, TARGETS.get(row)), f"{own / usual:.2f}"
        show(case.name, batch, f"{1e3 * own:.3g}", f"{1e3 * best:.3g}", *ratios, f"{error:.0e}")


if __name__ == "__main__":
    main()
