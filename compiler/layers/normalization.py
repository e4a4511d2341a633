"""Layers that change the scale of a value, and dropout."""

from dlfc.compiler.base.notation import times
from dlfc.compiler.ir import Node, Op
from dlfc.compiler.ir.program import Category
from dlfc.compiler.layers.arguments import (
    Count,
    Fraction,
    PerChannel,
    Positive,
    Rate,
    Scales,
    Shifts,
)
from dlfc.compiler.layers.definition import layer
from dlfc.compiler.layers.site import Site
from dlfc.compiler.ops import (
    Add,
    BatchNorm,
    Constant,
    Div,
    Dropout,
    LayerNorm,
    LocalResponseNorm,
    Mul,
    Reshape,
    Standardize,
    Sub,
)


@layer(Category.NORMALIZATION, aliases="BatchNormalization LazyBatchNorm bn", keeps_shape=True)
def batchnorm(site: Site, *, eps: Positive = 1e-5, momentum: Fraction = 0.1) -> Node:
    """Standardizes each channel, then scales and shifts it: γ(x − μ)/√(σ² + eps) + β.

    γ and β are parameters. The running μ and σ² are buffers: measured in training, not learned.
    `momentum` is the share of each new batch in them, as in PyTorch; Keras's 0.99 is 0.01 here.
    """
    channels = site.x.shape[0]
    vectors = [
        site.weight("weight", (channels,), 1.0),
        site.weight("bias", (channels,), 0.0),
        site.weight("running_mean", (channels,), 0.0, trainable=False),
        site.weight("running_var", (channels,), 1.0, trainable=False),
    ]
    site.explain_params("(scale + shift) × channels", f"2 × {channels}")
    site.explain_product("buffers", "(mean + variance) × channels", (2, channels))
    return site.emit(BatchNorm(eps, momentum), site.x, *vectors)


@layer(Category.NORMALIZATION, aliases="LayerNormalization ln", keeps_shape=True)
def layernorm(site: Site, *, eps: Positive = 1e-5) -> Node:
    """Standardizes each sample along its last axis, then scales and shifts it.

    It takes a vector or a value of two axes.
    """
    if len(site.x.shape) > 2:
        raise site.error(
            f"{site.name} works along the last axis, which in {times(site.x.shape)} is only "
            "one row of an image",
            help="use `batchnorm` on an image, or `flatten` first",
        )
    features = site.x.shape[-1]
    vectors = [site.weight("weight", (features,), 1.0), site.weight("bias", (features,), 0.0)]
    site.explain_params("(scale + shift) × features", f"2 × {features}")
    return site.emit(LayerNorm(eps), site.x, *vectors)


@layer(Category.NORMALIZATION, aliases="GroupNormalization InstanceNorm", keeps_shape=True)
def groupnorm(site: Site, groups: Count, *, eps: Positive = 1e-5) -> Node:
    """Standardizes each sample's groups of channels, then scales and shifts each channel.

    `groupnorm(channels)` is instance normalization.
    """
    x, channels = site.x, site.x.shape[0]
    if channels % groups:
        raise site.error(
            f"groups must divide the {channels} channels, but it is {groups}", "groups"
        )
    gamma = site.channel_weight("weight", channels, 1.0)
    beta = site.channel_weight("bias", channels, 0.0)
    site.explain_params("(scale + shift) × channels", f"2 × {channels}")
    rows = site.emit(Reshape((groups, x.type.size // groups)), x)
    standard = site.emit(Reshape(x.shape), site.emit(Standardize(eps), rows))
    return site.emit(Add(), site.emit(Mul(), standard, gamma), beta)


@layer(Category.NORMALIZATION, aliases="LocalResponseNorm", keeps_shape=True)
def lrn(
    site: Site, size: Count, *, alpha: Positive = 1e-4, beta: Positive = 0.75, k: Positive = 1
) -> Node:
    """AlexNet's local response normalization: x / (k + alpha × mean(x²))^beta.

    The mean is over an odd number `size` of neighbouring channels of C×H×W.
    """
    if len(site.x.shape) != 3:
        raise site.error(f"{site.name} takes C×H×W, but its input is {times(site.x.shape)}")
    if size % 2 == 0:
        raise site.error(f"size must be odd, to centre on its channel, but it is {size}", "size")
    return site.emit(LocalResponseNorm(size, float(alpha), float(beta), float(k)), site.x)


@layer(Category.DROPOUT, aliases="Drop", keeps_shape=True)
def dropout(site: Site, rate: Rate = 0.5) -> Node:
    """In training, zeroes each value with probability `rate` and scales up the rest.

    Outside training it does nothing, and the optimizer removes it.
    """
    return site.emit(Dropout(rate), site.x)


@layer(Category.SCALING, aliases="Rescaling Scale", keeps_shape=True)
def rescale(site: Site, factor: Scales, *, offset: Shifts = 0) -> Node:
    """x × factor + offset. Each is a number, or a list with one for each channel."""
    scaled = _with_constant(site, Mul(), site.x, "factor", factor)
    return _with_constant(site, Add(), scaled, "offset", offset) if offset != 0 else scaled


@layer(Category.SCALING, aliases="Normalization Standardize Normalise", keeps_shape=True)
def normalize(site: Site, mean: Shifts, std: Scales) -> Node:
    """(x − mean) / std. Each is a number, or a list with one for each channel."""
    centred = _with_constant(site, Sub(), site.x, "mean", mean)
    return _with_constant(site, Div(), centred, "std", std)


def _with_constant(site: Site, op: Op, x: Node, argument: str, value: PerChannel) -> Node:
    constant = Constant.per_channel(site.per_channel(argument, value), x.type.rank)
    return site.emit(op, x, site.emit(constant))
