"""Peephole rewrites, which turn short runs of steps into the layers that a person would write.

Many of them deal with arithmetic by a constant, which may become a bias, the scale of a
normalization, or a layer of its own. Until then it is an AFFINE step, with these arguments:

    parts      (operator, numbers) in order: one pair, or two once they are joined
    axis       the axis along which the numbers vary, or None for one number
    is_scalar  whether the file gave that one number no axes, which shows that it is not a weight
"""

from collections import Counter
from collections.abc import Callable, Collection

import numpy as np

from dlfc.compiler.importer.steps import (
    AFFINE,
    ImportedStep,
    StepGraph,
    TensorView,
    decimal,
    layer_step,
    per_axis,
    reshaped,
)
from dlfc.compiler.layers.arguments import FLOAT32_SMALLEST, Word

Uses = Counter[ImportedStep]  # how often each step is read
Rule = Callable[[ImportedStep, Uses], ImportedStep | None]
RESHAPES = ("reshape", "flatten")
GLOBAL_POOLS = ("global_avgpool", "global_maxpool")
PROBABILITIES = ("sigmoid", "softmax", "log_softmax")
ELEMENTWISE = ("dropout", "relu", "tanh", "sigmoid")
LINEAR = ("conv", "conv_transpose", "dense")
NORMS = ("batchnorm", "groupnorm", "layernorm")
FEW = 4  # this many numbers are written in the source, wherever they stand
MANY = 4096  # and this many before the first weights, where they prepare the data
EPS = 1e-5


def simplified(graph: StepGraph) -> StepGraph:
    for rule in (
        _merge_moves,
        _recognize_group_norm,
        _fold_into_weights,
        _join_pairs,
        _place_scalings(graph),
        _merge_moves,
        _permute_first,
        _permute_weights_instead,
        _keep_global_axes,
    ):
        _apply_rule(graph, rule)
    _extend_earlier_concats(graph)
    _find_shared_weights(graph)
    if not graph.is_ours:
        uses = graph.uses()
        graph.outputs = {name: _activation_last(step, uses) for name, step in graph.outputs.items()}
    used = set(graph.steps())
    graph.inputs = {name: step for name, step in graph.inputs.items() if step in used}
    return graph


def _apply_rule(graph: StepGraph, rule: Rule) -> None:
    """A rule may change a step, or return one that takes its place."""
    uses = graph.uses()
    new: dict[ImportedStep, ImportedStep] = {}
    for step in graph.steps():
        step.sources = [new[source] for source in step.sources]
        replacement = rule(step, uses) or step
        if replacement.is_sequence != step.is_sequence:  # later layers would read other axes
            replacement = step
        new[step] = replacement
        if replacement is not step:  # a count that is too high only prevents a rewrite
            uses[replacement] += uses[step] - (replacement in step.sources)
    graph.outputs = {name: new[step] for name, step in graph.outputs.items()}


def _ends_with(step: ImportedStep, *kinds: Collection[str]) -> bool:
    """Whether the step is of the last of these kinds, its source of the one before, and so on."""
    *earlier, last = kinds
    return step.kind in last and (not earlier or _ends_with(step.sources[0], *earlier))


def _merge_moves(step: ImportedStep, uses: Uses) -> ImportedStep | None:
    """Two reshapes in a row are one. So are two permutes, and two upsamplings that only repeat."""
    if _ends_with(step, RESHAPES, RESHAPES):
        return reshaped(step.sources[0].sources[0], step.shape)
    if _ends_with(step, ["upsample"], ["upsample"]):
        first = step.sources[0]
        (_, *old), (_, *new) = first.sources[0].shape, step.shape
        scale = per_axis([after // before for before, after in zip(old, new, strict=True)])
        nearest = step.arguments["mode"] is first.arguments["mode"] is Word.NEAREST
        return layer_step("upsample", first.sources, scale=scale) if nearest else None
    if _ends_with(step, ["permute"], ["permute"]):
        first = step.sources[0]
        axes = tuple(first.arguments["axes"][axis] for axis in step.arguments["axes"])
        unmoved = list(axes) == sorted(axes)
        return first.sources[0] if unmoved else layer_step("permute", first.sources, axes=axes)
    return None


def _recognize_group_norm(step: ImportedStep, uses: Uses) -> ImportedStep | None:
    """PyTorch writes it as an instance norm between two reshapes. Its scale and shift follow."""
    if not _ends_with(step, RESHAPES, ["groupnorm"], RESHAPES):
        return None
    norm = step.sources[0]
    x, groups = norm.sources[0].sources[0], norm.arguments["groups"]
    bare = (norm.weights["weight"] == 1).all() and not norm.weights["bias"].any()
    if not bare or x.shape != step.shape or x.shape[0] % groups or groups != norm.shape[0]:
        return None
    weights = {"weight": np.ones(x.shape[0], np.float32), "bias": np.zeros(x.shape[0], np.float32)}
    whole = layer_step("groupnorm", [x], weights, **norm.arguments)
    whole.name = norm.name
    return whole


def _permute_first(step: ImportedStep, uses: Uses) -> ImportedStep | None:
    """Move a permute before a scaling by one number, so that it starts the network."""
    if not _ends_with(step, ["rescale"], ["permute"]):
        return None
    scaling = step.sources[0]
    if uses[scaling] > 1 or any(isinstance(value, tuple) for value in scaling.arguments.values()):
        return None
    moved = layer_step("permute", scaling.sources, **step.arguments)
    return layer_step("rescale", [moved], **scaling.arguments)


def _activation_last(output: ImportedStep, uses: Uses) -> ImportedStep:
    """Swap sigmoid → permute. Training joins the activation to the loss only if it is last."""
    if not _ends_with(output, PROBABILITIES, ["permute"]):
        return output
    last = output.sources[0]
    if uses[last] > 1 or uses[output] > 1 or last.is_sequence:
        return output
    moved = layer_step("permute", last.sources, **output.arguments)
    if last.kind == "sigmoid":
        return layer_step(last.kind, [moved])
    axis = output.arguments["axes"].index((last.arguments["axis"] or 0) % len(last.shape))
    return layer_step(last.kind, [moved], axis=axis)


def _permute_weights_instead(dense: ImportedStep, uses: Uses) -> None:
    """permute → flatten → dense: a channels-last model's last transpose goes into the weights."""
    if dense.kind != "dense":
        return
    flatten = dense.sources[0]
    while flatten.kind in ELEMENTWISE and uses[flatten] == 1:
        flatten = flatten.sources[0]
    if not _ends_with(flatten, ["permute"], ["flatten"]) or uses[flatten] > 1:
        return
    permute, weight = flatten.sources[0], dense.weights["weight"]
    back = np.argsort(permute.arguments["axes"]) + 1
    by_axis = weight.reshape(len(weight), *permute.shape).transpose(0, *back)
    dense.weights["weight"], flatten.sources = by_axis.reshape(weight.shape), permute.sources[:]


def _keep_global_axes(step: ImportedStep, uses: Uses) -> ImportedStep | None:
    """global_avgpool → reshape(C, 1, 1) is `global_avgpool(keep=true)`."""
    if not _ends_with(step, GLOBAL_POOLS, ["reshape"]) or uses[step.sources[0]] > 1:
        return None
    pool = step.sources[0]
    kept = layer_step(pool.kind, pool.sources, keep=True)
    return kept if kept.shape == step.shape else None


def _extend_earlier_concats(graph: StepGraph) -> None:
    """DenseNet has concat(a, b), then concat(a, b, c). The second can start from the first."""
    by_operands: dict[tuple[ImportedStep, ...], ImportedStep] = {}
    for step in graph.steps():
        if step.kind == "concat":
            operands = tuple(step.sources)
            if earlier := by_operands.get(operands[:-1]):
                step.sources = [earlier, operands[-1]]
            by_operands[operands] = step


def _find_shared_weights(graph: StepGraph) -> None:
    """Layers that read one tensor share it, unless its numbers are all alike: exporters store
    equal tensors once, and all new batch norms are equal."""
    firsts: dict[tuple[str, str], ImportedStep] = {}
    for step in graph.steps():
        first = firsts.setdefault((step.kind, step.stored_as), step)
        if not step.stored_as or first is step or first.arguments != step.arguments:
            continue
        equal = all(np.array_equal(own, first.weights[role]) for role, own in step.weights.items())
        if equal and (graph.is_ours or any(map(np.ptp, step.weights.values()))):
            first.shared_with = step.shared_with = first


# Arithmetic by a constant


def _scale_and_shift(step: ImportedStep) -> tuple[np.ndarray, np.ndarray]:
    """The parts, multiplied out to x·scale + shift."""
    scale, shift = np.ones(1, np.float32), np.zeros(1, np.float32)
    for operator, constant in step.arguments["parts"]:
        match operator:
            case "Add" | "Sub":
                shift = shift + (constant if operator == "Add" else -constant)
            case "Mul":
                scale, shift = scale * constant, shift * constant
            case "Div":
                scale, shift = scale / constant, shift / constant
    return scale, shift


def _operators(step: ImportedStep) -> list[str]:
    return [operator for operator, _ in step.arguments["parts"]]


def _owner(step: ImportedStep, uses: Uses, kinds: tuple[str, ...]) -> ImportedStep | None:
    """The layer just before, if it has a weight for each of the constant's numbers."""
    layer = step.sources[0]
    if layer.kind not in kinds or uses[layer] > 1 or step.arguments["is_scalar"]:
        return None
    axis = len(layer.shape) - 1 if layer.kind in ("dense", "layernorm") else 0
    varying = step.arguments["axis"]
    fits = layer.shape[axis] == 1 if varying is None else varying == axis
    return layer if fits else None


def _fold_into_weights(step: ImportedStep, uses: Uses) -> ImportedStep | None:
    """MatMul and Add are `dense`. A norm takes in the scale and shift that follow it."""
    if step.kind != AFFINE:
        return None
    linear = _owner(step, uses, LINEAR) if _operators(step) == ["Add"] else None
    layer = linear if linear and not linear.arguments["bias"] else _owner(step, uses, NORMS)
    return layer and _folded(layer, *_scale_and_shift(step))


def _folded(layer: ImportedStep, scale: np.ndarray, shift: np.ndarray) -> ImportedStep:
    """(W·x + b)·scale + shift = (scale·W)·x + (scale·b + shift)"""
    weight = layer.weights["weight"]
    if (scale != 1).any():
        layer.weights["weight"] = weight * scale.reshape(-1, *[1] * (weight.ndim - 1))
    if "bias" in layer.weights:
        layer.weights["bias"] = layer.weights["bias"] * scale + shift
    elif (scale == 1).all():
        layer.weights["bias"], layer.arguments["bias"] = shift, True
    return layer


def _join_pairs(step: ImportedStep, uses: Uses) -> None:
    """x·a + b is one `rescale`, and (x − a)/b one `normalize`."""
    if step.kind != AFFINE or step.sources[0].kind != AFFINE or uses[step.sources[0]] > 1:
        return
    first = step.sources[0]
    axes = {first.arguments["axis"], step.arguments["axis"]} - {None}
    if _operators(first) + _operators(step) in (["Mul", "Add"], ["Sub", "Div"]) and len(axes) <= 1:
        step.arguments["parts"] = first.arguments["parts"] + step.arguments["parts"]
        step.arguments["axis"] = next(iter(axes), None)
        step.sources = first.sources[:]


def _place_scalings(graph: StepGraph) -> Rule:
    """What is left becomes numbers in the source if they are few, and weights if they are many."""
    learned: set[ImportedStep] = set()  # the steps that have weights, or come after one that has

    def rule(step: ImportedStep, uses: Uses) -> ImportedStep:
        after_weights = not learned.isdisjoint(step.sources)
        most = FEW if after_weights and not graph.is_ours else MANY
        result = _placed(step, uses, most) if step.kind == AFFINE else step
        if after_weights or result.weights:
            learned.add(result)
        return result

    return rule


def _placed(step: ImportedStep, uses: Uses, most_numbers: int) -> ImportedStep:
    parts, (scale, shift) = step.arguments["parts"], _scale_and_shift(step)
    is_short = max(len(scale), len(shift)) <= most_numbers
    written = is_short and all(_is_writable(*part) for part in parts)
    layer = _owner(step, uses, ("conv", "dense"))
    if not written and layer and len(parts) == 1:
        return _folded(layer, scale, shift)
    x = TensorView.of(step.sources[0]).leading(step.arguments["axis"] or 0)
    return (_as_numbers(x, step) if written else _as_batchnorm(x, scale, shift)).materialized()


def _is_writable(operator: str, constant: np.ndarray) -> bool:
    """A factor must be far enough from 0 and from ∞ that float32 holds its reciprocal too."""
    sizes = np.abs(constant, dtype=np.float64)
    safe = (sizes > 10 * FLOAT32_SMALLEST) & (sizes < 0.1 / FLOAT32_SMALLEST)
    return operator in ("Add", "Sub") or bool(safe.all())


def _as_numbers(x: TensorView, step: ImportedStep) -> TensorView:
    numbers = {operator: _numbers(constant) for operator, constant in step.arguments["parts"]}
    match numbers:
        case {"Div": float(divisor)} if len(numbers) == 1:
            return x.then("rescale", factor=1 / divisor)
        case {"Sub": _} | {"Div": _}:
            return x.then("normalize", mean=numbers.get("Sub", 0), std=numbers.get("Div", 1))
    return x.then("rescale", factor=numbers.get("Mul", 1), offset=numbers.get("Add", 0))


def _numbers(constant: np.ndarray) -> float | tuple[float, ...]:
    values = tuple(map(decimal, constant))
    return values[0] if len(set(values)) == 1 else values


def _as_batchnorm(x: TensorView, scale: np.ndarray, shift: np.ndarray) -> TensorView:
    """It probably was a batch norm, before its exporter multiplied the statistics out."""
    vectors = {"weight": scale, "bias": shift, "running_mean": 0, "running_var": 1 - EPS}
    weights = {
        role: np.broadcast_to(np.asarray(vector, np.float32), x.step.shape[:1])
        for role, vector in vectors.items()
    }
    return x.then("batchnorm", weights=weights, eps=EPS)
