"""The graph of one training step, sorted by the layers that its nodes come from."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from dlfc.compiler import ops
from dlfc.compiler.autodiff import LOSS, TARGET, training_graph, usual_objective
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.ir import Node
from dlfc.compiler.ir.program import Category, DeclaredWeight, Layer, Program
from dlfc.viz.diagram.model.parts import Part
from dlfc.viz.diagram.model.steps import Step, layer_steps
from dlfc.viz.diagram.model.view import Item, View

SAVED = ("x", "z", "y", "mask", "target")  # x goes into a part, z arises inside, and y comes out


class Training:
    """`steps` are the layers that the loss needs, and then the loss."""

    def __init__(self, program: Program) -> None:
        self.program, self.objective = program, usual_objective(program)
        found = training_graph(program, self.objective)
        if not found.gradients:
            raise Error(
                "the output depends on no weights, so there is no backward pass to draw",
                help="leave out --stage backward",
            )
        self.graph = found.graph
        self.gradients = {name: self.graph.outputs[out] for name, out in found.gradients.items()}
        self.steps = self._steps()
        self._varying = self._varying_steps()
        self._nodes: dict[tuple[str, str], list[Node]] = defaultdict(list)
        for node in self.graph.nodes:
            if node.inputs:  # the others are data, and not operations
                self._nodes[node.origin.layers[0], node.origin.phase].append(node)
        self._weight_work = {name: set(_finishing(node)) for name, node in self.gradients.items()}

    def operations(self, steps: Iterable[Step], phase: str = "backward") -> list[Node]:
        return [node for step in steps for node in self._nodes.get((step.name, phase), ())]

    def steps_of(self, part: Part) -> list[Step]:
        return self.steps[part.span.start : part.span.stop]

    def is_loss(self, step: Step) -> bool:
        return step is self.steps[-1]

    def weights(self, step: Step) -> list[DeclaredWeight]:
        """Those of its weights that get a gradient."""
        declared = () if self.is_loss(step) else self.program.layers[step.name].weights
        return [weight for weight in declared if weight.name in self.gradients]

    def weight_operations(self, step: Step, weight: DeclaredWeight) -> list[Node]:
        return [node for node in self.operations([step]) if node in self._weight_work[weight.name]]

    def has_gradient(self, part: Part) -> bool:
        return not self._varying.isdisjoint(part.span)

    def handed_back(self, part: Part) -> list[int]:
        """The steps that it reads and gives a gradient to: those with weights behind them."""
        return [entry for entry in part.entries if entry in self._varying]

    def receivers(self, item: Item, view: View) -> tuple[int, ...]:
        """Those of an item's sources that get a gradient from it."""
        entries = self.handed_back(item.part)
        return tuple(
            source
            for source in item.sources
            if any(entry in view[source].part.span for entry in entries)
        )

    def saved(self, part: Part) -> list[str]:
        """Which values of the forward pass its backward nodes read."""
        steps = self.steps_of(part)
        own = {step.name for step in steps}
        read = {source for node in self.operations(steps) for source in node.inputs}
        roles = {self._role(node, own) for node in read if node.origin.phase == "forward"}
        return [role for role in SAVED if role in roles]

    def _role(self, node: Node, own: set[str]) -> str | None:
        if not node.batched:  # of these, only a batch's statistics have to be kept
            return "z" if any(source.sums_batch for source in node.inputs) else None
        if own.isdisjoint(node.origin.layers):
            return "x"
        if isinstance(node.op, ops.Input):
            if node.op.key == TARGET:
                return "target"
            return "mask" if self._is_mask(node) else "x"
        readers = (user.origin for user in self.graph.users[node] if user.origin.phase == "forward")
        return "y" if any(own.isdisjoint(origin.layers) for origin in readers) else "z"

    def _is_mask(self, node: Node) -> bool:
        return self.program.layers[node.origin.layers[0]].category is Category.DROPOUT

    def _steps(self) -> list[Step]:
        compared = [each for each in (self.objective.scores, self.objective.reconstructs) if each]
        position = {layer: index for index, layer in enumerate(self._leading_to(compared))}
        (name,) = self.graph.outputs[LOSS].origin.layers
        sources = tuple(position[layer] for layer in compared)
        loss = Step(name, LOSS, Category.INPUT, (), sources, title=self.objective.loss, call=LOSS)
        return [*layer_steps(self.program, position), loss]

    def _leading_to(self, ends: list[Layer]) -> list[Layer]:
        needed = set(ends)
        for layer in reversed(list(self.program.layers.values())):
            if layer in needed:
                needed.update(layer.sources)
        return [layer for layer in self.program.layers.values() if layer in needed]

    def _varying_steps(self) -> set[int]:
        """Those whose results change with the weights."""
        varying: set[int] = set()
        for index, step in enumerate(self.steps):
            if self.weights(step) or not varying.isdisjoint(step.sources):
                varying.add(index)
        return varying


def _finishing(gradient: Node) -> Iterator[Node]:
    """The nodes that sum a weight's gradient over the batch, and those from there to its end."""
    pending = [gradient]
    while pending:
        node = pending.pop()
        if node.origin.phase == "backward" and not node.batched:
            yield node
            pending.extend(node.inputs)
