"""Writes `pytorch_training.json`: a few steps of training. Run it where PyTorch is installed.

cd tests && python -m recorded.record_training
"""

import json
from collections import OrderedDict

import numpy as np

from recorded.record import RECORD, wave

TRAINING_RECORD = RECORD.with_name("pytorch_training.json")
STEPS = 5
BODY = """input tensor(2, 6, 6)
conv: conv(3, 3, padding=1, bias=false) -> norm: batchnorm -> relu -> maxpool(3, 2)
flatten -> head: dense(4)"""
LABELS = np.array([0, 3, 1, 2, 3])

# Our settings, with the network's last activation.
CASES = {
    "adam": ("softmax", {"lr": 0.01}),
    "gradient descent": ("log_softmax", {"optimizer": "sgd", "lr": 0.1, "bias_lr": 0.3}),
    "momentum": ("identity", {"optimizer": "sgd", "lr": 0.05, "momentum": 0.9}),
    "penalties": ("softmax", {"optimizer": "sgd", "lr": 0.1, "l1": 0.02, "l2": 0.05}),
    "cosine": ("softmax", {"lr": 0.02, "schedule": "cosine"}),
    "frozen": ("softmax", {"lr": 0.01, "freeze": ["norm"]}),
    "binary": ("sigmoid", {"lr": 0.01}),
    "squared error": ("tanh", {"lr": 0.01, "loss": "squared_error"}),
}


def inputs():
    """The lower rows are level, so that the pool meets equal maxima."""
    x = wave((5, 2, 6, 6), "x")
    x[:, :, 2:] = x[:, :, 2:3, :1]
    return x


def start(name, shape):
    return wave(shape, name) / (1 if name.startswith("norm") else 4)


def trained(ending, settings):
    import torch
    from torch import nn
    from torch.nn import functional as f

    layers = {"conv": nn.Conv2d(2, 3, 3, padding=1, bias=False), "norm": nn.BatchNorm2d(3)}
    layers |= {"relu": nn.ReLU(), "pool": nn.MaxPool2d(3, 2), "flatten": nn.Flatten()}
    net = nn.Sequential(OrderedDict(layers | {"head": nn.Linear(12, 4)}))
    tensors = {name: tensor for name, tensor in net.state_dict().items() if tensor.ndim}
    for name, tensor in tensors.items():
        tensor.copy_(torch.from_numpy(start(name, tensor.shape)))
    if "freeze" in settings:
        net.norm.eval().requires_grad_(False)
    groups = [
        {"params": [p], "lr": settings.get("bias_lr" * name.endswith("bias"), settings["lr"])}
        for name, p in net.named_parameters()
    ]
    sgd = settings.get("optimizer") == "sgd"
    optimizer = (
        torch.optim.SGD(groups, momentum=settings.get("momentum", 0))
        if sgd
        else torch.optim.Adam(groups)
    )
    cosine = "schedule" in settings and torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    labels, losses = torch.from_numpy(LABELS), []
    ones = f.one_hot(labels).float()
    criterion = {
        "sigmoid": lambda z: f.binary_cross_entropy(z.sigmoid(), ones),
        "tanh": lambda z: f.mse_loss(z.tanh(), ones),
    }.get(ending, lambda z: f.cross_entropy(z, labels))
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = criterion(net(torch.from_numpy(inputs())))
        losses.append(loss.item())
        for w in (net.conv.weight, net.head.weight):
            loss = (
                loss
                + settings.get("l1", 0) * w.abs().sum()
                + settings.get("l2", 0) * w.square().sum()
            )
        loss.backward()
        optimizer.step()
        if cosine:
            cosine.step()
    weights = {n: [float(f"{v:.7g}") for v in t.flatten().tolist()] for n, t in tensors.items()}
    return {"loss": losses, "weights": weights}


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(trained(*case))}" for name, case in CASES.items())
    TRAINING_RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
