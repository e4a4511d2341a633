"""The stages of the compiler in their order, and the graph after any of them as text."""

from dataclasses import replace

from dlfc.compiler.autodiff import training_graph, usual_objective
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.ir import Graph
from dlfc.compiler.ir.graph import graph_text
from dlfc.compiler.ir.program import Program
from dlfc.compiler.passes import PORTABLE, PassRecord, for_numpy, optimized, run_passes
from dlfc.compiler.schedule.plan import Schedule, Target
from dlfc.compiler.schedule.scheduler import numpy_passes, round_size, schedule
from dlfc.compiler.schedule.text import schedule_text

STAGES = ("source", *PORTABLE, *for_numpy(), "optimized", "schedule", "backward", "training")


def pass_records(graph: Graph, batch: int, target: Target) -> list[PassRecord]:
    return run_passes(graph, PORTABLE | numpy_passes(batch, target))


def first_round(graph: Graph, batch: int, target: Target) -> Schedule:
    """The schedule that a batch of this size starts with."""
    portable = optimized(graph, PORTABLE)
    return schedule(portable, min(batch, round_size(portable, target.threads)), target)


def stage_text(program: Program, stage: str, batch: int, target: Target) -> str:
    graph = program.graph
    if stage not in STAGES:
        raise Error(f"there is no stage `{stage}`", help=f"the stages are {', '.join(STAGES)}")
    if batch < 1:
        raise Error(f"the batch must hold at least one sample, but it is {batch}")
    if stage == "source":
        return graph_text(graph)
    if stage == "schedule":
        return schedule_text(first_round(graph, batch, target))
    if stage in ("backward", "training"):
        target = replace(target, trained=frozenset(program.weights))
        return _training_text(program, stage, batch, target)
    records = pass_records(graph, batch, target)
    if stage == "optimized":
        return graph_text(records[-1].after)
    record = next(record for record in records if record.name == stage)
    return "\n".join([*_record_comments(record), graph_text(record.after)])


def _training_text(program: Program, stage: str, batch: int, target: Target) -> str:
    """The graph as differentiation leaves it, or the schedule of a training step."""
    objective = usual_objective(program)
    graph = training_graph(program, objective, optimize=stage == "training").graph
    heading = f"# the loss is {objective.loss} of {objective.scores.name}; ∇ marks backward nodes"
    if stage == "backward":
        return f"{heading}\n{graph_text(graph)}"
    return f"{heading}\n{schedule_text(first_round(graph, batch, target))}"


def _record_comments(record: PassRecord) -> list[str]:
    done = [
        f"# {each.origin}: {each.reason}" + (f":  {each.algebra}" if each.algebra else "")
        for each in record.rewrites
    ]
    refused = [f"# refused at {each.origin}: {each.reason}" for each in record.refusals]
    return [*done, *refused] or [f"# {record.name} found nothing to do"]
