"""Finding what repeats, and rolling it up into blocks and loops."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from dlfc.compiler.onnx.importing.names import common_start
from dlfc.compiler.onnx.importing.phrases import REUSE, Phrase, chain
from dlfc.compiler.onnx.importing.steps import Flow, Step
from dlfc.compiler.onnx.importing.templates import Run, Template, template_of

REPEAT, FOR = "repeat", "for"
LONGEST_BLOCK = 40  # lines
LONGEST_PERIOD = 6
MOST_LOOP_VARIABLES = 3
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
        self.entry = next(iter(flow.inputs.values())) if len(flow.inputs) == 1 else None
        self.homes: dict[Step, int] = dict.fromkeys(flow.inputs.values(), -1)
        self.last_use: dict[Step, int] = {}
        self.targets: list[list[Step]] = []
        self.fixed = set()  # lines with shared weights, whose labels must stay in sight
        for index, line in enumerate(lines):
            for phrase in line.walk():
                self.homes.setdefault(phrase.result, index)
                self.fixed.update([index] * bool(phrase.result.twin or phrase.kind == REUSE))
            self.targets.append([phrase.target for phrase in outside_loops(line) if phrase.target])
            self.last_use.update(dict.fromkeys(self.targets[-1], index))
        self.last_use.update(dict.fromkeys(flow.outputs.values(), len(lines)))

    def run(self, start: int, end: int) -> Run:
        return Run(self.lines[start:end], self.lines[start - 1].result if start else self.entry)

    def is_closed(self, start: int, end: int) -> bool:
        """Whether these lines take one value and give one, as a block or a loop's pass does."""
        if start < 0 or end > len(self.lines) or not self.fixed.isdisjoint(range(start, end)):
            return False
        run = self.run(start, end)
        reads = (step for targets in self.targets[start:end] for step in targets)
        inner = {p.result for p in run.phrases()} - {run.entry, run.lines[-1].result}
        return (
            run.entry is not None
            and all(step is run.entry or self.homes[step] >= start for step in reads)
            and all(self.last_use.get(step, 0) < end for step in inner)
        )

    def unit_ending_at(self, last: int) -> range | None:
        """The lines from a merge back to the fork of its operands."""
        start = index = last
        while index >= start and last - start < LONGEST_BLOCK:
            start = min([start, *(self.homes[step] + 1 for step in self.targets[index])])
            index -= 1
        return range(start, last + 1) if self.is_closed(start, last + 1) else None


def outside_loops(phrase: Phrase) -> Iterator[Phrase]:
    yield phrase
    for part in phrase.parts if phrase.kind not in (REPEAT, FOR) else ():
        yield from outside_loops(part)


def _with_blocks(text: _Lines) -> tuple[dict[str, Template], list[Phrase]]:
    by_form: dict[Hashable, list[range]] = defaultdict(list)
    for index, line in enumerate(text.lines):
        if line.parts[0].kind in BLOCK_NAMES and (unit := text.unit_ending_at(index)):
            by_form[text.run(unit.start, unit.stop).form()].append(unit)
    taken: set[int] = set()
    groups: list[list[range]] = []
    for candidates in sorted(by_form.values(), key=lambda units: -len(units[0])):  # outer first
        units: list[range] = []
        for unit in candidates:
            if taken.isdisjoint(unit) and (not units or units[-1].stop <= unit.start):
                units.append(unit)
        if len(units) > 1:
            groups.append(units)
            taken.update(index for unit in units for index in unit)
    blocks: dict[str, Template] = {}
    lines: list[Phrase | None] = list(text.lines)
    for group in sorted(groups, key=lambda units: units[0].start):
        units = _with_leading_lines(text, group, taken)
        runs = [text.run(unit.start, unit.stop) for unit in units]
        blocks[name := _block_name(runs[0], blocks)] = template = template_of(runs)
        for number, (unit, run) in enumerate(zip(units, runs, strict=True)):
            arguments = {
                variable: values[number] for variable, values in template.variables.items()
            }
            call = Phrase(name, run.lines[-1].result, arguments, name=run.name)
            lines[unit.start : unit.stop] = [chain([call]), *[None] * (len(unit) - 1)]
    return blocks, list(filter(None, lines))


def _with_leading_lines(text: _Lines, units: list[range], taken: set[int]) -> list[range]:
    """A line that stands before every use belongs to the block: a fire module's squeeze."""
    longer = [range(unit.start - 1, unit.stop) for unit in units]
    free = all(unit.start not in taken and text.is_closed(unit.start, unit.stop) for unit in longer)
    if not free or len({text.run(unit.start, unit.stop).form() for unit in longer}) > 1:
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
    return next(
        name
        for n in range(len(blocks) + 1)
        if (name := f"{stem}{n + 1 if n else ''}") not in blocks
    )


def _with_loops(text: _Lines, periods: Sequence[int], most_variables: int) -> list[Phrase]:
    lines: list[Phrase] = []
    start = 0
    while start < len(text.lines):
        options = (_passes(text, start, period, most_variables) for period in periods)
        runs = max(options, key=lambda runs: sum(len(run.lines) for run in runs))
        lines.append(chain([_loop(runs)]) if runs else text.lines[start])
        start += sum(len(run.lines) for run in runs) or 1
    return lines


def _passes(text: _Lines, start: int, period: int, most_variables: int) -> list[Run]:
    """The runs from here on that are worth a loop."""
    runs: list[Run] = []
    seen: list[set[object]] = []
    while text.is_closed(at := start + period * len(runs), at + period):
        run = text.run(at, at + period)
        read_later = run.entry and text.last_use.get(run.entry, 0) >= at + period
        if runs and (read_later or run.form() != runs[0].form()):
            break
        seen = [
            a | {b}
            for a, (_, b) in zip(seen or [set()] * len(run.sizes()), run.sizes(), strict=True)
        ]
        if sum(len(values) > 1 for values in seen) > 3 * most_variables:
            break
        runs.append(run)
    if len(runs) < 2:
        return []
    variables = len(template_of(runs).variables)
    # A few layers with names of their own read better under those names.
    names = [run.name for run in runs]
    loses_names = any(names) and not common_start(names) and len(runs) < 4
    is_plain = all(phrase.kind[0].islower() or phrase.parts for phrase in runs[0].phrases())
    if variables > most_variables or len(runs) < 2 + bool(variables) or (loses_names and is_plain):
        return []
    return runs


def _loop(runs: list[Run]) -> Phrase:
    template = template_of(runs)
    kind, arguments = (
        (FOR, {"values": [*template.variables.items()]})
        if template.variables
        else (REPEAT, {"count": len(runs)})
    )
    name = common_start(run.name for run in runs)
    return Phrase(
        kind,
        runs[-1].lines[-1].result,
        arguments,
        [*template.body.lines],
        name,
        template.body.entry,
    )
