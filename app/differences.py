"""Comparing two networks."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import PathLike
from dlfc.compiler.ir.program import Program
from dlfc.network import Network, load
from dlfc.viz.diff import Diff

if TYPE_CHECKING:
    from dlfc.model import Model


def diff(
    a: "Network | Model | PathLike",
    b: "Network | Model | PathLike",
    *,
    depth: int | None = None,
    names: tuple[str, str] | None = None,
) -> Diff:
    """What changes from network `a` to network `b`, layer by layer. Weights are not compared."""
    if names is not None and (isinstance(names, str) or len(names) != 2):
        raise Error("`names` takes one name for each network", help='write names=("old", "new")')
    old, new = _program(a), _program(b)
    return Diff(old, new, names or _names(old, new), depth)


def _program(given: "Network | Model | PathLike") -> Program:
    if isinstance(given, str | os.PathLike):
        return load(given).program
    if not isinstance(program := getattr(given, "program", None), Program):
        raise Error(
            f"cannot compare this {type(given).__name__}",
            help="give a network, a model or a path; dlfc.from_torch reads a PyTorch module",
        )
    return program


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
