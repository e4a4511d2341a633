"""`repeat` and `for`, as the list of passes that they unroll into."""

from collections.abc import Sequence
from dataclasses import dataclass

from dlfc.compiler.base import limits
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.frontend import arithmetic, syntax
from dlfc.compiler.frontend.evaluator import Evaluator
from dlfc.compiler.frontend.values import Environment, Given, ListValue, described
from dlfc.compiler.layers.arguments import value_text


@dataclass(frozen=True)
class Passes:
    keyword: str
    header: str  # `repeat 2`, `for width in [32, 64]`
    items: Sequence[object]  # one for each pass


def passes_of(loop: syntax.Loop, frame: Environment, evaluator: Evaluator) -> Passes:
    if isinstance(loop, syntax.For):
        items = arithmetic.sequence(evaluator.value(loop.values, frame), "`for`", loop.values.span)
        names = ", ".join(variable.text for variable in loop.variables)
        return Passes("for", f"for {names} in {value_text(items)}", items)
    count = arithmetic.integer(evaluator.value(loop.count, frame), "`repeat`", loop.count.span)
    if count < 0:
        raise Error(f"`repeat` needs 0 or more, but this is {count}", loop.count.span)
    limits.STEPS.check(count, loop.span)
    return Passes("repeat", f"repeat {count}", range(count))


def variables_of(loop: syntax.Loop, item: object) -> dict[str, Given]:
    """The loop's variables in the pass for this item."""
    if isinstance(loop, syntax.Repeat):
        return {}
    count, span = len(loop.variables), loop.values.span
    values = item if count > 1 else (item,)
    if count > 1 and not (isinstance(values, ListValue) and len(values) == count):
        raise Error(
            f"this loop has {count} variables, so each element must be a list of {count}, "
            f"but one is {described(item)}",
            span,
        )
    assert isinstance(values, tuple)
    pairs = zip(loop.variables, values, strict=True)
    return {name.text: Given(value, name.span, name.span) for name, value in pairs}
