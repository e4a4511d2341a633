"""Choosing layers by name, to freeze them or to start them afresh."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import listed
from dlfc.compiler.base.spelling import did_you_mean
from dlfc.compiler.ir.program import Program


def weights_named(program: Program, patterns: Iterable[str]) -> set[str]:
    """The weights of these layers, blocks and groups. A `*` stands for anything: `layer*`."""
    found: set[str] = set()
    for pattern in patterns:
        matching = {
            weight.name
            for layer in program.layers.values()
            if fnmatchcase(layer.name, pattern) or fnmatchcase(layer.name, f"{pattern}.*")
            for weight in layer.weights
        }
        if not matching:
            owners = list(dict.fromkeys(w.owner.split(".")[0] for w in program.weights.values()))
            raise Error(
                f"{program.name} has no layer `{pattern}` with weights",
                help=did_you_mean(pattern, owners) or f"it has {listed(owners) or 'none'}",
            )
        found |= matching
    return found
