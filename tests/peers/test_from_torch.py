"""Modules as people write them. PyTorch gives every expected name, count and result."""

import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import transformers
from torch import nn

import dlfc


class Functional(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.conv2 = nn.Conv2d(3, 4, 3), nn.Conv2d(4, 6, 3, padding="same")
        self.fc1, self.output = nn.Linear(54, 8), nn.Linear(8, 5)

    def forward(self, x):
        x = F.max_pool2d(F.relu(self.conv1(x)), 2)
        x = torch.tanh(self.conv2(x))
        x = F.dropout(self.fc1(x.view(x.size(0), -1)), 0.3, self.training)
        return F.log_softmax(self.output(x), dim=1)


class Basic(nn.Module):
    def __init__(self, before, width):
        super().__init__()
        self.conv1 = nn.Conv2d(before, width, 3, padding=1, bias=False)
        self.bn1, self.relu = nn.BatchNorm2d(width), nn.ReLU(inplace=True)
        self.conv2 = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(width)
        projection = [nn.Conv2d(before, width, 1), nn.BatchNorm2d(width)]
        self.downsample = nn.Sequential(*projection[: 2 * (before != width)])

    def forward(self, x):
        y = self.bn2(self.conv2(self.relu(self.bn1(self.conv1(x)))))
        y += self.downsample(x)
        return self.relu(y)


class Made(nn.Module):
    """A module of these parts, whose `forward` is `function(self, *inputs)`."""

    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            if type(part) is torch.Tensor:
                self.register_buffer(name, part)
            else:
                setattr(self, name, part)

    def forward(self, *inputs):
        return self.function(self, *inputs)


def residual():
    stage = nn.Sequential(Basic(4, 4), Basic(4, 4), Basic(4, 4))
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 3)]
    return nn.Sequential(nn.Conv2d(3, 4, 1), stage, Basic(4, 8), Basic(8, 8), *head)


def norms():
    return nn.Sequential(
        nn.Conv2d(3, 4, 3, padding=1, padding_mode="reflect"),
        nn.BatchNorm2d(4, affine=False),
        nn.PReLU(4),
        nn.GroupNorm(2, 4),
        nn.MaxPool2d(2, 1, dilation=2),
        nn.InstanceNorm2d(4),
        nn.ReplicationPad2d(1),
        nn.InstanceNorm2d(4, affine=True),
        nn.GroupNorm(2, 4, affine=False),
        nn.PixelShuffle(2),
        nn.Flatten(),
        nn.LayerNorm(256, elementwise_affine=False),
        nn.Linear(256, 3),
        nn.LayerNorm(3, bias=False),
    )


def small_resnet(kind):
    sizes = {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [2, 3], "num_labels": 3}
    config = transformers.ResNetConfig(layer_type=kind, **sizes)
    return transformers.ResNetForImageClassification(config)


def perceptron():
    layers = ([nn.Linear(6, 6), nn.BatchNorm1d(6), nn.ReLU(), nn.Dropout(0.2)] for _ in range(5))
    return nn.Sequential(*(layer for group in layers for layer in group))


IMAGE, VECTOR = [(3, 8, 8)], [(6,)]
SAME_NAMES = {
    "perceptron": (perceptron, VECTOR),
    "functional": (Functional, IMAGE),
    "residual": (residual, IMAGE),
    "norms": (norms, IMAGE),
    "basic_resnet": (lambda: small_resnet("basic"), [(3, 32, 32)]),
    "bottleneck_resnet": (lambda: small_resnet("bottleneck"), [(3, 32, 32)]),
    "shared": (lambda: Made(lambda m, x: m.f(m.f(x).relu()), f=nn.Linear(6, 6)), VECTOR),
    "siamese": (lambda: Made(lambda m, a, b: m.f(a) - m.f(b), f=nn.Linear(6, 2)), VECTOR * 2),
    "two_heads": (
        lambda: Made(lambda m, x: (m.mu(x), m.var(x)), mu=nn.Linear(6, 2), var=nn.Linear(6, 2)),
        VECTOR,
    ),
    "twins": (lambda: Made(lambda m, a, b: (m.f(a), m.f(b)), f=nn.Linear(6, 2)), VECTOR * 2),
    "named_like_layers": (
        lambda: Made(
            lambda m, x: m.norm(m.layernorm(m.relu(x).relu()) + x),
            relu=nn.Linear(6, 6),
            layernorm=nn.LayerNorm(6),
            norm=nn.LayerNorm(6),
        ),
        VECTOR,
    ),
    "channels_last": (
        lambda: Made(lambda m, x: m.fc(x.permute(0, 2, 3, 1).flatten(1)), fc=nn.Linear(192, 2)),
        IMAGE,
    ),
    "constant_after_a_layer": (
        lambda: Made(lambda m, x: m.f(x) + torch.arange(3.0), f=nn.Linear(6, 3, bias=False)),
        VECTOR,
    ),
}


def tied():
    first, second = nn.Linear(6, 6), nn.Linear(6, 6)
    second.weight = first.weight
    return Made(lambda m, x: m.b(m.a(x).tanh()), a=first, b=second)


OTHER_NAMES = {
    "bare": (lambda: nn.Linear(6, 2), VECTOR),
    "tied": (tied, VECTOR),
    "own_parameters": (
        lambda: Made(
            lambda m, x: (x - m.mean) * m.gamma * m.gain + m.offset,
            mean=torch.rand(3, 1, 1),
            gamma=nn.Parameter(torch.ones(3, 1, 1)),
            gain=nn.Parameter(torch.tensor(2.0)),
            offset=nn.Parameter(torch.zeros(3, 8, 8)),
        ),
        IMAGE,
    ),
    "transposed_weight": (
        lambda: Made(lambda m, x: x @ m.f.weight, f=nn.Linear(6, 6, bias=False)),
        VECTOR,
    ),
    "linear_on_pixels": (lambda: nn.Sequential(nn.Linear(8, 4)), IMAGE),
    "one_module_twice": (lambda: nn.Sequential(*[nn.Linear(6, 6), nn.Tanh()] * 2), VECTOR),
}


def examples(shapes, batch):
    return tuple(torch.randn(batch, *shape) for shape in shapes)


def disturbed(module):
    """A copy in which no two tensors are equal, as after training."""
    module = copy.deepcopy(module).eval()
    with torch.no_grad():
        for tensor in (*module.parameters(), *module.buffers()):
            if tensor.is_floating_point():
                tensor += 0.2 * torch.rand_like(tensor)
    return module


def assert_same_results(model, module, inputs):
    with torch.no_grad():
        result = copy.deepcopy(module).eval()(*inputs)
    expected = (
        [result] if torch.is_tensor(result) else getattr(result, "to_tuple", lambda: result)()
    )
    found = model.outputs(dict(zip(model.program.inputs, inputs, strict=True))).values()
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-4 * float(theirs.abs().max()))


def count(tensors):
    return sum(tensor.numel() for tensor in tensors if tensor.is_floating_point())


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("name", [*SAME_NAMES, *OTHER_NAMES])
def test_names_counts_and_results(name, batch, capfd, caplog):
    torch.manual_seed(0)
    build, shapes = (SAME_NAMES | OTHER_NAMES)[name]
    module = build()
    net = dlfc.from_torch(module, examples(shapes, batch))
    assert (*capfd.readouterr(), caplog.text) == ("", "", "")
    assert net.program.params == count(module.parameters())
    assert net.program.buffers == count(module.buffers())
    assert_same_results(net.compile(), module, examples(shapes, 3))
    trained = disturbed(module)
    assert_same_results(net.compile(trained.state_dict()), trained, examples(shapes, 3))
    if name in SAME_NAMES:  # the source alone then takes the state dict
        keys = {key for key in module.state_dict() if "num_batches" not in key}
        assert set(net.program.weights) == keys
        model = dlfc.parse(net.imported.source).compile(trained.state_dict())
        assert_same_results(model, trained, examples(shapes, 3))


def reader():
    parts = {"embedding": nn.Embedding(20, 8), "lstm": nn.LSTM(8, 6, 2, batch_first=True)}
    return Made(lambda m, x: m.fc(m.lstm(m.embedding(x))[0][:, -1]), fc=nn.Linear(6, 2), **parts)


def encoder():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    return nn.Sequential(nn.Embedding(20, 8), nn.TransformerEncoder(layer, 2), nn.Linear(8, 3))


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("build", [reader, encoder])
def test_networks_of_tokens(build, batch):
    """`in_proj_weight` is three of our weights, so attention alone has other names."""
    module = build()
    net = dlfc.from_torch(module, torch.randint(20, (batch, 5)))
    assert net.program.params == count(module.parameters())
    assert all("_proj" in name for name in net.program.weights.keys() ^ module.state_dict().keys())
    trained = disturbed(module)
    assert_same_results(net.compile(trained.state_dict()), trained, (torch.randint(20, (3, 5)),))


def test_it_can_be_shown_and_saved(tmp_path):
    module = disturbed(residual())
    net = dlfc.from_torch(module, np.zeros((1, 3, 8, 8)))
    assert net.summary().params == count(module.parameters())
    assert "block" in net.imported.source
    net.draw().save(tmp_path / "net.svg")
    net.save_source(tmp_path / "net.dl")
    model = dlfc.load(tmp_path / "net.dl").compile(tmp_path / "net.safetensors")
    assert_same_results(model, module, examples(IMAGE, 2))


def test_dropout_is_kept_and_later_exports_are_as_before(tmp_path):
    module, x = Functional(), torch.rand(1, 3, 8, 8)
    assert "dropout(0.3)" in dlfc.from_torch(module, x).imported.source
    with pytest.warns(DeprecationWarning):
        torch.onnx.export(module.eval(), (x,), tmp_path / "net.onnx", dynamo=False)
    assert b"Dropout" not in (tmp_path / "net.onnx").read_bytes()


def test_the_module_is_left_as_it_was():
    module, x = perceptron().double().train(), torch.rand(4, 6, dtype=torch.float64)
    module[1].eval()
    module.last = module(x)  # a tensor that `deepcopy` refuses
    before, state = copy.deepcopy(module.state_dict()), torch.get_rng_state()
    dlfc.from_torch(module, x)
    assert [part.training for part in module][:3] == [True, False, True] and module.training
    assert all(tensor.requires_grad for tensor in module.parameters())
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), state)


def test_unused_parameters_are_named(caplog):
    module = Made(lambda m, x: m.used(x), used=nn.Linear(6, 2), spare=nn.Linear(3, 3))
    net = dlfc.from_torch(module, torch.rand(1, 6))
    assert net.program.params == 14 and "26" in caplog.text and "`spare.weight`" in caplog.text
    trained = disturbed(module)
    assert_same_results(net.compile(trained.state_dict()), trained, examples(VECTOR, 2))


def test_a_squeezed_batch_of_one():
    module = Made(lambda m, x: m.fc(F.adaptive_avg_pool2d(x, 1).squeeze()), fc=nn.Linear(3, 2))
    net = dlfc.from_torch(module, torch.rand(1, 3, 8, 8))
    assert_same_results(net.compile(), module, examples(IMAGE, 3))


def test_an_unsupported_layer_still_counts(caplog):
    module = nn.Sequential(nn.Conv3d(1, 2, 2), nn.Flatten(), nn.Linear(16, 2))
    net = dlfc.from_torch(module, torch.rand(1, 1, 3, 3, 3))
    assert net.program.params == count(module.parameters()) and "not run" in caplog.text
    with pytest.raises(dlfc.Error, match="3 spatial axes"):
        net.compile()


@pytest.mark.parametrize(
    ("module", "example", "words"),
    [
        (nn.Linear(6, 2).state_dict(), torch.rand(1, 6), "takes a torch.nn.Module"),
        (nn.Linear(6, 2), (1, 6), "not `int` values"),
        (nn.Linear(6, 2), torch.rand(1, 5), "fails on an example of 1×5"),
        (nn.LazyLinear(2), torch.rand(1, 5), "without values"),
        (Made(lambda m, x: None), torch.rand(1, 5), "returns no tensor"),
        (Made(lambda m, x: x.relu() if x.sum() > 0 else -x), torch.rand(1, 5), "may not branch"),
    ],
)
def test_errors(module, example, words):
    with pytest.raises(dlfc.Error, match=words):
        dlfc.from_torch(module, example)
