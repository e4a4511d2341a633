"""The nonlinear layers."""

from dlfc.compiler import ops
from dlfc.compiler.base import fixes
from dlfc.compiler.base.notation import times
from dlfc.compiler.ir import Node
from dlfc.compiler.ir.program import Category, Effect, LayerFacts, Notation
from dlfc.compiler.layers.arguments import Flag, Number, OptionalAxis
from dlfc.compiler.layers.context import LayerContext
from dlfc.compiler.layers.definition import layer
from dlfc.compiler.layers.masking import far_below


def _activation(effect: Effect, symbol: str = "", loss: str | None = None) -> LayerFacts:
    notation = Notation("function", symbol)
    return LayerFacts(Category.ACTIVATION, effect, notation, keeps_shape=True, loss=loss)


@layer(_activation(Effect.ZEROES, "ReLU"))
def relu(ctx: LayerContext) -> Node:
    """max(x, 0)."""
    return ctx.emit(ops.Relu(), ctx.x)


@layer(_activation(Effect.ZEROES, "ReLU6"))
def relu6(ctx: LayerContext) -> Node:
    """min(max(x, 0), 6)."""
    return ctx.emit(ops.Clip(0.0, 6.0), ctx.x)


@layer(_activation(Effect.RECTIFIES, "LeakyReLU"), aliases="lrelu leaky")
def leaky_relu(ctx: LayerContext, slope: Number = 0.01) -> Node:
    """x where x > 0, and slope × x elsewhere."""
    return ctx.emit(ops.LeakyRelu(float(slope)), ctx.x)


@layer(_activation(Effect.RECTIFIES), aliases="ParametricRelu")
def prelu(ctx: LayerContext, *, shared: Flag = False) -> Node:
    """A leaky ReLU that learns its slope: one for each channel, or with `shared` one for all."""
    count = 1 if shared else ctx.x.type.features
    slopes = ctx.channel_weight("weight", count, 0.25)
    ctx.explain_params("one slope" if shared else "a slope for each channel", f"1 × {count}")
    return ctx.emit(ops.PRelu(), ctx.x, slopes)


@layer(_activation(Effect.ACTIVATES), aliases="clamp Hardtanh")
def clip(ctx: LayerContext, low: Number, high: Number) -> Node:
    """min(max(x, low), high)."""
    if low >= high:
        raise ctx.error(f"low must be below high, but they are {low:g} and {high:g}", "high")
    return ctx.emit(ops.Clip(float(low), float(high)), ctx.x)


@layer(_activation(Effect.ACTIVATES))
def softplus(ctx: LayerContext) -> Node:
    """log(1 + eˣ): a smooth ReLU."""
    return ctx.emit(ops.Softplus(), ctx.x)


@layer(_activation(Effect.ACTIVATES, r"\exp"), aliases="Exponential")
def exp(ctx: LayerContext) -> Node:
    """eˣ, which is always positive, as a size or a variance must be."""
    return ctx.emit(ops.Exp(), ctx.x)


@layer(_activation(Effect.RECTIFIES, "ELU"))
def elu(ctx: LayerContext, alpha: Number = 1) -> Node:
    """x where x > 0, and alpha × (eˣ − 1) elsewhere."""
    return ctx.emit(ops.Elu(float(alpha)), ctx.x)


@layer(_activation(Effect.ACTIVATES, r"\sigma", "binary_cross_entropy"), aliases="logistic expit")
def sigmoid(ctx: LayerContext) -> Node:
    """1 / (1 + e⁻ˣ): any number as a probability."""
    return ctx.emit(ops.Sigmoid(), ctx.x)


@layer(_activation(Effect.ACTIVATES, r"\tanh"))
def tanh(ctx: LayerContext) -> Node:
    """The hyperbolic tangent, from −1 to 1."""
    return ctx.emit(ops.Tanh(), ctx.x)


@layer(_activation(Effect.RECTIFIES, "GELU"))
def gelu(ctx: LayerContext, *, approximate: Flag = False) -> Node:
    """x × Φ(x), where Φ is the normal distribution function.

    With `approximate`, Φ is the formula with tanh that GPT-2 was trained with.
    """
    return ctx.emit(ops.TanhGelu() if approximate else ops.Gelu(), ctx.x)


@layer(_activation(Effect.RECTIFIES, "SiLU"), aliases="swish")
def silu(ctx: LayerContext) -> Node:
    """x × sigmoid(x), also called swish."""
    return ctx.emit(ops.Silu(), ctx.x)


@layer(_activation(Effect.ACTIVATES), aliases="hsigmoid")
def hardsigmoid(ctx: LayerContext) -> Node:
    """min(max(x/6 + ½, 0), 1)."""
    return ctx.emit(ops.HardSigmoid(), ctx.x)


@layer(_activation(Effect.RECTIFIES), aliases="hswish hardsilu")
def hardswish(ctx: LayerContext) -> Node:
    """x × hardsigmoid(x)."""
    return ctx.emit(ops.HardSwish(), ctx.x)


@layer(_activation(Effect.ACTIVATES, loss="cross_entropy"), defaults={"axis": "0"})
def softmax(ctx: LayerContext, *, axis: OptionalAxis = None) -> Node:
    """exp(xᵢ) / Σⱼ exp(xⱼ): scores as probabilities, over the classes or the channels.

    On a sequence it goes over the features. On another value of two axes, `axis` must be given.
    """
    return _over_real_steps(ctx, ops.Softmax(_class_axis(ctx, axis)))


@layer(_activation(Effect.ACTIVATES, loss="cross_entropy"), defaults={"axis": "0"})
def log_softmax(ctx: LayerContext, *, axis: OptionalAxis = None) -> Node:
    """The logarithm of `softmax`, computed without its rounding."""
    return _over_real_steps(ctx, ops.LogSoftmax(_class_axis(ctx, axis)))


def _over_real_steps(ctx: LayerContext, op: ops.AlongAxis) -> Node:
    if not ctx.tokens or op.axis == ctx.x.type.feature_axis:
        return ctx.emit(op, ctx.x)
    (mask,) = ctx.mask()
    return ctx.emit(ops.Mul(), ctx.emit(op, far_below(ctx, ctx.x, mask)), mask)


def _class_axis(ctx: LayerContext, written: int | None) -> int:
    shape = ctx.x.shape
    if written is None and len(shape) == 2 and not ctx.x.type.is_sequence:
        raise ctx.error(
            f"{ctx.name} needs an axis, because its input {times(shape)} has two",
            help=f"write {ctx.kind}(axis=0) for {shape[0]} classes, "
            f"or {ctx.kind}(axis=1) for {shape[1]}",
            fixes=ctx.with_argument("axis", 0) + ctx.with_argument("axis", 1),
        )
    axis = ctx.x.type.feature_axis if written is None else written
    if not -len(shape) <= axis < len(shape):
        raise ctx.error(
            f"axis is {axis}, but the last axis of {times(shape)} is {len(shape) - 1}",
            "axis",
            notes=["axes count from 0, without the batch"],
        )
    if shape[axis] == 1:
        raise ctx.error(
            f"{ctx.kind} over one element always gives the same number, whatever the input",
            help="use `sigmoid` for one probability, or give each class its own unit",
            fixes=[fixes.write(ctx.span, "sigmoid")],
        )
    return axis % len(shape)
