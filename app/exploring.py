"""Gathering what the explorer shows: the compiler's records and the runtime's numbers."""

from collections.abc import Mapping

import numpy as np

from dlfc.compiler.base import limits
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.ir.program import Program
from dlfc.compiler.ops import PADDING
from dlfc.compiler.passes.lengths import with_lengths
from dlfc.compiler.pipeline import first_round, pass_records
from dlfc.compiler.schedule.plan import Target
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.comparison import can_compare, pass_differences, random_inputs
from dlfc.runtime.backends.plain import run_graph
from dlfc.runtime.training.standardization import in_own_units
from dlfc.runtime.weights.record import Record
from dlfc.viz.explorer import Page, Sample, explorer_page

ONE_THREAD = Target()  # so that the page is the same on every machine


def explore(
    program: Program,
    weights: Mapping[str, Array],
    inputs: Mapping[str, np.ndarray] | None,
    name: str,
    record: Record,
    trained: bool,
) -> Page:
    limits.EXPLORED_LAYERS.check(len(program.layers))
    graph, sample = program.graph, None
    if inputs is not None:
        inputs = {key: array[:1] for key, array in inputs.items()}
        if not all(map(len, inputs.values())):
            raise Error("there is no sample to follow")
        for key in program.variable_inputs:  # a longer sample of the batch may have padded it
            inputs[key] = inputs[key][:, inputs[key][0] != PADDING]
        every = graph.with_outputs({key: layer.result for key, layer in program.layers.items()})
        lengths = {key: inputs[key].shape[1] for key in program.variable_inputs}
        every = with_lengths(in_own_units(program, record, every), lengths)
        results = run_graph(every, weights, inputs)
        activations = {key: batch[0] for key, batch in results.items()}
        sample = Sample(name, activations, record.classes, record.loss)
    records, differences = pass_records(graph, 1, ONE_THREAD), {}
    if can_compare(program):
        differences = pass_differences(records, weights, inputs or random_inputs(program, 1))
    schedule = first_round(graph, 1, ONE_THREAD)
    with limits.deep_recursion():
        return explorer_page(
            program, weights, records, differences, schedule, sample, trained=trained
        )
