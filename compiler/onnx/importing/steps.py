"""The model as layers of our language, before it has any structure."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dlfc.compiler.diagnostics import Error
from dlfc.compiler.frontend.assembly import Assembly
from dlfc.compiler.ir import Shape
from dlfc.compiler.layers import DEFINITIONS
from dlfc.compiler.layers.arguments import UnfitValueError, value_text
from dlfc.compiler.notation import times
from dlfc.compiler.program import Layer
from dlfc.compiler.source import Source, Span
from dlfc.compiler.spelling import fold_name

UNSUPPORTED = "unsupported"
AFFINE = "affine"  # x·scale + shift, until tidying finds the layer that it belongs to
NOWHERE = Span(Source("", ""), 0, 0)


class UnsupportedError(Exception):
    """Its text says why a node cannot be written in our language."""


def demand(condition: object, reason: str) -> None:
    if not condition:
        raise UnsupportedError(reason)


@dataclass(eq=False)
class Step:
    kind: str
    arguments: dict[str, Any]
    sources: list["Step"] = field(repr=False)
    shape: Shape
    weights: dict[str, np.ndarray] = field(default_factory=dict, repr=False)  # by role
    name: str = ""  # where the model has a useful one
    stored_as: str = ""  # the file's name for the main weight
    twin: "Step | None" = field(default=None, repr=False)  # the first of all that share weights


@dataclass
class Flow:
    """Both are by the names in the file."""

    inputs: dict[str, Step]
    outputs: dict[str, Step]
    is_ours: bool = False

    def steps(self) -> list[Step]:
        """Those that reach an output, each after its sources."""
        ordered: dict[Step, None] = {}
        pending = list(reversed(self.outputs.values()))
        while pending:
            if waiting := [source for source in pending[-1].sources if source not in ordered]:
                pending += reversed(waiting)
            else:
                ordered[pending.pop()] = None
        return list(ordered)

    def uses(self) -> Counter[Step]:
        """Being an output counts as one."""
        read = (source for step in self.steps() for source in step.sources)
        return Counter([*read, *self.outputs.values()])


def layer_step(
    kind: str,
    sources: Sequence[Step],
    weights: Mapping[str, np.ndarray] | None = None,
    **written: Any,
) -> Step:
    """The layer's own definition checks the arguments and gives the shape."""
    parameters = DEFINITIONS[fold_name(kind)].parameters
    arguments = {each.name: written.get(each.name, each.default) for each in parameters}
    step = Step(kind, arguments, list(sources), (), dict(weights or {}))
    assembly = Assembly()
    try:
        for each in parameters:
            values = written.get(each.name)
            for value in () if values is None else values if each.variadic else [values]:
                assert each.kind
                each.kind.check(value)
        layer = applied(
            assembly, step, [assembly.stand_in(s.shape, NOWHERE) for s in sources], kind
        )
    except UnfitValueError:
        raise UnsupportedError(f"`{kind}` cannot have {each.name}={value_text(values)}") from None
    except Error as error:
        raise UnsupportedError(error.diagnostics[0].message) from None
    declared = {weight.name.rpartition(".")[2]: weight.shape for weight in layer.weights}
    for role, shape in declared.items():
        found = step.weights[role].shape
        demand(found == shape, f"its {role} is {times(found)}, where {times(shape)} is needed")
    step.shape = layer.shape
    return step


def applied(
    assembly: Assembly,
    step: Step,
    sources: Sequence[Layer],
    name: str,
    span: Span = NOWHERE,
    original: Layer | None = None,
) -> Layer:
    definition = DEFINITIONS[fold_name(step.kind)]
    site = assembly.site(name, definition, span, sources)
    site.original = original
    return assembly.apply(definition, site, step.arguments, span.text)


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
