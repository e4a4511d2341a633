"""What a backward card says: each gradient that it gives, beside the operations that give it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from dlfc.compiler.autodiff.objective import last_computing_layer
from dlfc.compiler.base.notation import counted, listed, times
from dlfc.compiler.ir import Node
from dlfc.compiler.ir.program import DeclaredWeight
from dlfc.viz.diagram.model import wording
from dlfc.viz.diagram.model.parts import Part
from dlfc.viz.diagram.model.steps import Step
from dlfc.viz.diagram.model.training import Training
from dlfc.viz.style.lettering.plain import plain

NABLA = "∇"
SEED = f"{NABLA}loss = 1"  # where the backward pass starts
LONGEST_LIST = 27  # characters of operations' names
LOSS_LINE = 24  # characters


@dataclass(frozen=True)
class Result:
    gradient: str  # `∇weight 6×1×5×5`
    work: str = ""  # `conv_weight_gradient`
    of_weights: bool = False
    rider: Step | None = field(default=None, compare=False)  # the one that hands it on, if any


def backward_title(training: Training, part: Part) -> str:
    """Where the gradient ends at a rider, as with a batch norm on the input, that is the title."""
    if part.children or training.weights(part.lead) or training.handed_back(part):
        return NABLA + wording.title(part)
    return NABLA + wording.rider(next(filter(training.weights, part.riders)))


def results(training: Training, part: Part, terse: bool = False) -> list[Result]:
    """In the order in which they are worked out. There are none without backward nodes."""
    if not training.operations(training.steps_of(part)):
        return []
    if terse or part.children:
        return list(_totals(training, part))
    first, *others = (list(_details(training, copy)) for copy in part.copies or [part])
    are_alike = all(each == first for each in others)
    return first if are_alike else list(_totals(training, part))


def operation_names(nodes: Sequence[Node]) -> str:
    """Each name once. A list that is too long keeps those that work on the whole batch."""
    names = list(dict.fromkeys(node.op.name for node in nodes))
    whole = ", ".join(names)
    if len(whole) <= LONGEST_LIST:
        return whole
    busy = {node.op.name for node in nodes if node.touches_batch}
    return listed(sorted(names, key=lambda name: name not in busy), most=3)


def _details(training: Training, part: Part) -> Iterator[Result]:
    for rider in reversed(part.riders):
        if nodes := training.operations([rider]):
            yield Result(NABLA + wording.rider(rider), operation_names(nodes), rider=rider)
        if weights := training.weights(rider):
            yield Result(_weight_gradients(weights), f"of the {rider.kind}", of_weights=True)
    rest = training.operations([part.lead])
    for weight in training.weights(part.lead):
        nodes = training.weight_operations(part.lead, weight)
        rest = [node for node in rest if node not in nodes]
        yield Result(_weight_gradients([weight]), operation_names(nodes), of_weights=True)
    if rest or training.handed_back(part):
        yield Result(_input_gradient(training, part), operation_names(rest) or "passed on")


def _totals(training: Training, part: Part) -> Iterator[Result]:
    steps = training.steps_of(part)
    weights = {weight.name: weight for step in steps for weight in training.weights(step)}
    if len(weights) > 2 or (weights and part.children):
        size = sum(weight.size for weight in weights.values())
        amount = f"{size:,} in {counted(len(weights), 'array')}"
        yield Result(f"{NABLA}weights", amount, of_weights=True)
    elif weights:
        yield Result(_weight_gradients(list(weights.values())), of_weights=True)
    work = counted(len(training.operations(steps)), "operation")
    yield Result(_input_gradient(training, part), work)


def _weight_gradients(weights: Sequence[DeclaredWeight]) -> str:
    named = (f"{NABLA}{each.name.rpartition('.')[2]} {times(each.shape)}" for each in weights)
    return ", ".join(map(plain, named))


def _input_gradient(training: Training, part: Part) -> str:
    shapes = [training.steps[entry].shape for entry in training.handed_back(part)]
    if len(shapes) > 1:
        return f"{NABLA}x of {len(shapes):,} operands"
    return plain(f"{NABLA}x {times(shapes[0])}") if shapes else ""


def loss_lines(training: Training) -> list[str]:
    """What the loss compares, and the operations that it consists of."""
    objective = training.objective
    shape = plain(times(objective.shape))
    lines = ["the input is the target" if objective.reconstructs else f"target of shape {shape}"]
    last = last_computing_layer(training.program)
    if objective.scores in last.sources:
        lines.append(f"includes the {last.kind}")
    nodes = training.operations(training.steps[-1:], "forward")
    names = dict.fromkeys(node.op.name for node in nodes)
    return [*lines, *wording.wrapped(names, ", ", LOSS_LINE)]
