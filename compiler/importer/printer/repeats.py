"""Turning the lines that repeat into blocks and loops.

A unit is the lines from a fork to its merge, such as a residual block. Units that recur become
blocks, which compilers call outlining. Then equal neighbours become `repeat`, and neighbours that
differ in a few sizes become `for`. That is loop rerolling, the reverse of unrolling.

Both need one text for several fragments that differ only in their numbers. Anti-unification finds
it: keep what the fragments have in common, and make a variable of each place where they differ.

    conv(64, 1) -> conv(256, 3)
    conv(128, 1) -> conv(512, 3)     become     conv(width, 1) -> conv(4 * width, 3)
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Any, NamedTuple

from dlfc.compiler.importer.printer.labels import common_start
from dlfc.compiler.importer.printer.lines import FOR, REPEAT, REUSE, SourceNode, chain
from dlfc.compiler.importer.steps import ImportedStep, StepGraph

Values = tuple[Any, ...]  # the value that one argument has in each fragment
WIDTH = "width"
LARGEST_FACTOR = 8
LONGEST_BLOCK = 40  # lines
LONGEST_PERIOD = 6  # lines in one iteration of a loop
MOST_LOOP_VARIABLES = 3
PLACES_PER_VARIABLE = 3
BLOCK_NAMES = {"add": "Residual", "mul": "Gate", "concat": "Branches"}


@dataclass(frozen=True)
class Fragment:
    """Some lines in a row, and the value that enters them."""

    lines: Sequence[SourceNode]
    entry: ImportedStep | None

    @property
    def result(self) -> ImportedStep:
        return self.lines[-1].result

    def nodes(self) -> Iterator[SourceNode]:
        return (node for line in self.lines for node in line.walk())

    def form(self) -> Hashable:
        """A key that is equal for fragments that differ only in their sizes."""
        places: dict[ImportedStep | None, int] = {self.entry: -1}
        form = []
        for index, node in enumerate(self.nodes()):
            places.setdefault(node.result, index)
            fixed = [
                (name,) if _is_size(name, value) else (name, value)
                for name, value in node.arguments.items()
            ]
            target = places.get(node.target) if node.target else None
            form.append((node.kind, tuple(fixed), len(node.parts), target, node.mentions))
        return tuple(form)

    def sizes(self) -> list[tuple[str, Any]]:
        arguments = (pair for node in self.nodes() for pair in node.arguments.items())
        return [(name, value) for name, value in arguments if _is_size(name, value)]

    @property
    def name(self) -> str:
        return common_start(node.name for node in self.nodes() if node.name)


def _is_size(name: str, value: object) -> bool:
    """A list of sizes that a layer takes one by one cannot be a variable."""
    is_list = isinstance(value, tuple) and name not in ("sizes", "axes")
    return is_list or (isinstance(value, int) and not isinstance(value, bool))


class SizeSlot(NamedTuple):
    """A size in all the fragments. Sizes with equal roles and values share a variable."""

    role: str
    values: Values


@dataclass(frozen=True)
class Template:
    body: Fragment  # the first fragment, with expressions in the places that differ
    variables: dict[str, Values]


def template_of(fragments: Sequence[Fragment]) -> Template:
    rows = [[value for _, value in fragment.sizes()] for fragment in fragments]
    roles = [_role(name) for name, _ in fragments[0].sizes()]
    places = list(map(SizeSlot, roles, zip(*rows, strict=True)))
    names, formulas = _variables([place for place in places if len(set(place.values)) > 1])
    texts = (formulas.get(place, place.values[0]) for place in places)
    labels = _inner_names(fragments)

    def general(node: SourceNode) -> SourceNode:
        """It meets the nodes in the order of `Fragment.nodes`, as `texts` and `labels` do."""
        arguments = {
            name: next(texts) if _is_size(name, value) else value
            for name, value in node.arguments.items()
        }
        label = next(labels)
        return replace(node, arguments=arguments, name=label, parts=[*map(general, node.parts)])

    body = Fragment([*map(general, fragments[0].lines)], fragments[0].entry)
    return Template(body, {name: place.values for place, name in names.items()})


def _variables(places: list[SizeSlot]) -> tuple[dict[SizeSlot, str], dict[SizeSlot, str]]:
    """The names of the places that become variables, and an expression in them for every place."""
    derived: dict[SizeSlot, tuple[SizeSlot, str]] = {}
    free: list[SizeSlot] = []
    for place in sorted(dict.fromkeys(places), key=_narrowest_first):
        found = ((base, text) for base in free if (text := _in_terms_of(base, place)))
        derived[place] = next(found, (place, "{}"))
        if derived[place][0] is place:
            free.append(place)
    names: dict[SizeSlot, str] = {}
    for base in dict.fromkeys(derived[place][0] for place in places):
        several = sum(other.role == base.role for other in free) > 1
        number = sum(other.role == base.role for other in names) + 1
        names[base] = f"{base.role}{number if several else ''}"
    return names, {place: text.format(names[base]) for place, (base, text) in derived.items()}


def _narrowest_first(place: SizeSlot) -> float:
    """In this order, the narrowest width becomes the variable, and wider ones its multiples."""
    return place.values[0] if place.role == WIDTH else inf


def _role(argument: str) -> str:
    return WIDTH if argument in ("filters", "units") else argument.rstrip("0123456789")


def _in_terms_of(base: SizeSlot, place: SizeSlot) -> str | None:
    """An expression with `{}` for the base: a multiple of a width, or half a kernel as padding."""
    if base.role == place.role == WIDTH:
        factor = min(place.values[0] // base.values[0], LARGEST_FACTOR)
        is_multiple = place.values == tuple(factor * value for value in base.values)
        return f"{factor} * {{}}" if is_multiple else None
    halves = tuple(value // 2 if isinstance(value, int) else None for value in base.values)
    return "{} // 2" if (base.role, place) == ("kernel", SizeSlot("padding", halves)) else None


def _inner_names(fragments: Sequence[Fragment]) -> Iterator[str]:
    """For each node, what is left of its name after its fragment's, if that is the same in all."""
    prefixes = [fragment.name for fragment in fragments]
    for nodes in zip(*(fragment.nodes() for fragment in fragments), strict=True):
        pairs = zip(nodes, prefixes, strict=True)
        rests = {node.name.removeprefix(prefix).lstrip("._") for node, prefix in pairs}
        yield rests.pop() if len(rests) == 1 else ""


# Outlining and rerolling


def with_blocks_and_loops(
    lines: list[SourceNode], graph: StepGraph, loops: bool = True
) -> tuple[dict[str, Template], list[SourceNode]]:
    """The blocks by name, and the network's lines."""
    blocks, lines = _with_blocks(_Lines(lines, graph))
    if not loops:
        return blocks, lines
    lines = _with_loops(_Lines(lines, graph), periods=[1], most_variables=0)
    periods = range(1, LONGEST_PERIOD + 1)
    return blocks, _with_loops(_Lines(lines, graph), periods, MOST_LOOP_VARIABLES)


class _Lines:
    """The lines of a network, with a record of which line refers to which."""

    def __init__(self, lines: list[SourceNode], graph: StepGraph) -> None:
        self.lines = lines
        self.entry = graph.only_input
        # For each step, the line that computes it. The inputs come before the first.
        self.line_of: dict[ImportedStep, int] = dict.fromkeys(graph.inputs.values(), -1)
        self.last_use: dict[ImportedStep, int] = {}  # the last line that refers to each
        self.targets: list[list[ImportedStep]] = []
        self.fixed = set()  # lines with shared weights, whose labels must stay visible
        self.mentioning = set()  # a loop can see the labels outside it, but a block cannot
        for index, line in enumerate(lines):
            for node in line.walk():
                self.line_of.setdefault(node.result, index)
                if node.result.shared_with or node.kind == REUSE:
                    self.fixed.add(index)
                if step := node.mentions:
                    self.mentioning.add(index)
                    self.last_use[step] = index
                    if step.kind == "embedding":  # its label must be that of the layer itself
                        self.fixed.add(self.line_of[step])
                    if step is self.entry:  # inside a loop, `input` is another value
                        self.fixed.add(index)
            self.targets.append([each.target for each in line.outside_loops() if each.target])
            self.last_use.update(dict.fromkeys(self.targets[-1], index))
        self.last_use.update(dict.fromkeys(graph.outputs.values(), len(lines)))

    def fragment(self, span: range) -> Fragment:
        entry = self.lines[span.start - 1].result if span.start else self.entry
        return Fragment(self.lines[span.start : span.stop], entry)

    def is_closed(self, span: range) -> bool:
        """Whether these lines take one value and give one, as a block or a loop's body does."""
        if span.start < 0 or span.stop > len(self.lines) or not self.fixed.isdisjoint(span):
            return False
        fragment = self.fragment(span)
        reads = (step for index in span for step in self.targets[index])
        inner = {node.result for node in fragment.nodes()} - {fragment.entry, fragment.result}
        return (
            fragment.entry is not None
            and all(step is fragment.entry or self.line_of[step] >= span.start for step in reads)
            and all(self.last_use.get(step, 0) < span.stop for step in inner)
        )

    def unit_ending_at(self, last: int) -> range | None:
        """The lines from a merge back to the fork of its operands."""
        start = index = last
        while index >= start and last - start < LONGEST_BLOCK:
            start = min([start, *(self.line_of[step] + 1 for step in self.targets[index])])
            index -= 1
        unit = range(start, last + 1)
        return unit if self.can_be_block(unit) else None

    def can_be_block(self, span: range) -> bool:
        return self.is_closed(span) and self.mentioning.isdisjoint(span)


def _with_blocks(text: _Lines) -> tuple[dict[str, Template], list[SourceNode]]:
    """Each group of units becomes a block, and each of its units a call."""
    groups = _repeated_units(text)
    taken = {index for group in groups for unit in group for index in unit}
    blocks: dict[str, Template] = {}
    lines: list[SourceNode | None] = list(text.lines)  # None keeps the indices valid
    for group in sorted(groups, key=lambda units: units[0].start):
        units = _with_leading_lines(text, group, taken)
        fragments = [text.fragment(unit) for unit in units]
        name, template = _block_name(fragments[0], blocks), template_of(fragments)
        blocks[name] = template
        for number, (unit, fragment) in enumerate(zip(units, fragments, strict=True)):
            arguments = {each: values[number] for each, values in template.variables.items()}
            call = SourceNode(name, fragment.result, arguments, name=fragment.name)
            lines[unit.start : unit.stop] = [chain([call]), *[None] * (len(unit) - 1)]
    return blocks, list(filter(None, lines))


def _repeated_units(text: _Lines) -> list[list[range]]:
    """Groups of units of one form, of which none overlap. An outer unit wins over those in it."""
    by_form: dict[Hashable, list[range]] = defaultdict(list)
    for index, line in enumerate(text.lines):
        if line.parts[0].kind in BLOCK_NAMES and (unit := text.unit_ending_at(index)):
            by_form[text.fragment(unit).form()].append(unit)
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
    free = all(unit.start not in taken and text.can_be_block(unit) for unit in longer)
    if not free or len({text.fragment(unit).form() for unit in longer}) > 1:
        return units
    if not any(node.result.weights for node in text.lines[longer[0].start].parts):
        return units
    taken.update(unit.start for unit in longer)
    return _with_leading_lines(text, longer, taken)


def _block_name(fragment: Fragment, blocks: dict[str, Template]) -> str:
    merge = fragment.lines[-1].parts[0]
    has_weights = any(node.result.weights for node in merge.walk() if node.arguments)
    stem = "Projection" if merge.kind == "add" and has_weights else BLOCK_NAMES[merge.kind]
    names = (stem, *(f"{stem}{number}" for number in range(2, len(blocks) + 2)))
    return next(name for name in names if name not in blocks)


def _with_loops(text: _Lines, periods: Sequence[int], most_variables: int) -> list[SourceNode]:
    lines: list[SourceNode] = []
    start = 0
    while start < len(text.lines):
        options = (_iterations(text, start, period, most_variables) for period in periods)
        fragments = max(options, key=_line_count)
        lines.append(chain([_loop(fragments)]) if fragments else text.lines[start])
        start += _line_count(fragments) or 1
    return lines


def _line_count(fragments: list[Fragment]) -> int:
    return sum(len(fragment.lines) for fragment in fragments)


def _iterations(text: _Lines, start: int, period: int, most_variables: int) -> list[Fragment]:
    """The fragments of `period` lines from here on that have one form, if they are worth a loop."""
    fragments: list[Fragment] = []
    differing: set[int] = set()  # places; one variable may serve several
    span = range(start, start + period)
    while text.is_closed(span):
        fragment = text.fragment(span)
        if fragments:
            read_later = fragment.entry and text.last_use.get(fragment.entry, 0) >= span.stop
            if read_later or fragment.form() != fragments[0].form():
                break
            pairs = enumerate(zip(fragment.sizes(), fragments[0].sizes(), strict=True))
            differing.update(place for place, (size, first) in pairs if size != first)
            if len(differing) > PLACES_PER_VARIABLE * most_variables:
                break
        fragments.append(fragment)
        span = range(span.stop, span.stop + period)
    return fragments if len(fragments) > 1 and _is_worth_a_loop(fragments, most_variables) else []


def _is_worth_a_loop(fragments: list[Fragment], most_variables: int) -> bool:
    variables = len(template_of(fragments).variables)
    if variables > most_variables or (variables and len(fragments) < 3):
        return False
    # A few layers with names of their own read better under those names.
    names = [fragment.name for fragment in fragments]
    loses_names = any(names) and not common_start(names) and len(fragments) < 4
    return not loses_names or any(node.calls_block for node in fragments[0].nodes())


def _loop(fragments: list[Fragment]) -> SourceNode:
    template, name = template_of(fragments), common_start(fragment.name for fragment in fragments)
    body, result = template.body, fragments[-1].result
    if template.variables:
        values = list(template.variables.items())
        return SourceNode(FOR, result, {"values": values}, list(body.lines), name, body.entry)
    return SourceNode(REPEAT, result, {"count": len(fragments)}, list(body.lines), name, body.entry)
