"""Records a few steps of training, and cross-entropy alone. Run it where PyTorch is installed.

cd tests && python -m recorded.record_training
"""

import json
from collections import OrderedDict

import numpy as np

from recorded.record import RECORD, wave

TRAINING_RECORD = RECORD.with_name("pytorch_training.json")
LOSS_RECORD = RECORD.with_name("pytorch_losses.json")
WEIGHTED_RECORD = RECORD.with_name("pytorch_class_weights.json")
STEPS = 5
BODY = """input tensor(2, 6, 6)
conv: conv(3, 3, padding=1, bias=false) -> norm: batchnorm -> relu -> maxpool(3, 2)
flatten -> head: dense(4)"""
LABELS = np.array([0, 3, 1, 2, 3])
PIXELS = np.arange(20).reshape(5, 2, 2) % 7

# Our settings, with the network's last activation.
CASES = {
    "adam": ("softmax", {"lr": 0.01}),
    "gradient descent": ("log_softmax", {"optimizer": "sgd", "lr": 0.1, "bias_lr": 0.3}),
    "momentum": ("identity", {"optimizer": "sgd", "lr": 0.05, "momentum": 0.9}),
    "penalties": ("softmax", {"optimizer": "sgd", "lr": 0.1, "l1": 0.02, "l2": 0.05}),
    "cosine": ("softmax", {"lr": 0.02, "schedule": "cosine"}),
    "adamw": ("softmax", {"optimizer": "adamw", "lr": 0.05}),
    "weight decay": (
        "softmax",
        {"optimizer": "adamw", "lr": 0.02, "bias_lr": 0.01, "weight_decay": 2, "warmup": 3},
    ),
    "rmsprop": ("softmax", {"optimizer": "rmsprop", "lr": 0.003}),
    "warm-up": ("softmax", {"optimizer": "sgd", "lr": 0.1, "warmup": 3}),
    "warm-up and cosine": ("softmax", {"lr": 0.02, "warmup": 2, "schedule": "cosine"}),
    # The gradient's norm is above this limit at some steps, and below it at others.
    "clipping": ("softmax", {"optimizer": "sgd", "lr": 0.3, "l2": 0.05, "clip_norm": 2.0}),
    "frozen": ("softmax", {"lr": 0.01, "freeze": ["norm"]}),
    "binary": ("sigmoid", {"lr": 0.01}),
    "squared error": ("tanh", {"lr": 0.01, "loss": "squared_error"}),
}

# The last layers, and the targets for `inputs()`. Their classes have different sizes.
WEIGHTED_CASES = {
    "class numbers": ("dense(4) -> softmax", LABELS),
    "one-hot": ("dense(4) -> softmax", np.eye(4)[LABELS]),
    "yes or no": ("dense(1) -> sigmoid", LABELS == 0),
    "a sigmoid for each class": ("dense(4) -> sigmoid", LABELS),
    "squared error": ("dense(1) -> tanh", LABELS == 0),
    "a class for each pixel": ("dense(12) -> reshape(3, 2, 2) -> softmax", PIXELS % 3),
    "yes or no for each pixel": ("dense(4) -> reshape(1, 2, 2) -> sigmoid", PIXELS % 3 == 0),
}

# The shape of the scores, the axis of the classes, and whether the targets are class numbers.
LOSS_CASES = {
    "class numbers": ((7,), 0, True),
    "probabilities": ((7,), 0, False),
    "a class for each pixel": ((3, 4, 2), 0, True),
    "probabilities for each pixel": ((3, 4, 2), 0, False),
    "classes last": ((4, 3), 1, True),
    "classes in the middle": ((2, 3, 4), 1, True),
}


def inputs():
    """The lower rows are level, so that the pool meets equal maxima."""
    x = wave((5, 2, 6, 6), "x")
    x[:, :, 2:] = x[:, :, 2:3, :1]
    return x


def start(name, shape):
    return wave(shape, name) / (1 if name.startswith("norm") else 4)


def optimizer_for(net, settings):
    from torch import optim

    bias_rate = settings.get("bias_lr", settings["lr"])
    groups = [
        {"params": [p], "lr": bias_rate if name.endswith("bias") else settings["lr"]}
        | ({"weight_decay": 0} if p.ndim == 1 else {})
        for name, p in net.named_parameters()
    ]
    kinds = {"adam": optim.Adam, "adamw": optim.AdamW, "rmsprop": optim.RMSprop, "sgd": optim.SGD}
    more = {name: settings[name] for name in ("momentum", "weight_decay") if name in settings}
    return kinds[settings.get("optimizer", "adam")](groups, **more)


def scheduler_for(optimizer, settings):
    from torch.optim import lr_scheduler

    warmup, parts = settings.get("warmup", 0), []
    if warmup:
        parts.append(lr_scheduler.LinearLR(optimizer, 1 / warmup, total_iters=warmup - 1))
    if "schedule" in settings:
        parts.append(lr_scheduler.CosineAnnealingLR(optimizer, STEPS - warmup))
    if len(parts) == 2:
        return lr_scheduler.SequentialLR(optimizer, parts, milestones=[warmup])
    return parts[0] if parts else None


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
    optimizer = optimizer_for(net, settings)
    scheduler = scheduler_for(optimizer, settings)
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
        if "clip_norm" in settings:
            nn.utils.clip_grad_norm_(net.parameters(), settings["clip_norm"])
        optimizer.step()
        if scheduler:
            scheduler.step()
    weights = {n: [float(f"{v:.7g}") for v in t.flatten().tolist()] for n, t in tensors.items()}
    return {"loss": losses, "weights": weights}


def loss_case(name):
    """Scores for five samples, and their targets."""
    shape, axis, numbered = LOSS_CASES[name]
    scores, noise = 3 * wave((5, *shape), "scores"), np.abs(wave((5, *shape), "targets"))
    probabilities = noise / noise.sum(axis + 1, keepdims=True)
    return scores, noise.argmax(axis + 1) if numbered else probabilities


def cross_entropy(name):
    import torch

    scores, targets = map(torch.from_numpy, loss_case(name))
    scores, axis = scores.requires_grad_(), LOSS_CASES[name][1] + 1
    targets = targets.movedim(axis, 1) if targets.is_floating_point() else targets
    loss = torch.nn.functional.cross_entropy(scores.movedim(axis, 1), targets)
    loss.backward()
    gradient = [float(f"{v:.7g}") for v in scores.grad.sum(0).flatten().tolist()]
    return {"loss": loss.item(), "gradient": gradient}


def weighted(name):
    """The loss of one dense layer with scikit-learn's balanced weights, and its bias's gradient."""
    import torch
    from sklearn.utils.class_weight import compute_class_weight
    from torch.nn import functional as f

    layers, targets = WEIGHTED_CASES[name]
    labels = targets.argmax(1) if name == "one-hot" else targets.astype(int)
    w = compute_class_weight("balanced", classes=np.unique(labels), y=labels.ravel())
    w, labels = torch.from_numpy(w), torch.from_numpy(labels)
    units = int(layers.removeprefix("dense(").partition(")")[0])
    x, matrix, bias = (
        torch.from_numpy(array).double()
        for array in (inputs(), start("head.weight", (units, 72)), start("head.bias", (units,)))
    )
    z = f.linear(x.flatten(1), matrix, bias.requires_grad_()).reshape(5, -1, *labels.shape[1:])
    if layers.endswith("softmax"):
        loss = f.cross_entropy(z, torch.from_numpy(targets), weight=w)
    else:
        t = (labels[:, None] if z.shape[1] == 1 else f.one_hot(labels)).double()
        if layers.endswith("sigmoid"):
            loss = f.binary_cross_entropy_with_logits(z, t, weight=w[labels][:, None])
        else:
            loss = f.mse_loss(z.tanh(), t, weight=w[labels][:, None])
    loss.backward()
    return {"loss": loss.item(), "gradient": [float(f"{v:.7g}") for v in bias.grad.tolist()]}


def write(path, results):
    lines = (f"{json.dumps(name)}: {json.dumps(result)}" for name, result in results.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    write(TRAINING_RECORD, {name: trained(*case) for name, case in CASES.items()})
    write(LOSS_RECORD, {name: cross_entropy(name) for name in LOSS_CASES})
    write(WEIGHTED_RECORD, {name: weighted(name) for name in WEIGHTED_CASES})
