"""The example networks as a PyTorch user would write them, with ReLUs in place."""

from itertools import pairwise

import torch
from torch import nn

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Scale(nn.Module):
    """All of a network's pixel scaling as one multiplication and at most one addition."""

    def __init__(self, mean=None, std=(1.0,)):
        super().__init__()
        spread = torch.tensor(std).view(-1, 1, 1)
        self.factor = 1 / (255 * spread)
        self.offset = mean and -torch.tensor(mean).view(-1, 1, 1) / spread

    def forward(self, x):
        return (
            x * self.factor if self.offset is None else torch.addcmul(self.offset, x, self.factor)
        )


class Residual(nn.Module):
    def __init__(self, body, shortcut, activation):
        super().__init__()
        self.body, self.shortcut, self.activation = nn.Sequential(*body), shortcut, activation

    def forward(self, x):
        return self.activation(self.body(x).add_(self.shortcut(x)))


def relu():
    return nn.ReLU(inplace=True)


def conv_norm(inputs, filters, kernel, stride=1, groups=1):
    conv = nn.Conv2d(inputs, filters, kernel, stride, kernel // 2, groups=groups, bias=False)
    return [conv, nn.BatchNorm2d(filters)]


def classifier(*widths):
    layers = [nn.Flatten()]
    for inputs, units in pairwise(widths):
        layers += [nn.Linear(inputs, units), relu()]
    return [*layers[:-1], nn.Softmax(1)]


def mlp():
    return [Scale(), *classifier(784, 256, 128, 10)]


def lenet_relu():
    first = [nn.Conv2d(1, 6, 5, padding=2), relu(), nn.MaxPool2d(2)]
    second = [nn.Conv2d(6, 16, 5), relu(), nn.MaxPool2d(2)]
    return [Scale(), *first, *second, *classifier(400, 120, 84, 10)]


def cifar_cnn():
    layers, inputs = [Scale()], 3
    for filters in (32, 64, 128):
        layers += [*conv_norm(inputs, filters, 3), relu(), *conv_norm(filters, filters, 3), relu()]
        layers, inputs = [*layers, nn.MaxPool2d(2)], filters
    return [*layers, *classifier(2048, 10)]


def ohlc20():
    layers = [Scale()]
    for inputs, filters, stride, dilation in ((1, 64, 3, 2), (64, 128, 1, 1), (128, 256, 1, 1)):
        layers += [
            nn.Conv2d(inputs, filters, (5, 3), (stride, 1), (2, 1), (dilation, 1)),
            nn.BatchNorm2d(filters),
            nn.LeakyReLU(inplace=True),
            nn.MaxPool2d((2, 1), ceil_mode=True),
        ]
    return [*layers, *classifier(46080, 2)]


def vgg16():
    layers, inputs = [Scale(IMAGENET_MEAN, IMAGENET_STD)], 3
    for filters, count in ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3)):
        for _ in range(count):
            layers, inputs = [*layers, nn.Conv2d(inputs, filters, 3, padding=1), relu()], filters
        layers.append(nn.MaxPool2d(2))
    return [*layers, *classifier(25088, 4096, 4096, 1000)]


def resnet(counts, body_of, expansion):
    stem = [*conv_norm(3, 64, 7, 2), relu(), nn.MaxPool2d(3, 2, 1)]
    layers, inputs = [Scale(IMAGENET_MEAN, IMAGENET_STD), *stem], 64
    for width, count in zip((64, 128, 256, 512), counts, strict=True):
        for index in range(count):
            stride, outputs = 2 if index == 0 and width > 64 else 1, width * expansion
            projection = conv_norm(inputs, outputs, 1, stride) if inputs != outputs else []
            layers.append(
                Residual(body_of(inputs, width, stride), nn.Sequential(*projection), relu())
            )
            inputs = outputs
    return [*layers, nn.AdaptiveAvgPool2d(1), *classifier(inputs, 1000)]


def resnet18():
    def basic(inputs, width, stride):
        return [*conv_norm(inputs, width, 3, stride), relu(), *conv_norm(width, width, 3)]

    return resnet((2, 2, 2, 2), basic, expansion=1)


def resnet50():
    def bottleneck(inputs, width, stride):
        narrow = [*conv_norm(inputs, width, 1), relu(), *conv_norm(width, width, 3, stride), relu()]
        return [*narrow, *conv_norm(width, 4 * width, 1)]

    return resnet((3, 4, 6, 3), bottleneck, expansion=4)


def mobilenet_v2():
    def unit(*arguments, **options):
        return [*conv_norm(*arguments, **options), nn.ReLU6(inplace=True)]

    stages = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2)]
    stages += [(6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]
    layers, inputs = [Scale((0.5,), (0.5,)), *unit(3, 32, 3, 2)], 32
    for expand, filters, count, first_stride in stages:
        for stride in (first_stride, *[1] * (count - 1)):
            wide = inputs * expand
            body = unit(inputs, wide, 1) if expand > 1 else []
            body += [*unit(wide, wide, 3, stride, groups=wide), *conv_norm(wide, filters, 1)]
            keeps_shape = stride == 1 and inputs == filters
            layers += [Residual(body, nn.Identity(), nn.Identity())] if keeps_shape else body
            inputs = filters
    return [*layers, *unit(320, 1280, 1), nn.AdaptiveAvgPool2d(1), *classifier(1280, 1000)]


def double_conv(inputs, filters):
    first, second = nn.Conv2d(inputs, filters, 3, 1, 1), nn.Conv2d(filters, filters, 3, 1, 1)
    return nn.Sequential(first, relu(), second, relu())


class Level(nn.Module):
    def __init__(self, inputs, filters, depth):
        super().__init__()
        self.down = double_conv(inputs, filters)
        inner = (
            Level(filters, 2 * filters, depth - 1)
            if depth > 1
            else double_conv(filters, 2 * filters)
        )
        self.inner = nn.Sequential(
            nn.MaxPool2d(2), inner, nn.ConvTranspose2d(2 * filters, filters, 2, 2)
        )
        self.up = double_conv(2 * filters, filters)

    def forward(self, x):
        x = self.down(x)
        return self.up(torch.cat([x, self.inner(x)], 1))


def unet():
    return [Scale(), Level(3, 64, 4), nn.Conv2d(64, 1, 1), nn.Sigmoid()]


def alexnet():
    layers = [Scale(IMAGENET_MEAN, IMAGENET_STD)]
    layers += [nn.Conv2d(3, 64, 11, 4, 2), relu(), nn.MaxPool2d(3, 2)]
    layers += [nn.Conv2d(64, 192, 5, 1, 2), relu(), nn.MaxPool2d(3, 2)]
    for inputs, filters in ((192, 384), (384, 256), (256, 256)):
        layers += [nn.Conv2d(inputs, filters, 3, 1, 1), relu()]
    return [*layers, nn.MaxPool2d(3, 2), *classifier(9216, 4096, 4096, 1000)]


class Branches(nn.ModuleList):
    def forward(self, x):
        return torch.cat([branch(x) for branch in self], 1)


def inception():
    def conv(inputs, filters, kernel):
        return nn.Sequential(nn.Conv2d(inputs, filters, kernel, 1, kernel // 2), relu())

    branches = [
        [conv(192, 64, 1)],
        [conv(192, 96, 1), conv(96, 128, 3)],
        [conv(192, 16, 1), conv(16, 32, 5)],
        [nn.MaxPool2d(3, 1, 1), conv(192, 32, 1)],
    ]
    return [Branches(nn.Sequential(*branch) for branch in branches)]


def autoencoder():
    encoder = [nn.Conv2d(1, 16, 3, 2, 1), relu(), nn.Conv2d(16, 32, 3, 2, 1), relu(), nn.Flatten()]
    middle = [
        nn.Linear(1568, 16),
        nn.Tanh(),
        nn.Linear(16, 1568),
        relu(),
        nn.Unflatten(1, (32, 7, 7)),
    ]
    decoder = [nn.ConvTranspose2d(32, 16, 4, 2, 1), relu(), nn.ConvTranspose2d(16, 1, 4, 2, 1)]
    return [Scale(), *encoder, *middle, *decoder, nn.Sigmoid()]


def build(name, arrays):
    """The named network with these weights, which come in the order of its own."""
    module = nn.Sequential(*globals()[name]()).eval()
    tensors = [tensor for tensor in module.state_dict().values() if tensor.ndim]
    for tensor, array in zip(tensors, arrays, strict=True):
        assert tensor.shape == array.shape
        tensor.copy_(torch.tensor(array))
    return module
