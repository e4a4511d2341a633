"""The translations of the layers that have no window and know nothing of steps."""

from math import sqrt

from dlfc.compiler.export.pytorch.text import call, hole, literal, option, width
from dlfc.compiler.export.pytorch.translation import Site, translation

Numbers = float | tuple[float, ...]


@translation("relu", "relu6", "silu", "softplus", "hardsigmoid", "hardswish")
def functional(at: Site) -> str:
    return f"F.{at.layer.kind}($0)"


@translation("sigmoid", "tanh", "exp")
def mathematical(at: Site) -> str:
    return f"torch.{at.layer.kind}($0)"


@translation()
def leaky_relu(at: Site, slope: float) -> str:
    return call("F.leaky_relu", "$0", option("negative_slope", slope, 0.01))


@translation()
def elu(at: Site, alpha: float) -> str:
    return call("F.elu", "$0", option("alpha", alpha, 1))


@translation()
def gelu(at: Site, approximate: bool) -> str:
    return call("F.gelu", "$0", option("approximate", "tanh" if approximate else "none", "none"))


@translation()
def clip(at: Site, low: float, high: float) -> str:
    return call("F.hardtanh", "$0", hole("low", low), hole("high", high))


@translation()
def prelu(at: Site, shared: bool) -> str:
    if shared:
        return at.apply("nn.PReLU")
    return at.turned(call(at.module("nn.PReLU", width("channels", at.x.features)), at.turned("$0")))


@translation("softmax", "log_softmax")
def softmax(at: Site, axis: int | None) -> str:
    axis = at.x.feature_axis if axis is None else axis % at.x.rank
    function, dim = f"F.{at.layer.kind}", f"dim={-1 if axis == at.x.rank - 1 else axis + 1}"
    if axis == at.x.feature_axis:
        return call(function, "$0", dim)
    return at.masked(call(function, at.masked("$0", "-torch.inf"), dim))


@translation()
def dense(at: Site, units: int, bias: bool) -> str:
    sizes = width("in_features", at.x.shape[-1]), width("out_features", units)
    return at.apply("nn.Linear", *sizes, option("bias", bias, True))


@translation()
def dropout(at: Site, rate: float) -> str:
    return at.apply("nn.Dropout", hole("dropout", rate))


@translation()
def batchnorm(at: Site, eps: float, momentum: float, affine: bool) -> str:
    axes = {max(1, len(each.shape) - 1) for each in at.uses}
    is_usual = len(axes) == 1 and max(axes) <= 3
    module = at.module(
        f"nn.BatchNorm{max(axes) if is_usual else 1}d",
        width("channels", at.x.features),
        option("eps", eps, 1e-5),
        option("momentum", momentum, 0.1),
        option("affine", affine, True),
    )
    if is_usual or at.x.rank <= 2:
        return at.turned(call(module, at.turned("$0")))
    return f"{module}($0.flatten(2)).reshape_as($0)"


@translation()
def layernorm(at: Site, eps: float, bias: bool, affine: bool) -> str:
    return at.apply(
        "nn.LayerNorm",
        width("features", at.x.shape[-1]),
        option("eps", eps, 1e-5),
        option("elementwise_affine", affine, True),
        option("bias", bias, True),
    )


@translation()
def rmsnorm(at: Site, eps: float, affine: bool, head_size: int | None) -> str:
    size = width("features", head_size or at.x.shape[-1])
    options = option("eps", eps), option("elementwise_affine", affine, True)
    module = at.module("nn.RMSNorm", size, *options)
    if head_size in (None, at.x.shape[-1]):
        return f"{module}($0)"
    return f"{module}($0.unflatten(-1, (-1, {size}))).flatten(2)"


@translation()
def groupnorm(at: Site, groups: int, eps: float, affine: bool) -> str:
    sizes = hole("groups", groups), width("channels", at.x.features)
    options = option("eps", eps, 1e-5), option("affine", affine, True)
    module = at.module("nn.GroupNorm", *sizes, *options)
    return f"{module}($0.flatten(0, 1)).reshape_as($0)" if at.x.is_sequence else f"{module}($0)"


@translation()
def lrn(at: Site, size: int, alpha: float, beta: float, k: float) -> str:
    options = option("alpha", alpha, 1e-4), option("beta", beta, 0.75), option("k", k, 1)
    return at.apply("nn.LocalResponseNorm", hole("size", size), *options)


@translation()
def rescale(at: Site, factor: Numbers, offset: Numbers) -> str:
    if isinstance(factor, tuple) or isinstance(offset, tuple):
        return _per_channel(at, "Rescale", factor=factor, offset=offset)
    divisor = float(f"{1 / factor:.5g}") if 0 < factor < 0.1 else 0
    if divisor and 1 / divisor == factor:  # 1/255 says more than 0.00392156862745098
        return f"$0 / {hole('divisor', _short(divisor))}{_plus('offset', offset)}"
    written, square = hole("factor", factor), round(min(abs(factor), 1e6) ** 2)
    if factor % 1 and sqrt(square) == factor:
        written = written._replace(value=f"{square}**0.5")
    return f"$0 * {written}{_plus('offset', offset)}"


@translation()
def normalize(at: Site, mean: Numbers, std: Numbers) -> str:
    if isinstance(mean, tuple) or isinstance(std, tuple):
        return _per_channel(at, "Normalize", mean=mean, std=std)
    centred = f"($0{_plus('mean', -mean)})" if mean else "$0"
    return f"{centred} / {hole('std', std)}"


def _short(number: float) -> float:
    return int(number) if number.is_integer() and number < 1e9 else number


def _plus(name: str, number: float) -> str:
    return f" {'+' if number > 0 else '-'} {hole(name, abs(number))}" if number else ""


def _per_channel(at: Site, helper: str, **constants: Numbers) -> str:
    values = (
        option(name, list(map(float, each)) if isinstance(each, tuple) else float(each))
        for name, each in constants.items()
    )
    return at.apply(helper, *values, option("spatial_axes", at.x.rank - 1 - at.x.feature_axis, 0))


@translation("scale", "shift")
def stored(at: Site, shape: object, learned: bool) -> str:
    sizes = at.layer.weights[0].shape
    size = hole("shape", sizes) if sizes[1:] else width("channels", sizes[0])
    module = at.module(at.layer.kind.title(), size, option("learned", learned, True))
    return f"{module}($0)" if sizes[1:] else at.turned(call(module, at.turned("$0")))


@translation()
def identity(at: Site) -> str:
    return "$0"


@translation()
def flatten(at: Site) -> str:
    return "$0.flatten(1)"


@translation()
def reshape(at: Site, sizes: object) -> str:
    return call("$0.reshape", -1, *(width("size", each) for each in at.layer.shape))


@translation()
def permute(at: Site, axes: tuple[int, ...]) -> str:
    return call("$0.permute", 0, *(axis + 1 for axis in axes))


@translation()
def part(at: Site, start: int, size: int) -> str:
    cells = f"{width('start', start)}:{width('stop', start + size)}"
    return f"$0[..., {cells}]" if at.x.is_sequence else f"$0[:, {cells}]"


@translation()
def pixel_shuffle(at: Site, scale: int) -> str:
    return at.apply("nn.PixelShuffle", hole("scale", scale))


@translation()
def add(at: Site) -> str:
    return " + ".join(at.operands)


@translation()
def mul(at: Site) -> str:
    return " * ".join(at.operands)


@translation()
def concat(at: Site) -> str:
    return f"torch.cat([{', '.join(at.operands)}], dim={literal(-1 if at.x.is_sequence else 1)})"
