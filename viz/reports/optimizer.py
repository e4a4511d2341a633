"""What the optimizer did, as text."""

import textwrap
from collections.abc import Iterator, Sequence

from dlfc.compiler.base.notation import counted, listed, printable
from dlfc.compiler.ir import Graph
from dlfc.compiler.passes import PassRecord
from dlfc.compiler.passes.rewriter import Rewrite
from dlfc.compiler.schedule.plan import Schedule
from dlfc.compiler.schedule.text import memory_text

INDENT = 25
WIDTH = 80
MOST_REASONS = 3  # for each pass; `dlfc ir --stage PASS` gives them all


def optimizer_report(records: Sequence[PassRecord], schedule: Schedule) -> str:
    before, after = operations(records[0].before), operations(records[-1].after)
    lines = [f"Optimizer: {counted(before, 'operation')} became {after:,}"]
    for record in records:
        entries = [*_entries(record.rewrites, ""), *_entries(record.refusals, "refused at ")]
        lines += _labelled(record.name, entries or ["nothing to do"])
    lines += _labelled("memory plan", [f"for one sample, {memory_text(schedule)}"])
    return "\n".join(lines)


def operations(graph: Graph) -> int:
    """Count the nodes that run at every call. Inputs and weights are data, and do not count."""
    return sum(node.batched for node in graph.nodes) - len(graph.inputs)


def _entries(rewrites: Sequence[Rewrite], prefix: str) -> Iterator[str]:
    """Rewrites with one reason share a line."""
    by_reason: dict[str, list[str]] = {}
    for rewrite in rewrites:
        by_reason.setdefault(rewrite.reason, []).append(str(rewrite.origin))
    for reason, places in list(by_reason.items())[:MOST_REASONS]:
        where = listed(places, most=2) if len(places) > 2 else ", ".join(places)
        yield f"{prefix}{where}: {reason}"
    if rest := sum(map(len, list(by_reason.values())[MOST_REASONS:])):
        yield f"and {rest:,} more"


def _labelled(label: str, entries: Sequence[str]) -> list[str]:
    first, *others = (
        line
        for entry in entries
        for line in textwrap.wrap(printable(entry), WIDTH - INDENT, subsequent_indent="  ")
    )
    return [f"  {label}".ljust(INDENT) + first, *(" " * INDENT + line for line in others)]
