"""From a graph of steps to lines that read from top to bottom.

At a merge, the longest operand is written first, as ordinary lines, and the others inside the
merge's brackets. Branches that run side by side from one fork all go inside.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from dlfc.compiler.importer.steps import ImportedStep, StepGraph, layer_step
from dlfc.compiler.ir.program import Category

# The kinds of node besides layers and the calls of blocks. GO_TO is a label that stands alone.
CHAIN, GO_TO, REUSE, REPEAT, FOR = "->", "label", "reuse", "repeat", "for"
LOOPS = (REPEAT, FOR)
LONGEST_OPERAND = 6  # steps, unless the branches run side by side
LONGEST_LINE = 5  # nodes


@dataclass(eq=False)
class SourceNode:
    """A node of the syntax tree that will be printed: a layer, a merge (whose parts are chains),
    a chain, a label, a loop, or the call of a block."""

    kind: str
    result: ImportedStep
    arguments: dict[str, Any] = field(default_factory=dict)
    parts: list["SourceNode"] = field(default_factory=list)
    name: str = ""
    target: ImportedStep | None = None  # what a label or `reuse` refers to, or what enters a loop
    mentions: ImportedStep | None = None  # what an argument names, even from inside a loop

    @property
    def calls_block(self) -> bool:
        """Only the names of blocks begin with a capital."""
        return self.kind[0].isupper()

    def walk(self) -> Iterator["SourceNode"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def outside_loops(self) -> Iterator["SourceNode"]:
        """Like `walk`, but without the bodies of loops, which are scopes of their own."""
        yield self
        if self.kind not in LOOPS:
            for part in self.parts:
                yield from part.outside_loops()


def chain(parts: list[SourceNode], result: ImportedStep | None = None) -> SourceNode:
    return SourceNode(CHAIN, result or parts[-1].result, parts=parts)


def lines_of(graph: StepGraph) -> tuple[list[SourceNode], list[ImportedStep]]:
    """The lines after the inputs' declarations, and the steps that own weights in their order."""
    _separate_outputs(graph)
    linearizer = _Linearizer(graph)
    mentioned = [step.label for step in graph.steps() if step.label]
    for step in (*mentioned, *graph.outputs.values()):
        linearizer.write(step)
    return _in_lines(linearizer.nodes, graph), linearizer.owners


def _separate_outputs(graph: StepGraph) -> None:
    """With several outputs, each needs its own label, and therefore its own step."""
    if len(graph.outputs) == 1:
        return
    taken = set(graph.inputs.values())
    for name, step in graph.outputs.items():
        graph.outputs[name] = layer_step("identity", [step]) if step in taken else step
        taken.add(step)


class _Linearizer:
    """Puts the steps in order. `current` is the step whose result is the current value."""

    def __init__(self, graph: StepGraph) -> None:
        steps = graph.steps()
        self.uses = graph.uses()
        self.depths: dict[ImportedStep, int] = {}
        for step in steps:
            self.depths[step] = max((self.depths[source] + 1 for source in step.sources), default=0)
        self.written = set(graph.inputs.values())
        self.current = graph.only_input
        self.originals: dict[ImportedStep, ImportedStep] = {}  # of the steps that share weights
        self.nodes: list[SourceNode] = []
        self.owners: list[ImportedStep] = []

    def write(self, goal: ImportedStep) -> None:
        start, path = self.path_to(goal)
        if path:
            self.nodes += self.go_to(start)
        for step in path:
            node = self.merge(step) if len(step.operands) > 1 else self.layer(step)
            self.nodes.append(node)
            self.current = step

    def path_to(self, step: ImportedStep) -> tuple[ImportedStep, list[ImportedStep]]:
        """The last written step on the way, and the steps after it."""
        path = []
        while step not in self.written:
            path.append(step)
            step = self.fork(step) or max(step.operands, key=self.depths.__getitem__)
        return step, path[::-1]

    def fork(self, merge: ImportedStep) -> ImportedStep | None:
        """Where its operands branch off, if they are plain chains and several have weights."""
        if merge.kind != "concat" and len(merge.operands) <= 2:  # a shortcut is clearer as lines
            return None
        starts, weighted = set(), set()
        for end in merge.sources:
            step = end
            while self.is_private(step):
                if step.weights:
                    weighted.add(end)
                step = step.sources[0]
            starts.add(step)
        return starts.pop() if len(starts) == 1 and len(weighted) > 1 else None

    def is_private(self, step: ImportedStep) -> bool:
        """Whether it needs no label, and so can stand inside a merge's brackets."""
        return len(step.operands) == 1 and self.uses[step] == 1 and not step.shared_with

    def go_to(self, step: ImportedStep) -> list[SourceNode]:
        moves = step is not self.current
        return [SourceNode(GO_TO, step, target=step)] if moves else []

    def merge(self, step: ImportedStep) -> SourceNode:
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
        return SourceNode(step.kind, step, dict(step.arguments), operands)

    def layer(self, step: ImportedStep) -> SourceNode:
        self.written.add(step)
        original = self.originals.setdefault(step.shared_with, step) if step.shared_with else step
        if original is not step:
            return SourceNode(REUSE, step, target=original)
        if step.weights:
            self.owners.append(step)
        arguments = _written_arguments(step)
        return SourceNode(step.kind, step, arguments, name=step.name, mentions=step.label)


def _written_arguments(step: ImportedStep) -> dict[str, Any]:
    """A depthwise convolution says `channels`, and so looks the same at any width."""
    arguments = dict(step.arguments)
    x = step.sources[0] if step.sources else step
    channels = x.shape[x.is_sequence] if x.shape else 0
    if arguments.get("groups") == channels > 1:
        depthwise = [name for name in ("filters", "groups") if arguments.get(name) == channels]
        arguments |= dict.fromkeys(depthwise, "channels")
    return arguments


def _in_lines(nodes: list[SourceNode], graph: StepGraph) -> list[SourceNode]:
    """A step that is referred to ends its line, so that its label cannot seem to mean more."""
    parts = [part for node in nodes for part in node.walk()]
    targets = {each for part in parts for each in (part.target, part.mentions)}
    targets.update(graph.outputs.values())
    lines: list[list[SourceNode]] = []
    for node in nodes:
        last = lines[-1][-1] if lines else None
        ended = last is None or (last.kind != GO_TO and last.result in targets)
        if ended or not _goes_on(lines[-1], node):
            lines.append([])
        lines[-1].append(node)
    return list(map(chain, lines))


def _goes_on(line: list[SourceNode], node: SourceNode) -> bool:
    """A line is one layer with weights, with what prepares its input and what follows from it."""
    if node.kind == GO_TO or len(line) >= LONGEST_LINE:
        return False
    if line[-1].kind == GO_TO:
        return not node.parts
    so_far, category = {_category(each) for each in line}, _category(node)
    if Category.MERGE in so_far:
        return category is Category.ACTIVATION and len(line) == 1
    if category in (Category.ACTIVATION, Category.NORMALIZATION):
        return Category.POOLING not in so_far
    if category is Category.DROPOUT:
        return True
    preparing = {Category.SHAPE, Category.SCALING, Category.DROPOUT}
    return category in preparing and so_far <= preparing


def _category(node: SourceNode) -> Category:
    if node.kind == GO_TO:
        return Category.SHAPE
    return node.result.definition.category
