"""Rewriting steps into the layers that a person would have written."""

from collections import Counter
from collections.abc import Callable, Collection

import numpy as np

from dlfc.compiler.importer.onnx import scalings
from dlfc.compiler.importer.onnx.steps import Flow, Step, layer_step, per_axis
from dlfc.compiler.importer.onnx.values import reshaped
from dlfc.compiler.layers.arguments import Word

Rule = Callable[[Step, Counter[Step]], Step | None]  # given how often each step is used
RESHAPES = ("reshape", "flatten")
GLOBAL_POOLS = ("global_avgpool", "global_maxpool")
PROBABILITIES = ("sigmoid", "softmax", "log_softmax")
CELL_BY_CELL = ("dropout", "relu", "tanh", "sigmoid")


def tidied(flow: Flow) -> Flow:
    for rule in (
        _merge_moves,
        _raise_group_norm,
        scalings.fold_into_weights,
        scalings.join_pairs,
        scalings.Leftovers(flow).rule,
        _merge_moves,
        _permute_first,
        _permute_weights_instead,
        _keep_global_axes,
        _Concats().rule,
        _Twins(flow.is_ours).rule,
    ):
        _sweep(flow, rule)
    if not flow.is_ours:
        uses = flow.uses()
        flow.outputs = {name: _activation_last(step, uses) for name, step in flow.outputs.items()}
    used = set(flow.steps())
    flow.inputs = {name: step for name, step in flow.inputs.items() if step in used}
    return flow


def _sweep(flow: Flow, rule: Rule) -> None:
    """A rule may change a step, or return one that takes its place."""
    uses = flow.uses()
    new: dict[Step, Step] = {}
    for step in flow.steps():
        step.sources = [new[source] for source in step.sources]
        new[step] = replacement = rule(step, uses) or step
        if replacement is not step:  # too high a count only forgoes a rewrite
            uses[replacement] += uses[step] - (replacement in step.sources)
    flow.outputs = {name: new[step] for name, step in flow.outputs.items()}


def _ends_with(step: Step, *kinds: Collection[str]) -> bool:
    """Whether the step is of the last of these kinds, its source of the one before, and so on."""
    *earlier, last = kinds
    return step.kind in last and (not earlier or _ends_with(step.sources[0], *earlier))


def _merge_moves(step: Step, uses: Counter[Step]) -> Step | None:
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


def _raise_group_norm(step: Step, uses: Counter[Step]) -> Step | None:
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


def _permute_first(step: Step, uses: Counter[Step]) -> Step | None:
    """Before a scaling by one number, so that the change of layout leads the network."""
    if not _ends_with(step, ["rescale"], ["permute"]):
        return None
    scaling = step.sources[0]
    if uses[scaling] > 1 or any(isinstance(value, tuple) for value in scaling.arguments.values()):
        return None
    moved = layer_step("permute", scaling.sources, **step.arguments)
    return layer_step("rescale", [moved], **scaling.arguments)


def _activation_last(output: Step, uses: Counter[Step]) -> Step:
    """sigmoid → permute: a loss needs the activation that it absorbs to end the network."""
    if not _ends_with(output, PROBABILITIES, ["permute"]):
        return output
    last = output.sources[0]
    if uses[last] > 1 or uses[output] > 1:
        return output
    moved = layer_step("permute", last.sources, **output.arguments)
    if last.kind == "sigmoid":
        return layer_step(last.kind, [moved])
    axis = output.arguments["axes"].index((last.arguments["axis"] or 0) % len(last.shape))
    return layer_step(last.kind, [moved], axis=axis)


def _permute_weights_instead(dense: Step, uses: Counter[Step]) -> None:
    """permute → flatten → dense: a channels-last model's last transpose goes into the weights."""
    if dense.kind != "dense":
        return
    flatten = dense.sources[0]
    while flatten.kind in CELL_BY_CELL and uses[flatten] == 1:
        flatten = flatten.sources[0]
    if not _ends_with(flatten, ["permute"], ["flatten"]) or uses[flatten] > 1:
        return
    permute, weight = flatten.sources[0], dense.weights["weight"]
    back = np.argsort(permute.arguments["axes"]) + 1
    by_axis = weight.reshape(len(weight), *permute.shape).transpose(0, *back)
    dense.weights["weight"], flatten.sources = by_axis.reshape(weight.shape), permute.sources[:]


def _keep_global_axes(step: Step, uses: Counter[Step]) -> Step | None:
    """global_avgpool → reshape(C, 1, 1) is `global_avgpool(keep=true)`."""
    if not _ends_with(step, GLOBAL_POOLS, ["reshape"]) or uses[step.sources[0]] > 1:
        return None
    pool = step.sources[0]
    kept = layer_step(pool.kind, pool.sources, keep=True)
    return kept if kept.shape == step.shape else None


class _Concats:
    """DenseNet joins all the earlier results each time. That is the last join and one more."""

    def __init__(self) -> None:
        self._by_operands: dict[tuple[Step, ...], Step] = {}

    def rule(self, step: Step, uses: Counter[Step]) -> None:
        if step.kind == "concat":
            operands = tuple(step.sources)
            if earlier := self._by_operands.get(operands[:-1]):
                step.sources = [earlier, operands[-1]]
            self._by_operands[operands] = step


class _Twins:
    """Layers that read one tensor share it, unless its numbers are all alike: exporters store
    equal tensors once, and all new batch norms are equal."""

    def __init__(self, is_ours: bool) -> None:
        self._is_ours = is_ours
        self._firsts: dict[tuple[str, str], Step] = {}

    def rule(self, step: Step, uses: Counter[Step]) -> None:
        if not step.stored_as:
            return
        first = self._firsts.setdefault((step.kind, step.stored_as), step)
        if first is step or first.arguments != step.arguments:
            return
        equal = all(np.array_equal(own, first.weights[role]) for role, own in step.weights.items())
        if equal and (self._is_ours or np.ptp(step.weights["weight"]) > 0):
            first.twin = step.twin = first
