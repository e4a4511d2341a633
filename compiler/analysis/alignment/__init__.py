"""Which layer of one network stands for which of another, and what has changed between them.

`settings.py` says what a layer does, however it was written. `similarity.py` puts each graph in one
order and scores pairs of layers, and `sequences.py` finds the best alignment of the two orders.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass
from enum import Enum

from dlfc.compiler.analysis.alignment.sequences import Aligner
from dlfc.compiler.analysis.alignment.settings import kind_of
from dlfc.compiler.analysis.alignment.similarity import (
    COMMUTATIVE,
    GAP_POINTS,
    POINT,
    Side,
    Similarity,
)
from dlfc.compiler.base.collector import no_collection
from dlfc.compiler.ir.program import Category, Layer, Program

Partners = dict[Layer, Layer]  # for a layer of the old network, that of the new one
Change = tuple[str, Hashable, Hashable]  # what has changed, from what, and to what


class Status(Enum):
    SAME = "same"
    RESIZED = "resized"  # the layer is as it was, but its input has another size
    CHANGED = "changed"
    ADDED = "added"
    REMOVED = "removed"


@dataclass(frozen=True, eq=False)
class Pair:
    old: Layer | None
    new: Layer | None
    changes: tuple[Change, ...] = ()

    @property
    def layer(self) -> Layer:
        layer = self.new or self.old
        assert layer
        return layer

    @property
    def status(self) -> Status:
        if not (self.old and self.new):
            return Status.ADDED if self.new else Status.REMOVED
        if self.changes:
            return Status.CHANGED
        old, new = ((x.shape, x.params, x.macs) for x in (self.old, self.new))
        return Status.SAME if old == new else Status.RESIZED


@no_collection()
def align(old_program: Program, new_program: Program) -> list[Pair]:
    """Every layer of both networks once, in the order in which the new one was written."""
    old, new = Side(old_program), Side(new_program)
    partners = _partners(old, new)
    _add_moved(old, new, partners)
    wiring = _Wiring(old, new, partners)
    removed_after: dict[Layer | None, list[Layer]] = defaultdict(list)
    previous = None
    for layer in old.layers:
        previous = partners.get(layer, previous)
        if layer not in partners:
            removed_after[previous].append(layer)
    pairs = [Pair(layer, None) for layer in removed_after[None]]
    for layer in new.layers:
        before = wiring.former.get(layer)
        pairs.append(Pair(before, layer, tuple(wiring.changes(before, layer)) if before else ()))
        pairs += (Pair(each, None) for each in removed_after[layer])
    return pairs


def _partners(old: Side, new: Side) -> Partners:
    if _skeleton(old) == _skeleton(new) and _is_rescaled(old, new):
        return dict(zip(old.order, new.order, strict=True))
    aligner = Aligner(Similarity(old, new).scores, GAP_POINTS * POINT)
    pairs = aligner.align(*(list(map(side.identity, side.order)) for side in (old, new)))
    return {old.order[i]: new.order[j] for i, j in pairs}


def _is_rescaled(old: Side, new: Side) -> bool:
    """Whether the widths differ through a `-D`, or by one factor. Then 64, 128 against 128, 256 is
    two wider layers, and not one that has gone and another that has come."""
    if [x.text for x in old.program.sources] == [x.text for x in new.program.sources]:
        return True
    pairs = zip(old.order, new.order, strict=True)
    factors = {a.result.type.features / b.result.type.features for a, b in pairs if a.is_weighted}
    return len(factors - {1}) <= 1


def _skeleton(side: Side) -> list[Hashable]:
    """The kinds, the names and the wiring."""
    place = {layer: index for index, layer in enumerate(side.order)}
    return [
        (kind_of(layer), layer.name, *(place[source] for source in side.sources[layer]))
        for layer in side.order
    ]


def _add_moved(old: Side, new: Side, partners: Partners) -> None:
    """Two branches that have changed places cannot both be in an alignment of sequences. So a layer
    without an equal partner gets one that does the same to the partners of its operands."""
    former = {after: before for before, after in partners.items()}
    settled = {b for a, b in partners.items() if old.identity(a) == new.identity(b)}
    free: dict[Hashable, list[Layer]] = defaultdict(list)
    for layer in reversed(new.order):
        if layer not in settled:
            free[new.identity(layer), *new.sources[layer]].append(layer)
    for layer in old.order:
        key = old.identity(layer), *map(partners.get, old.sources[layer])
        if partners.get(layer) not in settled and free.get(key):
            equal = free[key].pop()
            if layer in partners:
                del former[partners[layer]]
            if equal in former:
                del partners[former[equal]]
            partners[layer], former[equal] = equal, layer


class _Wiring:
    """Compares partners. A layer that reads an inserted layer has not changed because of that."""

    def __init__(self, old: Side, new: Side, partners: Partners) -> None:
        self.old, self.new, self.partners = old, new, partners
        self.former = {after: before for before, after in partners.items()}
        self.old_ends, self.new_ends = _kept_ends(old, partners), _kept_ends(new, self.former)
        self.old_outputs = {self.old_ends[layer] for layer in old.outputs}
        self.new_outputs = {self.new_ends[layer] for layer in new.outputs}

    def changes(self, before: Layer, after: Layer) -> Iterator[Change]:
        if kind_of(before) != kind_of(after):
            yield "kind", kind_of(before), kind_of(after)
        old, new = self.old.settings[before], self.new.settings[after]
        yield from ((x, old[x], new[x]) for x in new if x in old and old[x] != new[x])
        if after.category is Category.INPUT and before.shape != after.shape:
            yield "shape", before.shape, after.shape
        if self._is_rewired(before, after):
            yield "reads", _names(self.old.sources[before]), _names(self.new.sources[after])
        if bool(before.shares) != bool(after.shares):
            yield "shared", bool(before.shares), bool(after.shares)
        was_output, is_output = before in self.old_outputs, after in self.new_outputs
        if was_output != is_output and (before in self.old.outputs or after in self.new.outputs):
            yield "output", was_output, is_output

    def _is_rewired(self, before: Layer, after: Layer) -> bool:
        ends = (self.old_ends[source] for source in self.old.sources[before])
        old = [end and self.partners[end] for end in ends]
        new = [self.new_ends[source] for source in self.new.sources[after]]
        if after.kind in COMMUTATIVE:
            return sorted(map(id, old)) != sorted(map(id, new))
        return old != new


def _kept_ends(side: Side, kept: Collection[Layer]) -> dict[Layer, Layer | None]:
    """For each layer, the nearest that has a partner: itself, or one along its first operands."""
    ends: dict[Layer, Layer | None] = {}
    for layer in side.layers:
        sources = side.sources[layer]
        ends[layer] = layer if layer in kept else ends[sources[0]] if sources else None
    return ends


def _names(layers: list[Layer]) -> tuple[str, ...]:
    return tuple(layer.name for layer in layers)
