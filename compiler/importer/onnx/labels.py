"""Giving each scope's phrases labels that are valid and do not clash."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import count

from dlfc.compiler.importer.onnx.names import can_label
from dlfc.compiler.importer.onnx.phrases import CHAIN, GO_TO, LOOPS, Phrase
from dlfc.compiler.importer.onnx.steps import Step


def labels_for(
    lines: Sequence[Phrase],
    entry: Step | None,
    reserved: Collection[str],
    public: Mapping[Step, str],
) -> dict[Phrase, str]:
    """A phrase gets one if the model named it, or if something refers to it. `public` has the
    names that inputs and outputs must have, and `reserved` those of blocks and variables."""
    wanted = _wanted(lines, entry, public)
    # A loop or a block names what is inside it, so its own name must begin no other label.
    beginnings = {start for name in wanted.values() for start in _beginnings(name)}
    stems = {re.sub(r"_?\d+$", "", start) for start in beginnings}
    taken = {*reserved, *public.values()}
    labels = {}
    for phrase, name in wanted.items():
        is_scope = phrase.kind in LOOPS or phrase.calls_block
        if not name and is_scope and phrase.kind.lower() in stems:  # so might its automatic one
            name = f"{phrase.kind.lower()}_loop"
        if not name:
            continue
        if phrase.result not in public:
            name = f"{name}_rest" if is_scope and name in beginnings else name
            name = _unused(name, taken, beginnings if is_scope else ())
        labels[phrase] = name
        taken.add(name)
    return labels


def _wanted(
    lines: Sequence[Phrase], entry: Step | None, public: Mapping[Step, str]
) -> dict[Phrase, str]:
    """For each phrase that can have a label, the one that it would like, which may be none."""
    phrases = [phrase for line in lines for phrase in line.outside_loops()]
    targets = {phrase.target for phrase in phrases if phrase.kind not in LOOPS} - {entry}
    return {
        phrase: public.get(phrase.result) or _wish(phrase, targets)
        for phrase in phrases
        if phrase.kind not in (CHAIN, GO_TO)
    }


def _wish(phrase: Phrase, targets: Collection[Step | None]) -> str:
    """One that is referred to starts with a letter, so that it cannot be read as a number."""
    name = phrase.name if can_label(phrase.name) else ""
    if phrase.result in targets and not name[:1].isalpha():
        return "shared" if phrase.result.twin else "skip"
    return name


def _beginnings(name: str) -> Iterator[str]:
    """Of `a.b.c`: `a` and `a.b`."""
    return (name[: dot.start()] for dot in re.finditer(r"\.", name))


def _unused(name: str, taken: Collection[str], avoided: Collection[str]) -> str:
    stem = f"{name}_" if name[-1].isdigit() else name
    numbered = (f"{stem}{number}" for number in count(2))
    while name in taken or name in avoided or not can_label(name):
        name = next(numbered)
    return name


def public_names(named: Mapping[str, Step], usual: str, taken: Collection[str]) -> dict[Step, str]:
    """Several inputs or outputs keep the file's names, as nearly as labels can."""
    if len(named) <= 1:
        return {}
    names: dict[Step, str] = {}
    for name, step in named.items():
        word = re.sub(r"\W+", "_", name).strip("_")
        wish = word if word[:1].isalpha() else f"{usual}_{word}"
        names[step] = _unused(wish, {*taken, *names.values()}, ())
    return names
