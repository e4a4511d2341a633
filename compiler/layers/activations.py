"""The nonlinear layers."""

from dlfc.compiler import ops
from dlfc.compiler.base.notation import times
from dlfc.compiler.ir import Node
from dlfc.compiler.ir.program import Category
from dlfc.compiler.layers.arguments import Flag, Number, OptionalAxis
from dlfc.compiler.layers.definition import layer
from dlfc.compiler.layers.site import Site


@layer(Category.ACTIVATION, keeps_shape=True)
def relu(site: Site) -> Node:
    """max(x, 0)."""
    return site.emit(ops.Relu(), site.x)


@layer(Category.ACTIVATION, keeps_shape=True)
def relu6(site: Site) -> Node:
    """min(max(x, 0), 6)."""
    return site.emit(ops.Clip(0.0, 6.0), site.x)


@layer(Category.ACTIVATION, aliases="lrelu leaky", keeps_shape=True)
def leaky_relu(site: Site, slope: Number = 0.01) -> Node:
    """x where x > 0, and slope × x elsewhere."""
    return site.emit(ops.LeakyRelu(float(slope)), site.x)


@layer(Category.ACTIVATION, aliases="ParametricRelu", keeps_shape=True)
def prelu(site: Site, *, shared: Flag = False) -> Node:
    """A leaky ReLU that learns its slope: one for each channel, or with `shared` one for all."""
    count = 1 if shared else site.x.shape[0]
    slopes = site.channel_weight("weight", count, 0.25)
    site.explain_params("one slope" if shared else "a slope for each channel", f"1 × {count}")
    return site.emit(ops.PRelu(), site.x, slopes)


@layer(Category.ACTIVATION, aliases="clamp Hardtanh", keeps_shape=True)
def clip(site: Site, low: Number, high: Number) -> Node:
    """min(max(x, low), high)."""
    if low >= high:
        raise site.error(f"low must be below high, but they are {low:g} and {high:g}", "high")
    return site.emit(ops.Clip(float(low), float(high)), site.x)


@layer(Category.ACTIVATION, keeps_shape=True)
def softplus(site: Site) -> Node:
    """log(1 + eˣ): a smooth ReLU."""
    return site.emit(ops.Softplus(), site.x)


@layer(Category.ACTIVATION, keeps_shape=True)
def elu(site: Site, alpha: Number = 1) -> Node:
    """x where x > 0, and alpha × (eˣ − 1) elsewhere."""
    return site.emit(ops.Elu(float(alpha)), site.x)


@layer(Category.ACTIVATION, aliases="logistic expit", keeps_shape=True)
def sigmoid(site: Site) -> Node:
    """1 / (1 + e⁻ˣ): any number as a probability."""
    return site.emit(ops.Sigmoid(), site.x)


@layer(Category.ACTIVATION, keeps_shape=True)
def tanh(site: Site) -> Node:
    """The hyperbolic tangent, from −1 to 1."""
    return site.emit(ops.Tanh(), site.x)


@layer(Category.ACTIVATION, keeps_shape=True)
def gelu(site: Site) -> Node:
    """x × Φ(x), where Φ is the normal distribution function: the exact GELU."""
    return site.emit(ops.Gelu(), site.x)


@layer(Category.ACTIVATION, aliases="swish", keeps_shape=True)
def silu(site: Site) -> Node:
    """x × sigmoid(x), also called swish."""
    return site.emit(ops.Silu(), site.x)


@layer(Category.ACTIVATION, aliases="hsigmoid", keeps_shape=True)
def hardsigmoid(site: Site) -> Node:
    """min(max(x/6 + ½, 0), 1)."""
    return site.emit(ops.HardSigmoid(), site.x)


@layer(Category.ACTIVATION, aliases="hswish hardsilu", keeps_shape=True)
def hardswish(site: Site) -> Node:
    """x × hardsigmoid(x)."""
    return site.emit(ops.HardSwish(), site.x)


@layer(Category.ACTIVATION, keeps_shape=True, defaults={"axis": "0"})
def softmax(site: Site, *, axis: OptionalAxis = None) -> Node:
    """exp(xᵢ) / Σⱼ exp(xⱼ): scores as probabilities, over the classes or the channels.

    On a value of two axes, `axis` must be given.
    """
    return site.emit(ops.Softmax(_class_axis(site, axis)), site.x)


@layer(Category.ACTIVATION, keeps_shape=True, defaults={"axis": "0"})
def log_softmax(site: Site, *, axis: OptionalAxis = None) -> Node:
    """The logarithm of `softmax`, computed without its rounding."""
    return site.emit(ops.LogSoftmax(_class_axis(site, axis)), site.x)


def _class_axis(site: Site, written: int | None) -> int:
    shape = site.x.shape
    if written is None and len(shape) == 2:
        raise site.error(
            f"{site.name} needs an axis, because its input {times(shape)} has two",
            help=f"write {site.kind}(axis=0) for {shape[0]} classes, "
            f"or {site.kind}(axis=1) for {shape[1]}",
        )
    axis = written or 0
    if not -len(shape) <= axis < len(shape):
        raise site.error(
            f"axis is {axis}, but the last axis of {times(shape)} is {len(shape) - 1}",
            "axis",
            notes=["axes count from 0, without the batch"],
        )
    if shape[axis] == 1:
        raise site.error(
            f"{site.kind} over one element always gives the same number, whatever the input",
            help="use `sigmoid` for one probability, or give each class its own unit",
        )
    return axis % len(shape)
