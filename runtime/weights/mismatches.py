"""Comparing the tensors that a file has with those that a program declares."""

from collections.abc import Collection, Iterator, Mapping

from dlfc.compiler.base.diagnostics import Diagnostic, Error
from dlfc.compiler.base.notation import counted, listed, times
from dlfc.compiler.base.spelling import closest
from dlfc.compiler.ir import Shape
from dlfc.compiler.ir.program import Program

IGNORED_SUFFIX = "num_batches_tracked"  # PyTorch's counter, which no result depends on
MOST_MISMATCHES = 5  # of each kind; the rest are counted


def layer_of(name: str) -> str:
    return name.rpartition(".")[0]


def checked_names(
    program: Program, shapes: Mapping[str, Shape], source: str, skipped: Collection[str]
) -> list[str]:
    """The names to load, if the source has just those, in the right shapes."""
    wanted = [name for name in program.weights if layer_of(name) not in skipped]
    shapes = {name: shape for name, shape in shapes.items() if layer_of(name) not in skipped}
    surplus = [n for n in shapes if n not in program.weights and not n.endswith(IGNORED_SUFFIX)]
    missing = [name for name in wanted if name not in shapes]
    misshapen = [n for n, w in program.weights.items() if shapes.get(n, w.shape) != w.shape]
    found = [
        *(_missing(program, name, surplus, source) for name in missing[:MOST_MISMATCHES]),
        *(_misshapen(program, name, shapes[name], source) for name in misshapen[:MOST_MISMATCHES]),
        *(_surplus(program, name, source) for name in surplus[:MOST_MISMATCHES]),
        *_the_rest({"missing": missing, "of another shape": misshapen, "surplus": surplus}),
    ]
    if found:
        raise Error.of(found)
    return wanted


def _missing(program: Program, name: str, surplus: list[str], source: str) -> Diagnostic:
    weight = program.weights[name]
    prefixed = next((other for other in surplus if other.endswith(f".{name}")), None)
    similar = prefixed or closest(name, surplus)
    return Diagnostic(
        f"{source} has no tensor `{name}`, of shape {times(weight.shape)}",
        program.layers[weight.owner].span,
        help=f"it has `{similar}`: a layer's label decides the names of its weights"
        if similar
        else None,
    )


def _misshapen(program: Program, name: str, shape: Shape, source: str) -> Diagnostic:
    weight = program.weights[name]
    shared = program.layers[weight.owner].arguments.get("shared")  # only prelu has this
    help = f"to train a resized layer from the start, use `dlfc train --reset {weight.owner}`"
    if sorted(shape) == sorted(weight.shape):
        help = "its axes are in another order: dlfc uses PyTorch's layouts"
    elif shared is False and shape == (1,):
        help = "PyTorch's `nn.PReLU()` has one slope for all channels: write prelu(shared=true)"
    elif shared:
        help = "it has a slope for each channel: remove shared=true"
    return Diagnostic(
        f"`{name}` is {times(shape) or 'a scalar'} in {source}, "
        f"but {weight.owner} needs {times(weight.shape)}",
        program.layers[weight.owner].span,
        help=help,
    )


def _surplus(program: Program, name: str, source: str) -> Diagnostic:
    layer = program.layers.get(layer_of(name))
    if layer is None:
        return Diagnostic(f"{source} has a tensor `{name}` that belongs to no layer")
    unbiased = name.endswith(".bias") and layer.arguments.get("bias") is False
    return Diagnostic(
        f"{source} has a tensor `{name}` that {layer.name} does not use",
        layer.span,
        help="remove bias=false" if unbiased else None,
    )


def _the_rest(kinds: Mapping[str, list[str]]) -> Iterator[Diagnostic]:
    for kind, names in kinds.items():
        if rest := names[MOST_MISMATCHES:]:
            yield Diagnostic(f"{counted(len(rest), 'more tensor')} {kind}: {listed(rest, most=4)}")
