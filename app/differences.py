"""Comparing two networks."""

from pathlib import Path

from dlfc.compiler.base.files import PathLike
from dlfc.compiler.ir.program import Program
from dlfc.network import Network, load
from dlfc.viz.diff import Diff


def diff(
    a: Network | PathLike,
    b: Network | PathLike,
    *,
    depth: int | None = None,
    names: tuple[str, str] | None = None,
) -> Diff:
    """What changes from network `a` to network `b`, layer by layer. Each may be a path."""
    old, new = ((x if isinstance(x, Network) else load(x)).program for x in (a, b))
    return Diff(old, new, names or _names(old, new), depth)


def _names(old: Program, new: Program) -> tuple[str, str]:
    """The first thing that tells the two apart: their names and `-D`s, or else their files."""
    keys = [x for x in {**old.defines, **new.defines} if _let(old, x) != _let(new, x)]

    def defined(program: Program) -> str:
        lets = ", ".join(f"{key}={_let(program, key)}" for key in keys if _let(program, key))
        return f"{program.name} ({lets})" if lets else program.name

    files = [x.root.span.source.name for x in (old, new)]
    for first, second in map(defined, (old, new)), (Path(x).name for x in files), files:
        if first != second and "<source>" not in (first, second):
            return first, second
    return f"{old.name} A", f"{new.name} B"


def _let(program: Program, name: str) -> str | None:
    return program.hyperparameters.get(name, program.defines.get(name))
