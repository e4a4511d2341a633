"""What to call a module that the source does not name. The names are those of the papers."""

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

from dlfc.compiler.base.source import Source, Span
from dlfc.compiler.ir.program import Category, Scope
from dlfc.viz.diagram.model.parts import Part

NOWHERE = Span(Source("", ""), 0, 0)


def is_found(part: Part) -> bool:
    """Whether it is a module that was found in the graph, and not written in the source."""
    return part.scope is not None and part.scope.span is NOWHERE


def is_depthwise(part: Part) -> bool:
    return "depthwise" in part.main.details


def is_pointwise(part: Part) -> bool:
    return part.main.kind == "conv" and set(part.main.kernel) == {1}


def kind_of(parts: Sequence[Part]) -> str:
    """The name of a region, from its last merge and the branches that meet there."""
    merge = next(part for part in reversed(parts) if len(part.entries) > 1)
    kinds = Counter(part.main.kind for part in parts)
    convolutions = [part for part in parts if part.main.category is Category.CONVOLUTION]
    if merge.main.kind == "mul":
        return "squeeze-excite" if _pools_globally(kinds) else "gate"
    if merge.main.kind == "add":
        return _kind_of_sum(kinds, convolutions)
    if len(set(filter(None, map(_dilation, convolutions)))) > 1:
        return "atrous pyramid"
    if len(merge.entries) > 2:
        return "pyramid pooling" if max(kinds["upsample"], kinds["maxpool"]) > 2 else "inception"
    if parts[-1] is not merge:
        return "shuffle unit"
    if kinds["add"]:
        return "cross-stage"
    is_fire = len(parts) == 4 and sum(map(is_pointwise, convolutions)) == 2
    return "fire" if is_fire else "branches"


def _pools_globally(kinds: Counter[str]) -> bool:
    return bool(kinds["global_avgpool"] or kinds["global_maxpool"])


def _kind_of_sum(kinds: Counter[str], convolutions: Sequence[Part]) -> str:
    pointwise = list(map(is_pointwise, convolutions))
    if kinds["add"] > 1:
        return "hourglass" if kinds["upsample"] or kinds["conv_transpose"] else "nested residual"
    if kinds["mul"] and not _pools_globally(kinds):
        return "gated residual"
    if kinds["concat"] or pointwise[:3] != [True, False, True]:
        return "residual"
    return "inverted bottleneck" if is_depthwise(convolutions[1]) else "bottleneck"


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
