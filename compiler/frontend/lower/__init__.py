"""Lowering: from the syntax tree to a graph of operations.

Lowering runs the source as an interpreter would, except that a layer adds nodes to a graph and
computes nothing. On the way it unrolls loops, decides conditions and expands blocks. So the graph
has no control flow, and every shape in it is known:

>>> from dlfc.compiler.base.source import Source
>>> from dlfc.compiler.frontend.parse import parse_file
>>> from dlfc.compiler.ir.graph import graph_text
>>> text = "network N { input vector(8); repeat 2 { dense(channels // 2, bias=false) } }"
>>> program = lower_file(parse_file(Source("net.dl", text)), ErrorReport())
>>> print(graph_text(program.graph))
%0 = input() : N×8  # input
%1 = dense(%0, @repeat1.0.weight) : N×4  # repeat1.0
%2 = dense(%1, @repeat1.1.weight) : N×2  # repeat1.1
return output=%2

Begin with `interpreter.py`, which lowers statements and steps. `evaluator.py` evaluates the
expressions in them to the values of `values.py`, and `builder.py` adds each layer to the graph.
"""

from dlfc.compiler.base.limits import LimitError
from dlfc.compiler.frontend import syntax
from dlfc.compiler.frontend.lower.builder import LayerBuilder
from dlfc.compiler.frontend.lower.dry_run import check_limits
from dlfc.compiler.frontend.lower.interpreter import Lowering
from dlfc.compiler.frontend.report import ErrorReport
from dlfc.compiler.ir.program import Program

STEPS_WITHOUT_A_DRY_RUN = 1_000


def lower_file(file: syntax.File, report: ErrorReport) -> Program:
    """A program that turns out to be long starts again, after a dry run (see `dry_run.py`)."""
    builder = LayerBuilder(most_steps=STEPS_WITHOUT_A_DRY_RUN)
    try:
        return Lowering(builder, report).program(file)
    except LimitError:
        if builder.steps <= STEPS_WITHOUT_A_DRY_RUN:  # it is another limit
            raise
    check_limits(file, report)
    return Lowering(LayerBuilder(), report).program(file)


def evaluate_lets(file: syntax.File, report: ErrorReport) -> None:
    """All that can be run of a file without a network."""
    Lowering(LayerBuilder(), report).top_level(file)
