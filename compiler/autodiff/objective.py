"""Where a loss joins a network."""

from dataclasses import dataclass

from dlfc.compiler import ops
from dlfc.compiler.autodiff.losses import LOSSES
from dlfc.compiler.autodiff.terms import Term
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import listed
from dlfc.compiler.base.spelling import did_you_mean
from dlfc.compiler.ir import Builder, Graph, Node, Origin, Shape, TensorType
from dlfc.compiler.ir.program import Category, Layer, Program

# The names of a training graph's own inputs and outputs, which no label can have.
SCORES, TARGET, LOSS = "the scores", "the target", "the loss"

# A loss reads what goes into these, since a probability that has rounded to 0 has no logarithm.
ABSORBED = {"cross_entropy": ("softmax", "log_softmax"), "binary_cross_entropy": ("sigmoid",)}


@dataclass(frozen=True)
class Objective:
    loss: str
    output: Layer  # the network's first
    scores: Layer  # what the loss reads: the output, or the logits before it
    class_axis: int = 0
    reconstructs: Layer | None = None  # for an autoencoder, the value that is its own target

    @property
    def shape(self) -> Shape:
        return self.scores.shape

    def forward(self, graph: Graph) -> Graph:
        """The network, cut down to what the loss needs of it."""
        wanted = {SCORES: self.scores, TARGET: self.reconstructs}
        outputs = {name: layer.result for name, layer in wanted.items() if layer}
        needed = graph.needed_for([*graph.inputs.values(), *outputs.values()])
        return Graph(tuple(needed), graph.inputs, outputs)

    def loss_graph(self) -> Graph:
        """The loss alone, for scores that have been computed already."""
        builder = Builder()
        target_shape = self.reconstructs.shape if self.reconstructs else self.shape
        shapes = {SCORES: self.shape, TARGET: target_shape}
        inputs = {n: builder.emit(ops.Input(n, TensorType(shape))) for n, shape in shapes.items()}
        loss = self.emit(builder, *inputs.values())
        return Graph(tuple(builder.nodes), inputs, {LOSS: loss})

    def emit(self, builder: Builder, scores: Node, target: Node | None) -> Node:
        builder.origin = Origin((LOSS,))
        target = target or builder.emit(ops.Input(TARGET, TensorType(self.shape)))
        wanted = Term(builder, target).reshaped(self.shape)
        return LOSSES[self.loss](Term(builder, scores), wanted, self.class_axis).node


def objective_for(program: Program, loss: str, *, reconstructs: bool = False) -> Objective:
    if loss not in LOSSES:
        advice = did_you_mean(str(loss), LOSSES) or f"choose {listed(LOSSES, 'or')}"
        raise Error(f"there is no loss `{loss}`", help=advice)
    output = first_output(program)
    last, scores, axis = last_computing_layer(program), output, 0
    if last.kind in ABSORBED.get(loss, ()):
        if not _keeps_order(output, last):
            raise Error(
                f"{loss} needs {last.name} to be the last layer that moves values",
                last.span,
                help=f"put `{last.kind}` at the very end",
            )
        scores = last.sources[0]
    if isinstance(last.result.op, ops.AlongAxis) and _keeps_order(output, last):
        axis = last.result.op.axis  # which counts in the softmax's shape, before any reshape
        scores = last if scores is output else scores
    return Objective(loss, output, scores, axis, scaled_input(program) if reconstructs else None)


def usual_objective(program: Program) -> Objective:
    """What the network alone suggests, for showing its backward graph without any data."""
    if could_reconstruct(program) and first_output(program).result.type.size > 1:
        return objective_for(program, "squared_error", reconstructs=True)
    shape, last = first_output(program).shape, last_computing_layer(program)
    like_logits = len(shape) == 1 and shape[0] > 1 and last.category is not Category.ACTIVATION
    guess = "cross_entropy" if like_logits else "squared_error"
    return objective_for(program, natural_loss(program) or guess)


def natural_loss(program: Program) -> str | None:
    """The loss that goes with the network's last activation."""
    kind = last_computing_layer(program).kind
    return next((loss for loss, kinds in ABSORBED.items() if kind in kinds), None)


def first_output(program: Program) -> Layer:
    return next(iter(program.outputs.values()))


def last_computing_layer(program: Program) -> Layer:
    layer = first_output(program)
    while layer.category in (Category.SHAPE, Category.DROPOUT):
        layer = layer.sources[0]
    return layer


def _keeps_order(layer: Layer, ancestor: Layer) -> bool:
    while layer is not ancestor and (layer.passes_on or layer.kind in ("flatten", "reshape")):
        layer = layer.sources[0]
    return layer is ancestor


def could_reconstruct(program: Program) -> bool:
    """Whether the output has the shape of the input, flattened or not, and is no distribution."""
    source, *others = program.inputs.values()
    fits = first_output(program).shape in (source.shape, (source.result.type.size,))
    return fits and not others and natural_loss(program) != "cross_entropy"


def scaled_input(program: Program) -> Layer:
    """The input after the constant scalings that the network opens with."""
    scaled = layer = next(iter(program.inputs.values()))
    while len(users := program.users[layer]) == 1:
        (layer,) = users
        if layer.category is Category.SCALING:
            scaled = layer
        elif layer.kind not in ("identity", "flatten", "reshape"):
            break
    return scaled
