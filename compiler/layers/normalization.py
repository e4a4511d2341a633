"""Layers that change the scale of a value, and dropout."""

from dlfc.compiler import ops
from dlfc.compiler.base.notation import times
from dlfc.compiler.ir import Node, Op
from dlfc.compiler.ir.program import Category, Effect, LayerFacts, Notation
from dlfc.compiler.layers.arguments import (
    Count,
    Flag,
    Fraction,
    PerChannel,
    Positive,
    Rate,
    Scales,
    Shifts,
)
from dlfc.compiler.layers.context import LayerContext
from dlfc.compiler.layers.definition import BY_NAME, layer

SCALING = LayerFacts(Category.SCALING, Effect.TRANSFORMS, BY_NAME, keeps_shape=True)


def _norm(symbol: str = "") -> LayerFacts:
    notation = Notation("function", symbol)
    return LayerFacts(Category.NORMALIZATION, Effect.TRANSFORMS, notation, keeps_shape=True)


@layer(_norm("BN"), aliases="BatchNormalization LazyBatchNorm bn")
def batchnorm(ctx: LayerContext, *, eps: Positive = 1e-5, momentum: Fraction = 0.1) -> Node:
    """Standardizes each channel, then scales and shifts it: γ(x − μ)/√(σ² + eps) + β.

    γ and β are parameters. The running μ and σ² are buffers: measured in training, not learned.
    With `--statistics moving`, `momentum` is the weight of each new batch in them, as in PyTorch;
    Keras's 0.99 is 0.01 here.
    """
    ctx.needs_whole_length()  # or padding would count in μ and σ²
    channels = ctx.x.type.features
    vectors = [
        ctx.weight("weight", (channels,), 1.0),
        ctx.weight("bias", (channels,), 0.0),
        ctx.weight("running_mean", (channels,), 0.0, trainable=False),
        ctx.weight("running_var", (channels,), 1.0, trainable=False),
    ]
    ctx.explain_params("(scale + shift) × channels", f"2 × {channels}")
    ctx.explain_product("buffers", "(mean + variance) × channels", (2, channels))
    return ctx.emit(ops.BatchNorm(ctx.x.type.feature_axis, eps, momentum), ctx.x, *vectors)


@layer(_norm("LN"), aliases="LayerNormalization ln")
def layernorm(ctx: LayerContext, *, eps: Positive = 1e-5, bias: Flag = True) -> Node:
    """Standardizes each sample along its last axis, then scales and shifts it.

    It takes a vector or a value of two axes, such as each step of a sequence.
    """
    features = _last_axis(ctx)
    gamma = ctx.weight("weight", (features,), 1.0)
    if bias:
        beta = ctx.weight("bias", (features,), 0.0)
        ctx.explain_params("(scale + shift) × features", f"2 × {features}")
    else:
        beta = ctx.emit(ops.Constant((0.0,) * features, (features,)))
        ctx.explain_params("a scale for each feature", f"1 × {features}")
    return ctx.emit(ops.LayerNorm(eps), ctx.x, gamma, beta)


@layer(_norm("RMSNorm"), aliases="RMSNormalization")
def rmsnorm(ctx: LayerContext, *, eps: Positive = 1e-5) -> Node:
    """x/√(mean(x²) + eps) × γ along the last axis: a layer norm that neither centres nor shifts."""
    features = _last_axis(ctx)
    gamma = ctx.weight("weight", (features,), 1.0)
    ctx.explain_params("a scale for each feature", f"1 × {features}")
    return ctx.emit(ops.RmsNorm(eps), ctx.x, gamma)


def _last_axis(ctx: LayerContext) -> int:
    if len(ctx.x.shape) > 2:
        raise ctx.error(
            f"{ctx.name} works along the last axis, which in {times(ctx.x.shape)} is only "
            "one row of an image",
            help="use `batchnorm` on an image, or `flatten` first",
        )
    return ctx.x.shape[-1]


@layer(_norm(), aliases="GroupNormalization InstanceNorm")
def groupnorm(ctx: LayerContext, groups: Count, *, eps: Positive = 1e-5) -> Node:
    """Standardizes each sample's groups of channels, then scales and shifts each channel.

    `groupnorm(channels)` is instance normalization. On a sequence, it takes each step alone.
    """
    x, channels = ctx.x, ctx.x.type.features
    if channels % groups:
        raise ctx.error(f"groups must divide the {channels} channels, but it is {groups}", "groups")
    gamma = ctx.channel_weight("weight", channels, 1.0)
    beta = ctx.channel_weight("bias", channels, 0.0)
    ctx.explain_params("(scale + shift) × channels", f"2 × {channels}")
    cut: Op = ops.Reshape((groups, x.type.size // groups))
    join: Op = ops.Reshape(x.shape)
    if x.type.is_sequence:
        cut, join = ops.SplitHeads(groups), ops.MergeHeads()
    standard = ctx.emit(join, ctx.emit(ops.Standardize(eps), ctx.emit(cut, x)))
    return ctx.emit(ops.Add(), ctx.emit(ops.Mul(), standard, gamma), beta)


@layer(_norm(), aliases="LocalResponseNorm")
def lrn(
    ctx: LayerContext,
    size: Count,
    *,
    alpha: Positive = 1e-4,
    beta: Positive = 0.75,
    k: Positive = 1,
) -> Node:
    """AlexNet's local response normalization: x / (k + alpha × mean(x²))^beta.

    The mean is over an odd number `size` of neighbouring channels of C×H×W.
    """
    if len(ctx.x.shape) != 3:
        raise ctx.error(f"{ctx.name} takes C×H×W, but its input is {times(ctx.x.shape)}")
    if size % 2 == 0:
        raise ctx.error(f"size must be odd, to centre on its channel, but it is {size}", "size")
    return ctx.emit(ops.LocalResponseNorm(size, float(alpha), float(beta), float(k)), ctx.x)


@layer(LayerFacts(Category.DROPOUT, Effect.NONE, BY_NAME, keeps_shape=True), aliases="Drop")
def dropout(ctx: LayerContext, rate: Rate = 0.5) -> Node:
    """In training, zeroes each value with probability `rate` and scales up the rest.

    Outside training it does nothing, and the optimizer removes it.
    """
    return ctx.emit(ops.Dropout(rate), ctx.x)


@layer(SCALING, aliases="Rescaling Scale")
def rescale(ctx: LayerContext, factor: Scales, *, offset: Shifts = 0) -> Node:
    """x × factor + offset. Each is a number, or a list with one for each channel."""
    scaled = _with_constant(ctx, ops.Mul(), ctx.x, "factor", factor)
    return _with_constant(ctx, ops.Add(), scaled, "offset", offset) if offset != 0 else scaled


@layer(SCALING, aliases="Normalization Standardize Normalise")
def normalize(ctx: LayerContext, mean: Shifts, std: Scales) -> Node:
    """(x − mean) / std. Each is a number, or a list with one for each channel."""
    centred = _with_constant(ctx, ops.Sub(), ctx.x, "mean", mean)
    return _with_constant(ctx, ops.Div(), centred, "std", std)


def _with_constant(ctx: LayerContext, op: Op, x: Node, argument: str, value: PerChannel) -> Node:
    constant = ops.Constant.per_channel(ctx.per_channel(argument, value), x.type)
    return ctx.emit(op, x, ctx.emit(constant))
