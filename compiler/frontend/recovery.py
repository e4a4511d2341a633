"""Going on after a mistake.

The more that is still known of the current value, the more of the later mistakes are found in the
same run. But a guess would report mistakes that are not there.
"""

from dlfc.compiler.base.source import Span
from dlfc.compiler.frontend import built_in, syntax
from dlfc.compiler.frontend.assembly import Assembly
from dlfc.compiler.frontend.flow import Flow, Unknown
from dlfc.compiler.frontend.values import Bound, Environment
from dlfc.compiler.ir.program import Layer
from dlfc.compiler.layers import Definition


def intended_layer(action: syntax.Expression, frame: Environment) -> object:
    """The layer that a call names, which is worth knowing if its arguments turn out wrong."""
    match action:
        case syntax.Call(callee=syntax.Name(text=name)) if not frame.variable(name):
            return built_in.look_up(name)
    return None


def after_mistake(step: object, entry: Flow, span: Span, assembly: Assembly) -> Flow:
    """What a step that could not be applied would surely have given."""
    if not isinstance(step, Bound) or not isinstance(definition := step.callee, Definition):
        return Unknown()
    if definition.facts.keeps_shape and isinstance(entry, Layer | Unknown):
        return entry
    if definition.name in ("flatten", "vector"):
        return Unknown(is_vector=True)
    if definition.name == "dense" and _dense_gives_a_vector(entry):
        units = step.arguments["units"].value if step.arguments else None
        return assembly.stand_in((units,), span) if isinstance(units, int) else Unknown(True)
    return Unknown()


def _dense_gives_a_vector(entry: Flow) -> bool:
    """It keeps the rows of a value of two axes. An image would have been flattened first."""
    if isinstance(entry, Layer):
        return len(entry.shape) != 2
    return isinstance(entry, Unknown) and entry.is_vector
