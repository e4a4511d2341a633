"""Which values are standardized for a network, and how its users never notice.

Training gives the network standardized inputs and targets. Everywhere else, its graph is wrapped:

before:  y = f(x)
after:   y = f((x − μ)/σ)·σ' + μ'

So it takes raw values and answers in the target's own units, and its export does too. The passes
then fold those constants into the first and the last layer where they can.
"""

from dataclasses import replace

from dlfc.compiler import ops
from dlfc.compiler.analysis.scaling import scales_its_input
from dlfc.compiler.autodiff.objective import first_output, last_computing_layer
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.ir import Graph, Node
from dlfc.compiler.ir.program import Program
from dlfc.compiler.passes.rewriter import Rewriter
from dlfc.compiler.passes.terms import Term
from dlfc.runtime.data.dataset import Dataset
from dlfc.runtime.data.scaling import Scaling
from dlfc.runtime.training.task import Task
from dlfc.runtime.weights.initialization import RECTIFIERS
from dlfc.runtime.weights.record import Record
from dlfc.runtime.weights.start import Start


def with_scalings(
    record: Record, program: Program, start: Start, task: Task, data: Dataset
) -> Record:
    """Of a table's training split, for a first or a last layer that starts untrained."""
    if not (data.encoding or data.tokenizers) or not program.weights:
        return record
    source, *_ = program.inputs.values()
    first_is_new, last_is_new = (list(program.weights)[end] in start.untrained for end in (0, -1))
    is_regression = task.objective.loss == "squared_error" and not task.classes
    last = last_computing_layer(program)
    is_linear = is_regression and last.is_weighted
    # Behind a sigmoid, an autoencoder could not give back the negative half of such values.
    can_take_any = is_linear or not task.objective.reconstructs
    is_unscaled = source.kind != "image" and not scales_its_input(program, source.name)
    if data.encoding and first_is_new and is_unscaled and can_take_any:
        record = replace(
            record, input_scaling=Scaling.of_table(data.train, data.encoding.is_numeric)
        )
    if data.train.targets is None:
        return replace(record, target_scaling=record.input_scaling)
    # A last ReLU can give a value of any size, but none below 0.
    is_rectified = is_regression and last.facts.effect in RECTIFIERS
    if last_is_new and (is_linear or is_rectified):
        scaling = Scaling.of_targets(data.train.targets, centred=is_linear)
        return replace(record, target_scaling=scaling)
    return record


def in_own_units(program: Program, record: Record, graph: Graph) -> Graph:
    """`graph` is the program's, or a part of it. An output that is the input itself stays raw."""
    if not record.input_scaling and not record.target_scaling:
        return graph
    rewriter = Rewriter(graph)

    def moments(scaling: Scaling, x: Node) -> list[Term]:
        if len(scaling.mean) != x.type.size:
            raise Error(f"the weights' scaling does not fit the size of {x.origin}")
        constants = (ops.Constant(each, x.shape) for each in (scaling.mean, scaling.std))
        return [Term(rewriter, rewriter.emit(constant)) for constant in constants]

    def standardize(node: Node) -> Node | None:
        if not isinstance(node.op, ops.Input) or not record.input_scaling:
            return None
        mean, std = moments(record.input_scaling, node)
        return ((Term(rewriter, rewriter.copy(node)) - mean) / std).node

    outputs = rewriter.apply(standardize)
    for name, node in graph.outputs.items():
        if isinstance(node.op, ops.Input):
            outputs[name] = node
        elif node is first_output(program).result and record.target_scaling:
            rewriter.origin = node.origin
            mean, std = moments(record.target_scaling, node)
            outputs[name] = (Term(rewriter, outputs[name]) * std + mean).node
    return rewriter.finish(outputs)
