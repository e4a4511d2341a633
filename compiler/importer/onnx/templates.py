"""One piece of text for several runs of lines that differ only in their numbers.

This is anti-unification: line the runs up, keep what they have in common, and make a variable of
each place where they differ.

    conv(64, 1) -> conv(256, 3)
    conv(128, 1) -> conv(512, 3)     become     conv(width, 1) -> conv(4 * width, 3)
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Any, NamedTuple

from dlfc.compiler.importer.onnx.names import common_start
from dlfc.compiler.importer.onnx.phrases import Phrase
from dlfc.compiler.importer.onnx.steps import Step

Column = tuple[Any, ...]  # one place's value in each run
WIDTH = "width"
LARGEST_FACTOR = 8


@dataclass(frozen=True)
class Run:
    """Some lines in a row, and the value that enters them."""

    lines: Sequence[Phrase]
    entry: Step | None

    @property
    def result(self) -> Step:
        return self.lines[-1].result

    def phrases(self) -> Iterator[Phrase]:
        return (phrase for line in self.lines for phrase in line.walk())

    def form(self) -> Hashable:
        """Equal for runs that differ only in their sizes."""
        places: dict[Step | None, int] = {self.entry: -1}
        form = []
        for index, phrase in enumerate(self.phrases()):
            places.setdefault(phrase.result, index)
            fixed = [
                (name,) if _is_size(name, value) else (name, value)
                for name, value in phrase.arguments.items()
            ]
            target = places.get(phrase.target) if phrase.target else None
            form.append((phrase.kind, tuple(fixed), len(phrase.parts), target))
        return tuple(form)

    def sizes(self) -> list[tuple[str, Any]]:
        arguments = (pair for phrase in self.phrases() for pair in phrase.arguments.items())
        return [(name, value) for name, value in arguments if _is_size(name, value)]

    @property
    def name(self) -> str:
        return common_start(phrase.name for phrase in self.phrases() if phrase.name)


def _is_size(name: str, value: object) -> bool:
    """A list of sizes that a layer takes one by one cannot be a variable."""
    is_list = isinstance(value, tuple) and name not in ("sizes", "axes")
    return is_list or (isinstance(value, int) and not isinstance(value, bool))


class Place(NamedTuple):
    """Where a size stands in the runs. Places that are equal in both ways are one."""

    role: str
    values: Column


@dataclass(frozen=True)
class Template:
    body: Run  # the first run, with expressions in the places that differ
    variables: dict[str, Column]


def template_of(runs: Sequence[Run]) -> Template:
    columns = list(zip(*([value for _, value in run.sizes()] for run in runs), strict=True))
    places = [
        Place(_role(name), column)
        for (name, _), column in zip(runs[0].sizes(), columns, strict=True)
    ]
    names, formulas = _variables([place for place in places if len(set(place.values)) > 1])
    texts = (formulas.get(place, place.values[0]) for place in places)
    labels = _inner_names(runs)

    def general(phrase: Phrase) -> Phrase:
        """It meets the phrases in the order of `Run.phrases`, as `texts` and `labels` do."""
        arguments = {
            name: next(texts) if _is_size(name, value) else value
            for name, value in phrase.arguments.items()
        }
        label = next(labels)
        return replace(phrase, arguments=arguments, name=label, parts=[*map(general, phrase.parts)])

    body = Run([*map(general, runs[0].lines)], runs[0].entry)
    return Template(body, {name: place.values for place, name in names.items()})


def _variables(places: list[Place]) -> tuple[dict[Place, str], dict[Place, str]]:
    """The names of the places that become variables, and an expression in them for every place."""
    derived: dict[Place, tuple[Place, str]] = {}
    free: list[Place] = []
    for place in sorted(dict.fromkeys(places), key=_narrowest_first):
        found = ((base, text) for base in free if (text := _in_terms_of(base, place)))
        derived[place] = next(found, (place, "{}"))
        if derived[place][0] is place:
            free.append(place)
    names: dict[Place, str] = {}
    for base in dict.fromkeys(derived[place][0] for place in places):
        several = sum(other.role == base.role for other in free) > 1
        number = sum(other.role == base.role for other in names) + 1
        names[base] = f"{base.role}{number if several else ''}"
    return names, {place: text.format(names[base]) for place, (base, text) in derived.items()}


def _narrowest_first(place: Place) -> float:
    """So that the narrowest width becomes the variable, and the wider ones its multiples."""
    return place.values[0] if place.role == WIDTH else inf


def _role(argument: str) -> str:
    return WIDTH if argument in ("filters", "units") else argument.rstrip("0123456789")


def _in_terms_of(base: Place, place: Place) -> str | None:
    """An expression with `{}` for the base: a multiple of a width, or half a kernel as padding."""
    if base.role == place.role == WIDTH:
        factor = min(place.values[0] // base.values[0], LARGEST_FACTOR)
        is_multiple = place.values == tuple(factor * value for value in base.values)
        return f"{factor} * {{}}" if is_multiple else None
    halves = tuple(value // 2 if isinstance(value, int) else None for value in base.values)
    return "{} // 2" if (base.role, place) == ("kernel", Place("padding", halves)) else None


def _inner_names(runs: Sequence[Run]) -> Iterator[str]:
    """For each phrase, what is left of its name after its run's, if that is the same in all."""
    prefixes = [run.name for run in runs]
    for phrases in zip(*(run.phrases() for run in runs), strict=True):
        pairs = zip(phrases, prefixes, strict=True)
        rests = {phrase.name.removeprefix(prefix).lstrip("._") for phrase, prefix in pairs}
        yield rests.pop() if len(rests) == 1 else ""
