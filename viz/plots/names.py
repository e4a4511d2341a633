"""What the classes are called in a plot."""

from collections.abc import Sequence

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import counted
from dlfc.viz.style.lettering.plain import plain

LONGEST_NAME = 28
ENDING = 8  # characters


def class_names(classes: Sequence[str] | None, count: int) -> list[str]:
    """Classes without names go by their numbers."""
    if classes is None:
        return [str(number) for number in range(count)]
    if len(classes) != count:
        raise Error(f"cannot plot {count:,} classes with {counted(len(classes), 'name')}")
    return [_short(str(name)) for name in classes]


def _short(name: str) -> str:
    """A long name loses its middle, since names that begin alike often differ at the end."""
    if len(name) <= LONGEST_NAME:
        return plain(name)
    return plain(name, LONGEST_NAME - ENDING) + plain(name[-ENDING:])
