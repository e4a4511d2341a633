"""The checks on steps that are not any one layer's business."""

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import listed
from dlfc.compiler.base.source import Span
from dlfc.compiler.frontend import built_in, signatures, syntax
from dlfc.compiler.frontend.values import Applied, Bound, Environment, described
from dlfc.compiler.layers import DEFINITIONS, Definition, Role
from dlfc.compiler.layers.arguments import StepValue


def check_label(label: syntax.Name, frame: Environment) -> None:
    """After `relu: …`, a line that says `relu` could mean the layer or the label."""
    variable = frame.variable(label.text)
    value = variable.value if variable else built_in.look_up(label.text)
    if isinstance(value, Bound):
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
    if isinstance(value, Applied):
        return Error(
            f"`{span.text}` is a result, which can only start a statement or an operand",
            span,
            help=f"to merge with it, write add(identity, {span.text}); "
            f"to apply its layers again, reuse({span.text})",
        )
    if isinstance(value, Bound):
        return Error(f"{value.callee.name} declares an input", span, help=f"write `input {value}`")
    return Error(f"a step is expected here, but this is {described(value)}", span)


def check_declaration_place(in_network: bool, leading: bool, span: Span) -> None:
    if not in_network:
        raise Error(
            "inputs are declared directly in the network",
            span,
            help="here, `input` alone is the value that entered this block, group or loop pass",
        )
    if not leading:
        raise Error("an input starts a statement: nothing flows into it", span)


def input_kind(value: object, span: Span) -> tuple[Definition, Bound]:
    match value:
        case Bound(callee=Definition(role=Role.INPUT) as kind):
            if not value.arguments:
                signatures.match(kind, (), span)  # says what is missing
            return kind, value
    kinds = (f"`{each.signature}`" for each in DEFINITIONS.values() if each.role is Role.INPUT)
    raise Error(
        f"{described(value)} is not a kind of input",
        span,
        help=f"write {listed(kinds, 'or')}; to go on from the input, write `input -> …`",
    )
