"""Turn every run of constant scalings and shifts into one shift and then one scale.

before:  a = x · 1/255;  b = a − mean;  c = b / std
after:   a = x + (−255·mean);  c = a · 1/(255·std)

The scale comes last because it can then fold into any convolution, padded or not.
"""

from dlfc.compiler.ir import Graph, Node
from dlfc.compiler.ops import Add, Constant, Div, Mul, Sub
from dlfc.compiler.passes.rewriter import Rewriter, chains
from dlfc.compiler.passes.weight_algebra import constant_of, is_moderate

Line = tuple[float, float]  # (a, b) in a·x + b


def merge_scaling(rewriter: Rewriter) -> Graph:
    runs = chains(rewriter.graph, _is_constant_step, lambda _, user: _is_constant_step(user))

    def rule(node: Node) -> Node | None:
        run = runs.get(node, [])
        if [type(step.op) for step in run] in ([], [Add], [Mul], [Add, Mul]):
            return None  # it has that form already
        lines = _compose(run)
        if not all(is_moderate(a) and (b == 0 or is_moderate(b / a)) for a, b in lines):
            rewriter.refused("the combined constants would lose precision in float32")
            return None
        rewriter.absorb(run)
        rewriter.did("constant scalings combine into one", "a·x + b = (x + b/a)·a")
        x = rewriter[run[0].inputs[0]]
        shifted = _step(rewriter, Add(), x, [b / a for a, b in lines], neutral=0)
        return _step(rewriter, Mul(), shifted, [a for a, _ in lines], neutral=1)

    return rewriter.run(rule)


def _step(rewriter: Rewriter, op: Add | Mul, x: Node, values: list[float], neutral: float) -> Node:
    """Nothing, if every value is the `neutral` one, which changes nothing."""
    if set(values) == {neutral}:
        return x
    constant = Constant.per_channel(values if len(set(values)) > 1 else values[:1], x.type)
    return rewriter.emit(op, x, rewriter.emit(constant))


def _is_constant_step(node: Node) -> bool:
    return isinstance(node.op, Add | Sub | Mul | Div) and constant_of(node) is not None


def _compose(run: list[Node]) -> list[Line]:
    """The run as one line for each channel, or one for all."""
    constants = [constant.values for step in run if (constant := constant_of(step))]
    lines = []
    for channel in range(max(map(len, constants))):
        a, b = 1.0, 0.0
        for step, values in zip(run, constants, strict=True):
            c = values[channel % len(values)]
            match step.op:
                case Add():
                    b += c
                case Sub():
                    b -= c
                case Mul():
                    a, b = a * c, b * c
                case Div():
                    a, b = a / c, b / c
        lines.append((a, b))
    return lines
