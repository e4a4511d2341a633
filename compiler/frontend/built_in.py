"""Every name that a program may use without defining it."""

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.source import Span
from dlfc.compiler.base.spelling import fold_name
from dlfc.compiler.frontend.arithmetic import FUNCTIONS
from dlfc.compiler.frontend.flow import known
from dlfc.compiler.frontend.values import Applied, Bound, Function, ListValue, Reuse, described
from dlfc.compiler.layers import DEFINITIONS
from dlfc.compiler.layers.arguments import Word


def _label(value: object, user: str, span: Span) -> Applied:
    if not isinstance(value, Applied):
        raise Error(f"{user} needs a label, but this is {described(value)}", span)
    return value


def _shape(span: Span, label: object) -> ListValue:
    return ListValue.of(known(_label(label, "shape", span).result, span).shape, span)


SHAPE = Function("shape", 1, 1, _shape)
REUSE = Function("reuse", 1, 1, lambda span, label: Reuse(_label(label, "reuse", span)))
TAKE_A_LABEL = (SHAPE, REUSE)

# These two depend on where they stand, so the evaluator works them out.
CHANNELS = "channels"
INPUT = "input"

_SPELLED: dict[str, object] = {
    **{definition.name: Bound(definition) for definition in DEFINITIONS.values()},
    **{function.name: function for function in (*FUNCTIONS, *TAKE_A_LABEL)},
    **{word.value: word for word in Word},
    "true": True,
    "false": False,
    CHANNELS: CHANNELS,
    INPUT: INPUT,
}
NAMES = tuple(_SPELLED)
_BY_FOLDED_NAME = {fold_name(name): value for name, value in _SPELLED.items()}


def look_up(name: str) -> object | None:
    return _BY_FOLDED_NAME.get(fold_name(name))
