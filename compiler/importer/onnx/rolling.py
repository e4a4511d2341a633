"""Finding what repeats, and rolling it up into blocks and loops.

A *unit* is the lines from a fork to its merge, such as a residual block. Units that recur become
blocks. Then equal neighbours become `repeat`, and neighbours that differ in a few sizes `for`.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from dlfc.compiler.importer.onnx.names import common_start
from dlfc.compiler.importer.onnx.phrases import FOR, REPEAT, REUSE, Phrase, chain
from dlfc.compiler.importer.onnx.steps import Flow, Step
from dlfc.compiler.importer.onnx.templates import Run, Template, template_of

LONGEST_BLOCK = 40  # lines
LONGEST_PERIOD = 6  # lines in one pass of a loop
MOST_LOOP_VARIABLES = 3
PLACES_PER_VARIABLE = 3
BLOCK_NAMES = {"add": "Residual", "mul": "Gate", "concat": "Branches"}


def rolled(lines: list[Phrase], flow: Flow) -> tuple[dict[str, Template], list[Phrase]]:
    """The blocks by name, and the network's lines."""
    blocks, lines = _with_blocks(_Lines(lines, flow))
    lines = _with_loops(_Lines(lines, flow), periods=[1], most_variables=0)
    periods = range(1, LONGEST_PERIOD + 1)
    return blocks, _with_loops(_Lines(lines, flow), periods, MOST_LOOP_VARIABLES)


class _Lines:
    """Which line refers to which."""

    def __init__(self, lines: list[Phrase], flow: Flow) -> None:
        self.lines = lines
        self.entry = flow.only_input
        # For each step, the line that computes it. The inputs come before the first.
        self.homes: dict[Step, int] = dict.fromkeys(flow.inputs.values(), -1)
        self.last_use: dict[Step, int] = {}  # the last line that refers to each
        self.targets: list[list[Step]] = []
        self.fixed = set()  # lines with shared weights, whose labels must stay in sight
        for index, line in enumerate(lines):
            for phrase in line.walk():
                self.homes.setdefault(phrase.result, index)
                if phrase.result.twin or phrase.kind == REUSE:
                    self.fixed.add(index)
            self.targets.append([each.target for each in line.outside_loops() if each.target])
            self.last_use.update(dict.fromkeys(self.targets[-1], index))
        self.last_use.update(dict.fromkeys(flow.outputs.values(), len(lines)))

    def run(self, span: range) -> Run:
        entry = self.lines[span.start - 1].result if span.start else self.entry
        return Run(self.lines[span.start : span.stop], entry)

    def is_closed(self, span: range) -> bool:
        """Whether these lines take one value and give one, as a block or a loop's pass does."""
        if span.start < 0 or span.stop > len(self.lines) or not self.fixed.isdisjoint(span):
            return False
        run = self.run(span)
        reads = (step for index in span for step in self.targets[index])
        inner = {phrase.result for phrase in run.phrases()} - {run.entry, run.result}
        return (
            run.entry is not None
            and all(step is run.entry or self.homes[step] >= span.start for step in reads)
            and all(self.last_use.get(step, 0) < span.stop for step in inner)
        )

    def unit_ending_at(self, last: int) -> range | None:
        """The lines from a merge back to the fork of its operands."""
        start = index = last
        while index >= start and last - start < LONGEST_BLOCK:
            start = min([start, *(self.homes[step] + 1 for step in self.targets[index])])
            index -= 1
        unit = range(start, last + 1)
        return unit if self.is_closed(unit) else None


def _with_blocks(text: _Lines) -> tuple[dict[str, Template], list[Phrase]]:
    """Each group of units becomes a block, and each of its units a call."""
    groups = _repeated_units(text)
    taken = {index for group in groups for unit in group for index in unit}
    blocks: dict[str, Template] = {}
    lines: list[Phrase | None] = list(text.lines)  # None holds a place, so that indices stay valid
    for group in sorted(groups, key=lambda units: units[0].start):
        units = _with_leading_lines(text, group, taken)
        runs = [text.run(unit) for unit in units]
        name, template = _block_name(runs[0], blocks), template_of(runs)
        blocks[name] = template
        for number, (unit, run) in enumerate(zip(units, runs, strict=True)):
            arguments = {each: values[number] for each, values in template.variables.items()}
            call = Phrase(name, run.result, arguments, name=run.name)
            lines[unit.start : unit.stop] = [chain([call]), *[None] * (len(unit) - 1)]
    return blocks, list(filter(None, lines))


def _repeated_units(text: _Lines) -> list[list[range]]:
    """Groups of units of one form, of which none overlap. An outer unit wins over those in it."""
    by_form: dict[Hashable, list[range]] = defaultdict(list)
    for index, line in enumerate(text.lines):
        if line.parts[0].kind in BLOCK_NAMES and (unit := text.unit_ending_at(index)):
            by_form[text.run(unit).form()].append(unit)
    taken: set[int] = set()
    groups: list[list[range]] = []
    for candidates in sorted(by_form.values(), key=lambda units: -len(units[0])):
        units: list[range] = []
        for unit in candidates:
            if taken.isdisjoint(unit) and (not units or units[-1].stop <= unit.start):
                units.append(unit)
        if len(units) > 1:
            groups.append(units)
            taken.update(index for unit in units for index in unit)
    return groups


def _with_leading_lines(text: _Lines, units: list[range], taken: set[int]) -> list[range]:
    """A line that stands before every use belongs to the block, as SqueezeNet's 1×1 does."""
    longer = [range(unit.start - 1, unit.stop) for unit in units]
    free = all(unit.start not in taken and text.is_closed(unit) for unit in longer)
    if not free or len({text.run(unit).form() for unit in longer}) > 1:
        return units
    if not any(phrase.result.weights for phrase in text.lines[longer[0].start].parts):
        return units
    taken.update(unit.start for unit in longer)
    return _with_leading_lines(text, longer, taken)


def _block_name(run: Run, blocks: dict[str, Template]) -> str:
    merge = run.lines[-1].parts[0]
    projects = merge.kind == "add" and any(
        phrase.result.weights for phrase in merge.walk() if phrase.arguments
    )
    stem = "Projection" if projects else BLOCK_NAMES[merge.kind]
    names = (stem, *(f"{stem}{number}" for number in range(2, len(blocks) + 2)))
    return next(name for name in names if name not in blocks)


def _with_loops(text: _Lines, periods: Sequence[int], most_variables: int) -> list[Phrase]:
    lines: list[Phrase] = []
    start = 0
    while start < len(text.lines):
        options = (_passes(text, start, period, most_variables) for period in periods)
        runs = max(options, key=_line_count)
        lines.append(chain([_loop(runs)]) if runs else text.lines[start])
        start += _line_count(runs) or 1
    return lines


def _line_count(runs: list[Run]) -> int:
    return sum(len(run.lines) for run in runs)


def _passes(text: _Lines, start: int, period: int, most_variables: int) -> list[Run]:
    """The runs of `period` lines from here on that have one form, if they are worth a loop."""
    runs: list[Run] = []
    differing: set[int] = set()  # places; one variable may serve several
    span = range(start, start + period)
    while text.is_closed(span):
        run = text.run(span)
        if runs:
            read_later = run.entry and text.last_use.get(run.entry, 0) >= span.stop
            if read_later or run.form() != runs[0].form():
                break
            pairs = enumerate(zip(run.sizes(), runs[0].sizes(), strict=True))
            differing.update(place for place, (size, first) in pairs if size != first)
            if len(differing) > PLACES_PER_VARIABLE * most_variables:
                break
        runs.append(run)
        span = range(span.stop, span.stop + period)
    return runs if len(runs) > 1 and _is_worth_a_loop(runs, most_variables) else []


def _is_worth_a_loop(runs: list[Run], most_variables: int) -> bool:
    variables = len(template_of(runs).variables)
    if variables > most_variables or (variables and len(runs) < 3):
        return False
    # A few layers with names of their own read better under those names.
    names = [run.name for run in runs]
    loses_names = any(names) and not common_start(names) and len(runs) < 4
    return not loses_names or any(phrase.calls_block for phrase in runs[0].phrases())


def _loop(runs: list[Run]) -> Phrase:
    template, name = template_of(runs), common_start(run.name for run in runs)
    body, result = template.body, runs[-1].result
    if template.variables:
        values = list(template.variables.items())
        return Phrase(FOR, result, {"values": values}, list(body.lines), name, body.entry)
    return Phrase(REPEAT, result, {"count": len(runs)}, list(body.lines), name, body.entry)
