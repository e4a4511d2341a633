"""From a graph of steps to lines that read downwards.

At a merge, the longest operand is written first, as ordinary lines, and the others inside the
merge's brackets. Branches that run side by side from one fork all go inside.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from dlfc.compiler.importer.onnx.names import short_names
from dlfc.compiler.importer.onnx.steps import Flow, Step, layer_step
from dlfc.compiler.ir.program import Category

# The kinds of phrase besides layers and the calls of blocks. GO_TO is a label that stands alone.
CHAIN, GO_TO, REUSE, REPEAT, FOR = "->", "label", "reuse", "repeat", "for"
LOOPS = (REPEAT, FOR)
LONGEST_OPERAND = 6  # steps, unless the branches run side by side
LONGEST_LINE = 5  # phrases


@dataclass(eq=False)
class Phrase:
    """A layer; a merge, whose parts are chains; a chain; a label; a loop; or a block's call."""

    kind: str
    result: Step
    arguments: dict[str, Any] = field(default_factory=dict)
    parts: list["Phrase"] = field(default_factory=list)
    name: str = ""
    target: Step | None = None  # what a label or `reuse` refers to, or what enters a loop

    @property
    def calls_block(self) -> bool:
        """Only the names of blocks begin with a capital."""
        return self.kind[0].isupper()

    def walk(self) -> Iterator["Phrase"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def outside_loops(self) -> Iterator["Phrase"]:
        """The same, but a loop's body is a scope of its own, and is left out."""
        yield self
        if self.kind not in LOOPS:
            for part in self.parts:
                yield from part.outside_loops()


def chain(parts: list[Phrase], result: Step | None = None) -> Phrase:
    return Phrase(CHAIN, result or parts[-1].result, parts=parts)


def lines_of(flow: Flow) -> tuple[list[Phrase], list[Step]]:
    """The lines after the inputs' declarations, and the steps that own weights in their order."""
    _separate_outputs(flow)
    writer = _Writer(flow)
    for step in flow.outputs.values():
        writer.write(step)
    return _in_lines(writer.phrases, flow), writer.owners


def _separate_outputs(flow: Flow) -> None:
    """Each of several needs a label, and so a step, of its own."""
    if len(flow.outputs) == 1:
        return
    taken = set(flow.inputs.values())
    for name, step in flow.outputs.items():
        flow.outputs[name] = layer_step("identity", [step]) if step in taken else step
        taken.add(step)


class _Writer:
    """`current` is the step whose result the next line would take without a label."""

    def __init__(self, flow: Flow) -> None:
        steps = flow.steps()
        self.uses = flow.uses()
        self.names = short_names(steps)
        self.depths: dict[Step, int] = {}
        for step in steps:
            self.depths[step] = max((self.depths[source] + 1 for source in step.sources), default=0)
        self.written = set(flow.inputs.values())
        self.current = flow.only_input
        self.originals: dict[Step, Step] = {}  # of each set of twins, the one that came first
        self.phrases: list[Phrase] = []
        self.owners: list[Step] = []

    def write(self, goal: Step) -> None:
        start, path = self.path_to(goal)
        if path:
            self.phrases += self.go_to(start)
        for step in path:
            phrase = self.merge(step) if len(step.sources) > 1 else self.layer(step)
            self.phrases.append(phrase)
            self.current = step

    def path_to(self, step: Step) -> tuple[Step, list[Step]]:
        """The last written step on the way, and the steps after it."""
        path = []
        while step not in self.written:
            path.append(step)
            step = self.fork(step) or max(step.sources, key=self.depths.__getitem__)
        return step, path[::-1]

    def fork(self, merge: Step) -> Step | None:
        """Where its operands part, if they are plain chains and several of them have weights."""
        if merge.kind != "concat" and len(merge.sources) <= 2:  # a shortcut reads better downwards
            return None
        starts, working = set(), set()
        for end in merge.sources:
            step = end
            while self.is_private(step):
                if step.weights:
                    working.add(end)
                step = step.sources[0]
            starts.add(step)
        return starts.pop() if len(starts) == 1 and len(working) > 1 else None

    def is_private(self, step: Step) -> bool:
        """Whether it needs no label, and so can stand inside a merge's brackets."""
        return len(step.sources) == 1 and self.uses[step] == 1 and not step.twin

    def go_to(self, step: Step) -> list[Phrase]:
        moves = step is not self.current
        return [Phrase(GO_TO, step, target=step)] if moves else []

    def merge(self, step: Step) -> Phrase:
        for source in step.sources:
            _, path = self.path_to(source)
            short = len(path) <= LONGEST_OPERAND or self.fork(step)
            if not short or not all(map(self.is_private, path)):
                self.write(source)
        operands = []
        for source in step.sources:
            start, path = self.path_to(source)
            operands.append(chain([*self.go_to(start), *map(self.layer, path)], source))
        self.written.add(step)
        return Phrase(step.kind, step, parts=operands)

    def layer(self, step: Step) -> Phrase:
        self.written.add(step)
        original = self.originals.setdefault(step.twin, step) if step.twin else step
        if original is not step:
            return Phrase(REUSE, step, target=original)
        if step.weights:
            self.owners.append(step)
        return Phrase(step.kind, step, _written_arguments(step), name=self.names[step])


def _written_arguments(step: Step) -> dict[str, Any]:
    """A depthwise convolution says `channels`, and so looks the same at any width."""
    arguments = dict(step.arguments)
    channels = step.sources[0].shape[0] if step.sources and step.sources[0].shape else 0
    if arguments.get("groups") == channels > 1:
        depthwise = [name for name in ("filters", "groups") if arguments.get(name) == channels]
        arguments |= dict.fromkeys(depthwise, "channels")
    return arguments


def _in_lines(phrases: list[Phrase], flow: Flow) -> list[Phrase]:
    """A step that is referred to ends its line, so that its label cannot seem to mean more."""
    targets = {part.target for phrase in phrases for part in phrase.walk()}
    targets.update(flow.outputs.values())
    lines: list[list[Phrase]] = []
    for phrase in phrases:
        last = lines[-1][-1] if lines else None
        ended = last is None or (last.kind != GO_TO and last.result in targets)
        if ended or not _goes_on(lines[-1], phrase):
            lines.append([])
        lines[-1].append(phrase)
    return list(map(chain, lines))


def _goes_on(line: list[Phrase], phrase: Phrase) -> bool:
    """A line is one layer with weights, with what prepares its input and what follows from it."""
    if phrase.kind == GO_TO or len(line) >= LONGEST_LINE:
        return False
    if line[-1].kind == GO_TO:
        return not phrase.parts
    so_far, category = {_category(each) for each in line}, _category(phrase)
    if Category.MERGE in so_far:
        return category is Category.ACTIVATION and len(line) == 1
    if category in (Category.ACTIVATION, Category.NORMALIZATION):
        return Category.POOLING not in so_far
    if category is Category.DROPOUT:
        return True
    preparing = {Category.SHAPE, Category.SCALING, Category.DROPOUT}
    return category in preparing and so_far <= preparing


def _category(phrase: Phrase) -> Category:
    if phrase.kind == GO_TO:
        return Category.SHAPE
    return phrase.result.definition.category
