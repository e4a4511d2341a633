"""What to call a module that the source does not name. The names are those of the papers."""

from collections.abc import Sequence
from itertools import takewhile

from dlfc.compiler.base.source import Source, Span
from dlfc.compiler.ir.program import Category, Scope
from dlfc.viz.diagram.model.parts import Part

NOWHERE = Span(Source("", ""), 0, 0)


def is_depthwise(part: Part) -> bool:
    return "depthwise" in part.main.details


def is_pointwise(part: Part) -> bool:
    return part.main.kind == "conv" and set(part.main.kernel) == {1}


def kind_of(parts: Sequence[Part]) -> str:
    """The name of a region, from its last merge and the branches that meet there."""
    merge = next(part for part in reversed(parts) if len(part.entries) > 1)
    convolutions = [part for part in parts if part.main.category is Category.CONVOLUTION]
    pointwise = list(map(is_pointwise, convolutions))
    pools_globally = any(part.main.kind.startswith("global_") for part in parts)
    if merge.main.kind == "mul":
        return "squeeze-excite" if pools_globally else "gate"
    if merge.main.kind == "concat":
        if len({part.main.details for part in convolutions if _dilation(part)}) > 1:
            return "atrous pyramid"
        if len(merge.entries) > 2:
            return "inception"
        is_fire = pointwise == [True, True, False] and len(parts) == 4
        return "fire" if is_fire else "branches"
    if any(part.main.kind == "mul" for part in parts) and not pools_globally:
        return "gated residual"
    if any(part.main.kind == "concat" and len(part.entries) > 1 for part in parts):
        return "residual"
    if len(convolutions) > 2 and pointwise[0] and is_depthwise(convolutions[1]):
        return "inverted bottleneck"
    is_bottleneck = [True, False, True] in (pointwise[:3], pointwise[1:])
    return "bottleneck" if is_bottleneck and not any(map(is_depthwise, parts)) else "residual"


def found_scope(kind: str, parts: Sequence[Part]) -> Scope:
    """A scope that reads like a block's call, with the channels: `bottleneck (512, stride 2)`."""
    details = [detail for part in parts for detail in part.main.details]
    strides = [each for each in details if each.startswith("stride") and each != "stride 1"]
    dilations = set(filter(None, map(_dilation, parts)))
    sizes = [*map(str, parts[-1].result.shape[:1]), *strides[:1]]
    sizes += dilations if len(dilations) == 1 else ()
    call = kind if kind in ("head", "DenseNet layer") else f"{kind} ({', '.join(sizes)})"
    return named_scope(call, parts)


def named_scope(call: str, parts: Sequence[Part]) -> Scope:
    shares = next((part.shares for part in parts if part.shares), None)
    return Scope(_common_name(parts), "block", call, NOWHERE, (), reuses=shares)


def _dilation(part: Part) -> str:
    return next((each for each in part.main.details if each.startswith("dilation")), "")


def _common_name(parts: Sequence[Part]) -> str:
    """`layer1.0` for `layer1.0.conv1` and `layer1.0.conv2`; nothing for `conv1` and `conv2`."""
    weighted = [part.main for part in parts if part.params]
    columns = zip(*(step.name for step in weighted), strict=False) if len(weighted) > 1 else ()
    prefix = "".join(each[0] for each in takewhile(lambda each: len(set(each)) == 1, columns))
    name = prefix[: max(prefix.rfind("."), prefix.rfind("_"), 0)]
    return "" if any(step.kind.startswith(name) for step in weighted) else name
