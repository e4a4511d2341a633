"""From the values of a step to the sections of its arithmetic."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from dlfc.arithmetic.losses import written_loss
from dlfc.arithmetic.rules import Cells, Index, Working, recurrent_sum, rule_for
from dlfc.arithmetic.step import Step
from dlfc.compiler import ops
from dlfc.compiler.base import limits
from dlfc.compiler.base.notation import printable
from dlfc.compiler.ir import Node
from dlfc.viz.reports.arithmetic import (
    DELTA,
    DELTA_INSIDE,
    GRADIENT,
    UPDATED,
    Cell,
    Formula,
    Line,
    Section,
    Symbol,
    joined,
    written,
)

NOT_WRITTEN = "The arithmetic of this step is not written out."


def cells_of(symbol: Symbol, values: np.ndarray, given: bool = False) -> Cells:
    cells = np.empty(values.shape, object)
    for at in np.ndindex(values.shape):
        cells[at] = Cell(symbol, at, float(values[at]), given)
    return cells


def _symbols(step: Step) -> dict[Node, Symbol]:
    """x is an input, w and b are weights, z is a weighted sum, a is an activation, h is any other
    result and c is a constant. Each letter is numbered in order."""
    counts: Counter[str] = Counter()
    symbols = {}
    for node in step.graph.nodes:
        match node.op:
            case ops.Input():
                letter = "x"
            case ops.Weight(key):
                letter = "b" if key.rpartition(".")[2].startswith("bias") else "w"
            case ops.Linear():
                letter = "z"
            case ops.Activation() | ops.Softmax() | ops.MaskedSoftmax():
                letter = "a"
            case _:
                letter = "h" if node.inputs else "c"
        counts[letter] += 1
        is_only_input = letter == "x" and len(step.graph.inputs) == 1
        symbols[node] = Symbol(letter, None if is_only_input else counts[letter])
    return symbols


class Sheet:
    """The forward pass collects the terms of the chain rule, which the backward pass adds up."""

    def __init__(self, step: Step) -> None:
        self.step, self.symbols = step, _symbols(step)
        self.cells = {
            node: cells_of(symbol, step.values[node], given=not node.inputs)
            for node, symbol in self.symbols.items()
        }
        self.deltas = {
            node: cells_of(replace(self.symbols[node], form=DELTA if node.inputs else GRADIENT), d)
            for node, d in step.deltas.items()
        }
        self.terms: defaultdict[Cell, list[Formula]] = defaultdict(list)
        self.unexplained: set[Node] = set()  # read by an op whose slopes are not written
        self.through_time: dict[Node, Section] = {}
        self.length = 0

    def sections(self, lr: float, updated: Mapping[str, np.ndarray]) -> Iterator[Section]:
        nodes = self.step.graph.nodes
        for node in nodes:
            if not node.inputs:
                lines = [Line(cell) for cell in self.cells[node].flat]
                yield Section(f"Given: {_title(node)}", "", lines)
        for node in nodes:
            if isinstance(node.op, ops.Recurrent) and node.op.cell == "rnn":
                yield self._recurrent(node, node.op)
            elif node.inputs:
                yield self._forward(node)
        if self.step.objective:
            yield self._loss()
            yield from self._learning(lr, updated)

    def _learning(self, lr: float, updated: Mapping[str, np.ndarray]) -> Iterator[Section]:
        nodes = self.step.graph.nodes
        note = "δv is ∂L/∂v: the sum, over the values that read v, of their δ times their slope."
        yield Section("Backward", note, [])
        for node in reversed(nodes):
            if node.inputs and node in self.deltas:
                yield self._backward(f"Backward: {_title(node)}", node)
            if node in self.through_time:
                yield self.through_time[node]
        trained = {n: n.op.key for n in nodes if isinstance(n.op, ops.Weight) and n in self.deltas}
        for node, key in trained.items():
            yield self._backward(f"Gradient: {key}", node)
        for node, key in trained.items():
            new = cells_of(replace(self.symbols[node], form=UPDATED), updated[key])
            cells = zip(new.flat, self.cells[node].flat, self.deltas[node].flat, strict=True)
            lines = [Line(w, written("{} − {} × {}", old, lr, slope)) for w, old, slope in cells]
            yield Section(f"Update: {key}", "", lines)

    def _forward(self, node: Node) -> Section:
        y, lines = self.cells[node], []
        rule = rule_for(node, y, [self.cells[source] for source in node.inputs])
        for at in np.ndindex(y.shape):
            working = rule(at) if rule else Working((), [])
            lines.append(Line(y[at], working.formula))
            self._count(working)
            if node in self.deltas:
                self._pass_back(self.deltas[node][at], working)
        if not rule and node in self.deltas:
            self.unexplained.update(node.inputs)
        return Section(f"Forward: {_title(node)}", "" if rule else NOT_WRITTEN, lines)

    def _pass_back(self, delta: Cell, working: Working) -> None:
        for x, slope in working.slopes:
            self.terms[x].append(written("{} × {}", delta, slope) if slope else (delta,))

    def _recurrent(self, node: Node, op: ops.Recurrent) -> Section:
        """The graph's δh is what comes from outside the cell. The next step adds to it."""
        h, inputs = self.cells[node], [self.cells[source] for source in node.inputs]
        order: list[Index] = sorted(np.ndindex(h.shape), key=lambda at: at[0], reverse=op.reverse)
        sums = {at: recurrent_sum(op, inputs, h, at) for at in order}
        for working in sums.values():
            self._count(working)
        if node in self.step.through_time:
            self._back_through_time(node, sums)
        lines = [Line(h[at], written("tanh({})", sums[at].formula)) for at in order]
        return Section(f"Forward: {_title(node)}", "", lines)

    def _back_through_time(self, node: Node, sums: Mapping[Index, Working]) -> None:
        h, symbol = self.cells[node], replace(self.symbols[node], form=DELTA_INSIDE)
        inside, lines = cells_of(symbol, self.step.through_time[node]), []
        for at in reversed(list(sums)):
            total = joined(" + ", [self.deltas[node][at], *self.terms.pop(h[at], [])])
            lines.append(Line(inside[at], written("({}) × (1 − {}²)", total, h[at])))
            self._pass_back(inside[at], sums[at])
        note = (
            "δzh is the δ of the sum inside the tanh of h. It adds what the next step passes back."
        )
        self.through_time[node] = Section(f"Through time: {_title(node)}", note, lines)

    def _count(self, working: Working) -> None:
        for formula in (working.formula, *(slope for _, slope in working.slopes)):
            self.length += sum(isinstance(part, Cell) for part in formula)
        limits.TRACED_OPERANDS.check(self.length)

    def _loss(self) -> Section:
        step, objective = self.step, self.step.objective
        assert objective and step.loss is not None
        scores, t = objective.scores.result, cells_of(Symbol("t"), step.target, given=True)
        reads_logits = step.output.inputs == (scores,)
        has_p = reads_logits and isinstance(step.output.op, ops.Softmax | ops.Sigmoid)
        p = self.cells[step.output] if has_p else None
        rule, working = written_loss(objective, self.cells[scores], t, p)
        self._count(working)
        for z, slope in working.slopes:
            self.terms[z].append(slope)
        lines = [*map(Line, t.flat), Line(Cell(Symbol("L"), (), step.loss), working.formula)]
        return Section(f"Loss: {objective.loss}", rule, lines)

    def _backward(self, title: str, node: Node) -> Section:
        if node in self.unexplained:
            return Section(title, NOT_WRITTEN, [Line(each) for each in self.deltas[node].flat])
        pairs = zip(self.deltas[node].flat, self.cells[node].flat, strict=True)
        return Section(title, "", [Line(d, joined(" + ", self.terms[x])) for d, x in pairs])


def _title(node: Node) -> str:
    if isinstance(node.op, ops.Weight | ops.Input):
        return printable(node.op.key)
    layer = printable(str(node.origin))
    return layer if node.op.name in layer else f"{layer} ({node.op.name})"
