"""Rolling up an `nn.RNN` that PyTorch's newer exporter has written out step by step.

    P = X·W + b;   h₀ = tanh(c + P[0]);   hₜ = tanh(hₜ₋₁·U + c + P[t])

becomes ONNX's RNN, and each hₜ one step of its result. The direction that reads backwards has the
same form, on P with its steps reversed.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from onnx import NodeProto, helper

from dlfc.compiler.importer.onnx.call import KnownTensor
from dlfc.compiler.importer.onnx.operators.resizing import TO_THE_END


@dataclass
class _Chain:
    source: str  # X
    projected: str  # P
    weights: list[str]  # W and b, and later U and c
    start: np.ndarray  # the constant that is added at the first step
    backwards: bool
    states: list[str] = field(default_factory=list)  # in the order of reading


class _Finder:
    def __init__(self, nodes: Sequence[NodeProto], stored: Mapping[str, KnownTensor]) -> None:
        self.stored, self.made_by = stored, {node.output[0]: node for node in nodes if node.output}

    def operands(self, name: str, op_type: str) -> list[str]:
        node = self.made_by.get(name)
        return list(node.input) if node and node.op_type == op_type else []

    def dense(self, name: str) -> tuple[str, list[str]] | None:
        """The x, and the W and b, of x·W + b."""
        total = self.operands(name, "Add")
        product = self.operands(total[0], "MatMul") if total else []
        is_stored = product and product[1] in self.stored and total[1] in self.stored
        return (product[0], [product[1], total[1]]) if is_stored else None

    def step(self, name: str) -> tuple[str, int] | None:
        """The P and the t of P[t]."""
        squeezed = self.operands(name, "Squeeze")
        cut = self.operands(squeezed[0], "Slice") if squeezed else []
        numbers = [
            self.stored[n].array.tolist() for n in (*cut[1:], *squeezed[1:]) if n in self.stored
        ]
        if len(numbers) != 4 or numbers[1:] != [[numbers[0][0] + 1], [0], [0]]:
            return None
        return cut[0], numbers[0][0]

    def unreversed(self, name: str) -> str:
        cut = self.operands(name, "Slice")
        numbers = [self.stored[n].array.tolist() for n in cut[1:] if n in self.stored]
        to_the_start = len(numbers) == 4 and numbers.pop(1)[0] <= -TO_THE_END
        return cut[0] if to_the_start and numbers == [[-1], [0], [-1]] else name

    def chains(self, nodes: Sequence[NodeProto]) -> list[_Chain]:
        found: list[_Chain] = []
        ending_at: dict[str, _Chain] = {}
        for node in nodes:
            total = self.operands(node.input[0], "Add") if node.op_type == "Tanh" else []
            if not (picked := total and self.step(total[1])):
                continue
            (projected, t), earlier = picked, self.dense(total[0])
            in_order = self.unreversed(projected)
            if total[0] in self.stored and (first := self.dense(in_order)):
                start = self.stored[total[0]].array
                chain = _Chain(first[0], projected, first[1], start, in_order != projected)
                found.append(chain)
            elif earlier and earlier[0] in ending_at:
                chain = ending_at.pop(earlier[0])
                if chain.projected != projected or chain.weights[2:] not in ([], earlier[1]):
                    continue
                chain.weights[2:] = earlier[1]
            else:
                continue
            if t == len(chain.states):
                chain.states.append(node.output[0])
                ending_at[node.output[0]] = chain
        return [chain for chain in found if self.starts_from_zero(chain)]

    def starts_from_zero(self, chain: _Chain) -> bool:
        """Then h·U + c is just c at the first step."""
        bias = self.stored[chain.weights[3]].array if chain.weights[3:] else None
        is_long = len(chain.states) > 1 and chain.start.ndim == 3
        return is_long and bool((chain.start == bias).all())


def has_unrolled_cells(nodes: Sequence[NodeProto]) -> bool:
    """Whether some tanh reads a sum with a slice. It takes no constants to tell."""
    finder = _Finder(nodes, {})
    sums = (finder.operands(x.input[0], "Add") for x in nodes if x.op_type == "Tanh" and x.input)
    squeezed = (finder.operands(each[-1], "Squeeze") for each in sums if each)
    return any(finder.operands(each[0], "Slice") for each in squeezed if each)


def rolled_up(nodes: Sequence[NodeProto], stored: dict[str, KnownTensor]) -> list[NodeProto]:
    """The new nodes. Their constants are added to `stored`."""
    chains = _Finder(nodes, stored).chains(nodes)
    replaced: dict[str, list[NodeProto]] = {}
    for chain in chains:
        alike = (
            x for x in chains if (x.source, len(x.states)) == (chain.source, len(chain.states))
        )
        if not chain.backwards:
            sides = [chain, *(x for x in alike if x.backwards)][:2]
            replaced.update(_as_one_node(sides, nodes, stored))
    return [new for node in nodes for new in replaced.get(next(iter(node.output), ""), [node])]


def _as_one_node(
    sides: list[_Chain], nodes: Sequence[NodeProto], stored: dict[str, KnownTensor]
) -> Iterator[tuple[str, list[NodeProto]]]:
    """The nodes that take the place of each state, and of the `Concat` of all of one direction."""
    first, length = sides[0].states[0], len(sides[0].states)

    def constant(role: str, array: np.ndarray) -> str:
        name = f"{first}/{role}"
        stored[name] = KnownTensor(array, stored_as=name)
        return name

    w, b, u, c = (np.stack([stored[x.weights[i]].array for x in sides]) for i in range(4))
    arrays = {
        "Wx": w.swapaxes(1, 2),
        "Rh": u.swapaxes(1, 2),
        "Bias": np.concatenate([b, c], axis=1),
    }
    # With the count of its steps as its length, a cell that skips some is refused.
    operands = [
        *(constant(role, x) for role, x in arrays.items()),
        constant("steps", np.array([length])),
    ]
    direction, states = "bidirectional" if sides[1:] else "forward", f"{first}/states"
    cell = helper.make_node("RNN", [sides[0].source, *operands], [states], direction=direction)
    yield sides[0].projected, [cell, next(x for x in nodes if sides[0].projected in x.output)]
    for side, chain in enumerate(sides):
        own = [states, constant(f"side{side}", np.array(side))]
        names = chain.states[::-1] if chain.backwards else chain.states
        for t, name in enumerate(names):
            steps = helper.make_node("Gather", own, [f"{name}/steps"], axis=1)
            step = [f"{name}/steps", constant(f"step{t}", np.array([t]))]
            yield name, [steps, helper.make_node("Gather", step, [name], axis=0)]
        for node in nodes:
            is_along_time = [each.i for each in node.attribute] == [0]
            if node.op_type == "Concat" and is_along_time and list(node.input) == names:
                yield node.output[0], [helper.make_node("Gather", own, node.output, axis=1)]
