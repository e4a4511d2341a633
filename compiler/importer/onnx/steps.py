"""The model as layers of our language, before it has any structure."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import times
from dlfc.compiler.base.source import Source, Span
from dlfc.compiler.frontend.assembly import Assembly
from dlfc.compiler.ir import Shape
from dlfc.compiler.ir.program import Layer
from dlfc.compiler.layers import Definition, definition_of
from dlfc.compiler.layers.arguments import UnfitValueError, value_text

UNSUPPORTED = "unsupported"
AFFINE = "affine"  # x·scale + shift, until tidying finds the layer that it belongs to
NOWHERE = Span(Source("", ""), 0, 0)


class UnsupportedError(Exception):
    """Its text says why a node cannot be written in our language."""


def demand(condition: object, reason: str) -> None:
    """`reason` says what is wrong if the condition does not hold."""
    if not condition:
        raise UnsupportedError(reason)


@dataclass(eq=False)
class Step:
    """One layer, such as `conv`, with every argument of its definition. Two more kinds are no
    layers: AFFINE, and UNSUPPORTED for a gap, which is a node that could not be translated."""

    kind: str
    arguments: dict[str, Any]
    sources: list["Step"] = field(repr=False)
    shape: Shape  # empty if a gap leaves it unknown
    weights: dict[str, np.ndarray] = field(default_factory=dict, repr=False)  # by role
    name: str = ""  # where the model has a useful one
    stored_as: str = ""  # the file's name for the main weight
    twin: "Step | None" = field(default=None, repr=False)  # the first of all that share weights

    @property
    def definition(self) -> Definition:
        return definition_of(self.kind)


@dataclass
class Flow:
    """The whole model: its inputs and outputs by their names in the file, and all between."""

    inputs: dict[str, Step]
    outputs: dict[str, Step]
    is_ours: bool = False  # whether dlfc exported it

    @property
    def only_input(self) -> Step | None:
        """A lone input is the current value from the start, and needs no label."""
        return next(iter(self.inputs.values())) if len(self.inputs) == 1 else None

    def steps(self) -> list[Step]:
        """Those that reach an output."""
        return leading_to(list(self.outputs.values()))

    def uses(self) -> Counter[Step]:
        """Being an output counts as one."""
        read = (source for step in self.steps() for source in step.sources)
        return Counter([*read, *self.outputs.values()])


def leading_to(ends: Sequence[Step]) -> list[Step]:
    """These steps and all that they depend on, each after its sources."""
    ordered: dict[Step, None] = {}
    pending = list(reversed(ends))
    while pending:
        if waiting := [source for source in pending[-1].sources if source not in ordered]:
            pending += reversed(waiting)
        else:
            ordered[pending.pop()] = None
    return list(ordered)


def layer_step(
    kind: str,
    sources: Sequence[Step],
    weights: Mapping[str, np.ndarray] | None = None,
    **written: Any,
) -> Step:
    """The layer's own definition checks the arguments and gives the shape."""
    parameters = definition_of(kind).parameters
    arguments = {each.name: written.get(each.name, each.default) for each in parameters}
    step = Step(kind, arguments, list(sources), (), dict(weights or {}))
    _check_arguments(kind, written)
    assembly = Assembly()
    try:
        stand_ins = [assembly.stand_in(source.shape, NOWHERE) for source in sources]
        layer = applied(assembly, step, stand_ins, kind)
    except Error as error:
        raise UnsupportedError(error.diagnostics[0].message) from None
    declared = {weight.name.rpartition(".")[2]: weight.shape for weight in layer.weights}
    for role, shape in declared.items():
        found = step.weights[role].shape
        demand(found == shape, f"its {role} is {times(found)}, where {times(shape)} is needed")
    step.shape = layer.shape
    return step


def _check_arguments(kind: str, written: Mapping[str, Any]) -> None:
    for parameter in definition_of(kind).parameters:
        if (given := written.get(parameter.name)) is None:
            continue
        assert parameter.kind
        try:
            for value in given if parameter.variadic else [given]:
                parameter.kind.check(value)
        except UnfitValueError:
            reason = f"`{kind}` cannot have {parameter.name}={value_text(given)}"
            raise UnsupportedError(reason) from None


def applied(
    assembly: Assembly,
    step: Step,
    sources: Sequence[Layer],
    name: str,
    span: Span = NOWHERE,
    original: Layer | None = None,
) -> Layer:
    """The step as a layer of a program. It shares the weights of `original`, if there is one."""
    ctx = assembly.context(name, step.definition, span, sources)
    ctx.original = original
    return assembly.apply(step.definition, ctx, step.arguments, span.text)


def per_axis(values: Sequence[Any]) -> Any:
    """One number, if it is the same for every axis."""
    is_one = len(set(values)) == 1 and not isinstance(values[0], tuple)
    return values[0] if is_one else tuple(values)


def margins(pairs: Sequence[tuple[int, int]]) -> Any:
    """Padding in the shortest form that the language has for it."""
    if all(before == after for before, after in pairs):
        return per_axis([before for before, _ in pairs])
    return tuple(pairs)


def decimal(value: Any) -> float:
    """The shortest decimal that rounds to the same float32: 0.1, and not 0.10000000149."""
    return float(str(np.float32(value)))
