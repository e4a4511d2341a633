"""Giving each scope's phrases labels that are valid and do not clash."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import count

from dlfc.compiler.onnx.importing.names import can_label
from dlfc.compiler.onnx.importing.phrases import CHAIN, GO_TO, Phrase
from dlfc.compiler.onnx.importing.rolling import FOR, REPEAT, outside_loops
from dlfc.compiler.onnx.importing.steps import Step


def labels_for(
    lines: Sequence[Phrase],
    entry: Step | None,
    reserved: Collection[str],
    public: Mapping[Step, str],
) -> dict[Phrase, str]:
    """A phrase gets one if the model named it, or if something refers to it. `public` has the
    names that inputs and outputs must have, and `reserved` those of blocks and variables."""
    phrases = [phrase for line in lines for phrase in outside_loops(line)]
    targets = {p.target for p in phrases if p.kind not in (REPEAT, FOR)} - {entry}
    steps = [phrase for phrase in phrases if phrase.kind not in (CHAIN, GO_TO)]
    wanted = {phrase: public.get(phrase.result) or _wish(phrase, targets) for phrase in steps}
    # A loop or a block names what is inside it, so its own name must begin no other label.
    beginnings = {start for name in wanted.values() for start in _beginnings(name)}
    automatic = {re.sub(r"_?\d+$", "", start) for start in beginnings}
    taken = {*reserved, *public.values()}
    labels = {}
    for phrase, name in wanted.items():
        is_scope = phrase.kind in (REPEAT, FOR) or phrase.kind in reserved
        if not name and is_scope and phrase.kind.lower() in automatic:
            name = f"{phrase.kind.lower()}_loop"
        if name and phrase.result not in public:
            name = f"{name}_rest" if is_scope and name in beginnings else name
            name = _unused(name, taken, beginnings if is_scope else ())
        if name:
            labels[phrase] = name
            taken.add(name)
    return labels


def _wish(phrase: Phrase, targets: Collection[Step | None]) -> str:
    """One that is referred to starts with a letter, so that it cannot be read as a number."""
    name = phrase.name if can_label(phrase.name) else ""
    if phrase.result in targets and not name[:1].isalpha():
        return "shared" if phrase.result.twin else "skip"
    return name


def _beginnings(name: str) -> Iterator[str]:
    return (name[: dot.start()] for dot in re.finditer(r"\.", name))


def _unused(name: str, taken: Collection[str], avoided: Collection[str]) -> str:
    stem = name + "_" * name[-1].isdigit()
    numbered = (f"{stem}{number}" for number in count(2))
    while name in taken or name in avoided or not can_label(name):
        name = next(numbered)
    return name


def public_names(named: Mapping[str, Step], usual: str, taken: Collection[str]) -> dict[Step, str]:
    """Several inputs or outputs keep the file's names, as nearly as labels can."""
    names: dict[Step, str] = {}
    for name, step in named.items() if len(named) > 1 else ():
        word = re.sub(r"\W+", "_", name).strip("_")
        names[step] = _unused(
            word if word[:1].isalpha() else f"{usual}_{word}", {*taken, *names.values()}, ()
        )
    return names
