"""The errors of a step that do not belong to any one layer, and recovery from an error."""

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.source import Span
from dlfc.compiler.frontend import syntax
from dlfc.compiler.frontend.lower import built_in
from dlfc.compiler.frontend.lower.builder import LayerBuilder
from dlfc.compiler.frontend.lower.values import (
    CurrentValue,
    Environment,
    Partial,
    StepResult,
    Unknown,
    described,
)
from dlfc.compiler.ir.program import Layer
from dlfc.compiler.layers import Definition
from dlfc.compiler.layers.arguments import StepValue


def check_label(label: syntax.Name, frame: Environment) -> None:
    """After `relu: …`, a line that says `relu` could mean the layer or the label."""
    variable = frame.variable(label.text)
    value = variable.value if variable else built_in.look_up(label.text)
    if isinstance(value, Partial):
        is_step = value.callee.stands_alone or bool(value.arguments)
    else:
        is_step = isinstance(value, StepValue) or value is built_in.INPUT
    if is_step:
        raise Error(
            f"`{label.text}` cannot be a label, because it is a step by itself",
            label.span,
            help=f"choose another name, such as `{label.text}1`",
        )


def not_a_step(value: object, span: Span) -> Error:
    if isinstance(value, StepResult):
        return Error(
            f"`{span.text}` is a result, which can only start a statement or an operand",
            span,
            help=f"to merge with it, write add(identity, {span.text}); "
            f"to apply its layers again, reuse({span.text})",
        )
    if isinstance(value, Partial):
        return Error(f"{value.callee.name} declares an input", span, help=f"write `input {value}`")
    return Error(f"a step is expected here, but this is {described(value)}", span)


def intended_layer(action: syntax.Expression, frame: Environment) -> object:
    """The layer that a call names. Recovery needs it even if the arguments are wrong."""
    if isinstance(action, syntax.Call) and isinstance(name := action.callee, syntax.Name):
        return None if frame.variable(name.text) else built_in.look_up(name.text)
    return None


def recover(step: object, entry: CurrentValue, span: Span, builder: LayerBuilder) -> CurrentValue:
    """What is certain about the result of a step that failed.

    The more that is known, the more of the later errors are found in the same run. Nothing is
    guessed, because a wrong guess would report errors that are not there.
    """
    if not isinstance(step, Partial) or not isinstance(definition := step.callee, Definition):
        return Unknown()
    if definition.facts.keeps_shape and isinstance(entry, Layer | Unknown):
        return entry
    if definition.name in ("flatten", "vector"):
        return Unknown(is_vector=True)
    if definition.name == "dense" and _dense_gives_a_vector(entry):
        units = step.arguments["units"].value if step.arguments else None
        return builder.placeholder((units,), span) if isinstance(units, int) else Unknown(True)
    return Unknown()


def _dense_gives_a_vector(entry: CurrentValue) -> bool:
    """It keeps the rows of a value of two axes. An image would have been flattened first."""
    if isinstance(entry, Layer):
        return len(entry.shape) != 2
    return isinstance(entry, Unknown) and entry.is_vector
