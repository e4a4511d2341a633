"""Checking the values of a built-in layer's arguments against their kinds."""

from collections.abc import Mapping, Sequence

from dlfc.compiler.base import limits
from dlfc.compiler.base.diagnostics import Diagnostic, Error
from dlfc.compiler.frontend.signatures import Callee
from dlfc.compiler.frontend.values import Given, described
from dlfc.compiler.layers import Parameter
from dlfc.compiler.layers.arguments import UnfitValueError


def checked(callee: Callee, given: Mapping[str, Sequence[Given]]) -> dict[str, Given]:
    """Each argument as the layer wants it: `90 * 0.7` as 63, and `rgb` as 3."""
    arguments = {}
    mistakes: list[Diagnostic] = []
    for parameter in callee.parameters:
        if several := given.get(parameter.name):
            try:
                values = tuple(_check(callee, parameter, each) for each in several)
            except limits.LimitError:
                raise
            except Error as error:
                mistakes += error.diagnostics
                continue
            value = values if parameter.variadic else values[0]
            span = several[0].span.to(several[-1].span)
            arguments[parameter.name] = Given(value, span, several[0].cause)
    if mistakes:
        raise Error.of(mistakes)
    return arguments


def _check(callee: Callee, parameter: Parameter, given: Given) -> object:
    if parameter.kind is None:
        return given.value
    try:
        value = parameter.kind.check(given.value)
    except UnfitValueError as unfit:
        help = unfit.help
        if parameter.variadic and isinstance(given.value, tuple):
            help = f"give the numbers one by one: {callee.name}({described(given.value)[1:-1]})"
        elsewhere = given.cause != given.span
        subject = f"each of the {parameter.name}" if parameter.variadic else parameter.name
        raise Error(
            f"in {callee.name}, {subject} must be {parameter.kind.expected}, "
            f"but it is {described(given.value)}",
            given.span,
            notes=[f"`{given.span.text}` gets this value at {given.cause}"] * elsewhere,
            help=help,
            cause=given.cause,
        ) from None
    if isinstance(value, int):  # a decimal such as 1e30 has just become one
        limits.INTEGER.check(abs(value), given.span)
    return value
