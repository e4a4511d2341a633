"""One order for a network's layers, and how alike two layers are."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from math import log2

import numpy as np
from numpy.typing import NDArray

from dlfc.compiler.analysis.alignment.sequences import NEVER
from dlfc.compiler.analysis.alignment.settings import WIDTHS, kind_of, settings_of
from dlfc.compiler.ir.program import Category, Layer, Program, Scope

COMMUTATIVE = ("add", "mul")
LOOK_BACK = 8  # layers, to order two branches of one length

# The points that two layers of one category get for each thing that they have in common.
POINTS = {
    "category": 10,
    "kind": 15,
    "options": 10,  # its settings but the width
    "settings": 15,
    "resolution": 15,
    "shape": 5,
    "sources": 5,  # their kinds
    "readers": 5,
    "scope": 10,
    "tail": 20,  # both come after the last merge and outside any block, as a final norm does
    "head": 40,  # both are the last layer with weights
    "label": 170,
}
# No number of such points is worth as much as being the same layer. So names cannot outvote what
# the layers do, as they would after an insertion has renumbered them all.
MOST_POINTS = 235
SAME_POINTS = {"same": 240, "operands": 4, "block": 5, "label": 5, "tail": 3}
# ResNet-18's blocks have become others in ResNet-50. Their layers should find partners in the block
# that took their place, even though a later block has an equal convolution.
REPLACED_POINTS = 150
LONGEST_REPLACED = 24  # layers
GAP_POINTS = 25
POINT = 100_000  # an equal name is worth 1, and so only breaks ties


class Side:
    """One of the two networks, without its `identity` layers, which only hold labels."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.layers = [x for x in program.layers.values() if x.kind != "identity"]
        self.settings = {layer: settings_of(layer) for layer in self.layers}
        self.depths: dict[Layer, int] = {}
        self.sources: dict[Layer, list[Layer]] = {}
        self.readers: dict[Layer, list[Layer]] = {layer: [] for layer in self.layers}
        stands_for: dict[Layer, Layer] = {}
        for layer in program.layers.values():
            sources = [stands_for[source] for source in layer.sources]
            stands_for[layer] = layer if layer in self.settings else sources[0]
            if layer in self.settings:
                self._add(layer, sources)
        self.outputs = [stands_for[layer] for layer in program.outputs.values()]

    def _add(self, layer: Layer, sources: list[Layer]) -> None:
        if layer.kind in COMMUTATIVE:
            sources.sort(key=self._branch, reverse=True)
        self.sources[layer] = sources
        deepest = max((self.depths[source] for source in sources), default=0)
        self.depths[layer] = deepest + layer.is_weighted
        for source in sources:
            self.readers[source].append(layer)

    def _chain(self, last: Layer) -> list[Layer]:
        """A layer and a few before it, along their first operands."""
        chain = [last]
        while len(chain) < LOOK_BACK and self.sources[chain[-1]]:
            chain.append(self.sources[chain[-1]][0])
        return chain

    def _branch(self, last: Layer) -> tuple[object, ...]:
        """What orders the operands of a sum: the branch with the most weighted layers comes first.
        What is likeliest to be inserted counts last, so that an edit seldom swaps two branches."""
        chain = self._chain(last)
        texts = {layer: f"{kind_of(layer)} {self.settings[layer]}" for layer in chain}
        weighted = [texts[x] for x in chain if x.is_weighted]
        activations = [texts[x] for x in chain if x.category is Category.ACTIVATION]
        return self.depths[last], weighted[:1], activations[:1], list(texts.values())

    @cached_property
    def order(self) -> list[Layer]:
        """Each layer after its operands, depth first from the outputs. It follows from the graph
        alone, and not from the order in which the branches were written."""
        done: dict[Layer, None] = {}
        roots = [*self._encoders(), *self.outputs, *self.layers]
        pending = [(layer, False) for layer in reversed(roots)]
        while pending:
            layer, is_ready = pending.pop()
            if is_ready:
                done[layer] = None
            elif layer not in done:
                pending += [(layer, True), *((x, False) for x in reversed(self.sources[layer]))]
        return list(done)

    def _encoders(self) -> Iterator[Layer]:
        """What cross-attention reads. It goes first, or it would lie inside its first reader."""
        for layer in self.layers:
            if layer.kind == "attend":
                queries, _, values = self.sources[layer]
                read, own = self.sources[values][:1], self._chain(queries)
                yield from (each for each in read if each not in own)

    @cached_property
    def blocks(self) -> dict[Layer, str]:
        """The name of the innermost block around each layer that is in one."""
        found = {}
        pending = [(self.program.root, "")]
        while pending:
            scope, block = pending.pop()
            for child in scope.children:
                if isinstance(child, Scope):
                    pending.append((child, child.block_name or block))
                elif block:
                    found[child] = block
        return found

    def identity(self, layer: Layer) -> Hashable:
        """Equal for layers that do the same, whatever the size of the network's input."""
        settings = tuple(self.settings[layer].items())
        return kind_of(layer), settings, self._width(layer), self._resolution(layer)

    def _width(self, layer: Layer) -> int | None:
        return None if layer in self._growing else layer.result.type.features

    @cached_property
    def _growing(self) -> set[Layer]:
        """The layers that only hand on the width of a `concat`. In a dense block it grows at each
        step, so an equal width elsewhere is chance, and says nothing of where a layer belongs."""
        found: set[Layer] = set()
        for layer in self.layers:
            has_own_width = any(name in self.settings[layer] for name in WIDTHS)
            follows = any(source in found for source in self.sources[layer])
            if layer.kind == "concat" or (follows and not has_own_width):
                found.add(layer)
        return found

    @cached_property
    def _halvings(self) -> dict[Layer, int]:
        """How often the sides have been halved so far. A border that a kernel takes is not one."""
        found: dict[Layer, int] = {}
        for layer in self.layers:
            source = max(self.sources[layer], key=self.depths.__getitem__, default=layer)
            found[layer] = found.get(source, 0)
            if len(source.shape) == len(layer.shape) > 1:
                old, new = (x.result.type.size / x.result.type.features for x in (source, layer))
                found[layer] += round(log2(old / new) / (len(layer.shape) - 1))
        return found

    def _resolution(self, layer: Layer) -> Hashable:
        return len(layer.shape), self._halvings[layer] if len(layer.shape) > 1 else 0

    @cached_property
    def stretches(self) -> dict[Hashable, list[Layer]]:
        """The layers from one merge to the next and its activation, such as a residual block.
        The key is the merge's resolution and its number among the merges of that resolution."""
        found: dict[Hashable, list[Layer]] = {}
        counts: Counter[Hashable] = Counter()
        run: list[Layer] = []
        for layer in self.order:
            if found and not run and layer.category is Category.ACTIVATION:
                next(reversed(found.values())).append(layer)
                continue
            run.append(layer)
            if layer.kind in ("add", "concat"):  # a `mul` is a gate within a block
                counts[resolution := self._resolution(layer)] += 1
                found[resolution, counts[resolution]], run = run, []
        return found

    def traits(self, other: "Side") -> list[dict[str, Hashable]]:
        """What is compared of each layer, in order. None is equal to nothing."""
        head = next((layer for layer in reversed(self.order) if layer.is_weighted), None)
        known = {tuple(map(kind_of, run)) for run in other.stretches.values()}
        replaced = {
            layer: place
            for place, run in self.stretches.items()
            if len(run) <= LONGEST_REPLACED and tuple(map(kind_of, run)) not in known
            for layer in run
        }
        merged = sum(map(len, self.stretches.values())) or len(self.order)
        tail = {layer: True for layer in self.order[merged:] if layer not in self.blocks}
        return [
            self._traits(x, x is head) | {"replaced": replaced.get(x), "tail": tail.get(x)}
            for x in self.order
        ]

    def _traits(self, layer: Layer, is_head: bool) -> dict[str, Hashable]:
        kind, settings, sources = kind_of(layer), self.settings[layer], self.sources[layer]
        scope, _, local = layer.name.rpartition(".")
        readers = sorted(map(kind_of, self.readers[layer]))
        return {
            "category": layer.category,
            "kind": kind,
            "options": (kind, *(item for item in settings.items() if item[0] not in WIDTHS)),
            "settings": (kind, *settings.items()),
            "resolution": self._resolution(layer),
            "shape": layer.shape,
            "sources": tuple(map(kind_of, sources)),
            "readers": tuple(readers) if layer.is_weighted else None,  # others follow their source
            "operands": tuple((kind_of(x), self._width(x)) for x in sources),
            "head": is_head or None,
            "scope": scope or None,
            "block": self.blocks.get(layer),
            "label": None if re.fullmatch(rf"{layer.kind}_?\d*|\d+", local) else local,
            "same": self.identity(layer),
            "name": layer.name,
        }


class Similarity:
    """Scores pairs of layers. Each trait is turned into a number, so that NumPy can compare it."""

    def __init__(self, old: Side, new: Side) -> None:
        self.numbers: dict[Hashable, int] = {}
        traits = old.traits(new)
        self.names = list(traits[0])
        self.old, self.new = self._numbered(traits, -1), self._numbered(new.traits(old), -2)
        self.points, self.same_points = (
            np.array([table.get(name, 0) for name in self.names]) for table in (POINTS, SAME_POINTS)
        )
        # One `relu` is much like another, so it says less about where a layer belongs.
        self.units = [
            POINT if layer.weights or layer.category is Category.MERGE else POINT // 2
            for layer in old.order
        ]

    def _numbered(self, layers: Sequence[dict[str, Hashable]], none: int) -> NDArray[np.int64]:
        number = self.numbers.setdefault
        return np.array(
            [
                [none if x is None else number(x, len(self.numbers)) for x in traits.values()]
                for traits in layers
            ]
        )

    def scores(self, old: int, new: range) -> NDArray[np.int64]:
        equal = self.new[new.start : new.stop] == self.old[old]
        has = dict(zip(self.names, equal.T, strict=True))
        alike = np.minimum(equal @ self.points, MOST_POINTS)
        points = np.where(has["same"], equal @ self.same_points, alike)
        points += REPLACED_POINTS * has["replaced"]
        return np.where(has["category"], points * self.units[old] + has["name"], NEVER)
