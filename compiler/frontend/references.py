"""From a label, or a path of labels such as `layer1.0.conv1`, to the step that it names."""

from collections.abc import Mapping

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.frontend import syntax
from dlfc.compiler.frontend.frames import path_starts
from dlfc.compiler.frontend.values import Applied, Environment


def labelled(name: syntax.Name, frame: Environment) -> Applied | None:
    for scope in frame.outwards():
        if applied := _follow(name.text, scope.labels):
            _check_unambiguous(applied, name)
            return applied
    return None


def _follow(path: str, within: Mapping[str, Applied]) -> Applied | None:
    for applied, rest in path_starts(path, within):
        if found := _follow(rest, applied.inner) if rest else applied:
            return found
    return None


def _check_unambiguous(applied: Applied, use: syntax.Name) -> None:
    """In `skip: conv(8, 3) -> relu`, is `skip` before the ReLU or after it? Readers disagree."""
    if not applied.line:
        return
    first, *others = applied.line.steps
    # A path picks one step out of a line that labels several, as in `layer1.0.conv1`.
    if use.text != applied.label and any(step.label for step in others):
        return
    assert first.label
    steps = [step.action.span.text.partition("\n")[0] for step in applied.line.steps]
    raise Error(
        f"`{use.text}` is ambiguous: a label names one step, not its whole line",
        use.span,
        notes=[f"on line {first.span.line} it names `{steps[0]}` alone, without `{steps[-1]}`"],
        help=f"for the end of the line, write `{' -> '.join(steps[:-1])} -> {applied}: {steps[-1]}`"
        f" or `{applied}: {{ … }}`; for the first step, put a line break after it",
        cause=first.label.span,
    )
