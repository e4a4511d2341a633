"""Writes `pytorch.json`: what PyTorch gives for each layer. Run it where PyTorch is installed.

    python tests/recorded/record.py

Inputs and weights are a formula of their index (`wave`), so only the results are stored.
"""

import json
from pathlib import Path

import numpy as np

RECORD = Path(__file__).with_name("pytorch.json")
IMAGE, SIGNAL, VECTOR, ROWS = (4, 5, 6), (4, 9), (7,), (3, 4)


def wave(shape, name):
    """Irregular values from −2 to 2; a variance is positive."""
    values = 2 * np.sin(np.arange(np.prod(shape)) ** 1.3 + len(name)).reshape(shape)
    return (values**2 + 0.1 if name.endswith("running_var") else values).astype(np.float32)


def cases():
    """Each is an input shape, one step of ours, and the same in PyTorch."""
    import torch
    from torch import nn
    from torch.nn import functional as f

    def padded(amounts, module):
        module.register_forward_pre_hook(lambda _, x: f.pad(x[0], amounts))
        return module

    def cut(module, rows, columns):
        module.register_forward_hook(lambda _, x, y: y[:, :, rows, columns])
        return module

    def stored(name, shape, function, learned=True):
        module = nn.Module()
        if learned:
            module.register_parameter(name, nn.Parameter(torch.zeros(shape)))
        else:
            module.register_buffer(name, torch.zeros(shape))
        module.forward = lambda x: function(x, getattr(module, name))
        return module

    def dilated_mean(x):
        return f.conv1d(x, torch.full((4, 1, 3), 1 / 3), stride=2, padding=2, dilation=2, groups=4)

    column = torch.tensor([1.0, -2, 3, 4]).view(4, 1, 1)
    return [
        (VECTOR, "dense(3)", nn.Linear(7, 3)),
        (ROWS, "dense(2, bias=false)", nn.Linear(4, 2, bias=False)),
        (IMAGE, "conv(3, 3x2)", nn.Conv2d(4, 3, (3, 2))),
        (
            IMAGE,
            "conv(2, 3, stride=2, padding=[2, 1], dilation=[2, 1])",
            nn.Conv2d(4, 2, 3, 2, (2, 1), (2, 1)),
        ),
        (IMAGE, "conv(6, 2, groups=2, stride=2)", nn.Conv2d(4, 6, 2, 2, groups=2)),
        (IMAGE, "conv(4, 3, groups=channels)", nn.Conv2d(4, 4, 3, groups=4)),
        (IMAGE, "conv(1, 4, padding=same)", nn.Conv2d(4, 1, 4, padding="same")),
        (IMAGE, "conv(2, 3, stride=2, padding=same)", padded((0, 1, 1, 1), nn.Conv2d(4, 2, 3, 2))),
        (IMAGE, "conv(1, 3, padding=[[0, 1], [2, 0]])", padded((2, 0, 0, 1), nn.Conv2d(4, 1, 3))),
        (SIGNAL, "conv(2, 3, stride=2, padding=1)", nn.Conv1d(4, 2, 3, 2, 1)),
        (
            IMAGE,
            "conv_transpose(1, 3, stride=2, padding=1, output_padding=1)",
            nn.ConvTranspose2d(4, 1, 3, 2, 1, 1),
        ),
        (
            IMAGE,
            "conv_transpose(2, 2, groups=2, dilation=2, output_padding=1)",
            nn.ConvTranspose2d(4, 2, 2, 1, 0, 1, 2, True, 2),
        ),
        (
            IMAGE,
            "conv_transpose(1, 3, stride=2, padding=same)",
            cut(nn.ConvTranspose2d(4, 1, 3, 2), slice(10), slice(12)),
        ),
        (SIGNAL, "conv_transpose(2, 4, stride=2, padding=same)", nn.ConvTranspose1d(4, 2, 4, 2, 1)),
        (IMAGE, "maxpool(2)", nn.MaxPool2d(2)),
        (IMAGE, "maxpool(3, 2, padding=1, ceil=true)", nn.MaxPool2d(3, 2, 1, ceil_mode=True)),
        (SIGNAL, "maxpool(2, ceil=true)", nn.MaxPool1d(2, ceil_mode=True)),
        (IMAGE, "avgpool(3, 2, padding=1, ceil=true)", nn.AvgPool2d(3, 2, 1, True)),
        (
            IMAGE,
            "avgpool(3, 2, padding=1, count_padding=false)",
            nn.AvgPool2d(3, 2, 1, False, False),
        ),
        (SIGNAL, "avgpool(3, 1, padding=same)", nn.AvgPool1d(3, 1, 1, False, False)),
        (IMAGE, "global_avgpool", lambda x: x.mean((2, 3))),
        (SIGNAL, "global_maxpool(keep=true)", nn.AdaptiveMaxPool1d(1)),
        (SIGNAL, "batchnorm(eps=0.1)", nn.BatchNorm1d(4, 0.1)),
        (VECTOR, "batchnorm", nn.BatchNorm1d(7)),
        (ROWS, "layernorm(eps=0.1)", nn.LayerNorm(4, 0.1)),
        (IMAGE, "groupnorm(2, eps=0.1)", nn.GroupNorm(2, 4, 0.1)),
        (SIGNAL, "groupnorm(channels)", nn.InstanceNorm1d(4, affine=True)),
        (IMAGE, "lrn(3, alpha=0.5, beta=0.6, k=2)", nn.LocalResponseNorm(3, 0.5, 0.6, 2)),
        (SIGNAL, "batchnorm(affine=false)", nn.BatchNorm1d(4, affine=False)),
        (ROWS, "layernorm(affine=false)", nn.LayerNorm(4, elementwise_affine=False)),
        (ROWS, "rmsnorm(affine=false)", nn.RMSNorm(4, 1e-5, elementwise_affine=False)),
        (IMAGE, "groupnorm(channels, affine=false)", nn.InstanceNorm2d(4)),
        (IMAGE, "scale", stored("weight", (4,), lambda x, w: x * w.view(4, 1, 1))),
        (IMAGE, "scale(shape=1)", stored("weight", (1,), torch.mul)),
        (
            IMAGE,
            "scale(shape=[1, 5, 6], learned=false)",
            stored("weight", (1, 5, 6), torch.mul, False),
        ),
        (VECTOR, "shift", stored("bias", (7,), torch.add)),
        (ROWS, "shift(shape=[3, 4], learned=false)", stored("bias", (3, 4), torch.add, False)),
        (IMAGE, "pad([[1, 0], [3, 2]], mode=reflect)", nn.ReflectionPad2d((3, 2, 1, 0))),
        (ROWS, "pad([[5, 1]], mode=edge)", nn.ReplicationPad1d((5, 1))),
        ((8, 2, 3), "pixel_shuffle(2)", nn.PixelShuffle(2)),
        (IMAGE, "maxpool(2, 1, padding=1, dilation=[2, 3])", nn.MaxPool2d(2, 1, 1, (2, 3))),
        (SIGNAL, "maxpool(3, 3, dilation=2, ceil=true)", nn.MaxPool1d(3, 3, 0, 2, False, True)),
        (SIGNAL, "avgpool(3, 2, padding=2, dilation=2)", dilated_mean),
        (
            SIGNAL,
            "avgpool(3, 2, padding=2, dilation=2, count_padding=false)",
            lambda x: dilated_mean(x) / dilated_mean(x * 0 + 1),
        ),
        (ROWS, "exp", torch.exp),
        (SIGNAL, "prelu", nn.PReLU(4)),
        (VECTOR, "prelu(shared=true)", nn.PReLU()),
        (SIGNAL, "part(1, 2)", lambda x: x[:, 1:3]),
        (IMAGE, "crop([2, 3], start=[3, 0])", lambda x: x[:, :, 3:, :3]),
        (VECTOR, "dropout(0.4)", nn.Dropout(0.4)),
        (IMAGE, "random_flip", nn.Identity()),  # as they are outside training
        (IMAGE, "random_shift(2)", nn.Identity()),
        (ROWS, "flatten", nn.Flatten()),
        (ROWS, "reshape(2, -1)", lambda x: x.reshape(-1, 2, 6)),
        ((2, 3, 4), "permute(2, 0, 1)", lambda x: x.permute(0, 3, 1, 2)),
        ((1, 2, 2), "pad([[1, 0], [0, 2]])", nn.ZeroPad2d((0, 2, 1, 0))),
        (IMAGE, "crop([2, 3])", lambda x: x[:, :, 1:3, 1:4]),
        ((1, 2, 3), "upsample([2, 3])", nn.Upsample(scale_factor=(2, 3))),
        (
            (1, 3, 3),
            "upsample([2, 3], mode=bilinear)",
            nn.Upsample(scale_factor=(2, 3), mode="bilinear"),
        ),
        (ROWS, "upsample(2, mode=bilinear)", nn.Upsample(scale_factor=2, mode="linear")),
        ((4, 2, 2), "rescale([1, -2, 3, 4], offset=0.5)", lambda x: x * column + 0.5),
        ((4, 2, 2), "normalize(0.5, [1, -2, 3, 4])", lambda x: (x - 0.5) / column),
        *(
            (ROWS, f"{{ rescale(4) -> {name} }}", lambda x, g=g: g(4 * x))
            for name, g in {
                "relu": f.relu,
                "relu6": f.relu6,
                "leaky_relu": f.leaky_relu,
                "sigmoid": f.sigmoid,
                "leaky_relu(0.3)": nn.LeakyReLU(0.3),
                "elu(0.5)": nn.ELU(0.5),
                "tanh": f.tanh,
                "gelu": f.gelu,
                "clip(-1, 2)": nn.Hardtanh(-1, 2),
                "softplus": f.softplus,
                "silu": f.silu,
                "hardsigmoid": f.hardsigmoid,
                "hardswish": f.hardswish,
            }.items()
        ),
        ((3, 2, 2), "softmax", nn.Softmax(1)),
        (ROWS, "log_softmax(axis=1)", nn.LogSoftmax(2)),
        (ROWS, "add(identity, relu, tanh)", lambda x: x + x.relu() + x.tanh()),
        (SIGNAL, "mul(global_avgpool(keep=true), identity)", lambda x: x * x.mean(2, True)),
        (ROWS, "concat(relu, identity)", lambda x: torch.cat([x.relu(), x], 1)),
    ]


def main():
    import torch

    lines = []
    for shape, step, peer in cases():
        params = 0
        if isinstance(peer, torch.nn.Module):
            params = sum(each.numel() for each in peer.eval().parameters())
            for name, tensor in peer.state_dict().items():
                if tensor.ndim:
                    tensor.copy_(torch.from_numpy(wave(tensor.shape, f"it.{name}")))
        y = peer(torch.from_numpy(wave((2, *shape), "x"))).detach()
        values = [float(f"{value:.7g}") for value in y.flatten().tolist()]
        case = {"input": shape, "step": step, "params": params, "shape": y.shape, "y": values}
        lines.append(json.dumps(case))
    RECORD.write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
