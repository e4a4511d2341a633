"""Labels as class numbers. Those that are text are numbered in the order of their sorted names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import listed, shorten
from dlfc.runtime.data.notes import Tell

WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")  # of `seg_train` or `PassengerId`


def class_name(label: str) -> str:
    """An accent can be stored with its letter or after it, and a space in several ways."""
    return unicodedata.normalize("NFC", " ".join(label.split()))


def folded(name: str) -> str:
    """What `Yes`, `YES` and `yes.` have in common. The single letters `A` and `a` stay apart."""
    plain = unicodedata.normalize("NFKC", class_name(name)).removesuffix(".") or name
    return plain.casefold() if len(plain) > 1 else plain


def usual_spellings(counts: Mapping[str, int], known: Sequence[str] = ()) -> dict[str, str]:
    """For each name, the spelling of it that the weights know, or else the commonest."""
    usual: dict[str, str] = {}
    for name in (*known, *sorted(counts, key=lambda each: (-counts[each], each))):
        usual.setdefault(folded(name), name)
    kept = set(known)  # older weights may have learned two spellings as two classes
    return {name: name if name in kept else usual[folded(name)] for name in counts}


def classes_of(labels: Iterable[str], source: str, tell: Tell) -> tuple[str, ...]:
    """A typing error in a label makes a class of its own, so the likely ones are pointed out."""
    sizes: Counter[str] = Counter()
    for label, count in Counter(labels).items():
        sizes[class_name(label)] += count
    classes = tuple(sorted(sizes))
    spellings: dict[str, list[str]] = {}
    for name in classes:
        spellings.setdefault(_bare(name), []).append(name)
    if alike := [name for names in spellings.values() if len(names) > 1 for name in names]:
        tell(f"{source}: {quoted(alike)} are spelled nearly alike, but are separate classes")
    if single := [name for name in classes if sizes[name] == 1]:
        tell(f"{source} has only one sample of {quoted(single)}")
    return classes


def _bare(name: str) -> str:
    """Without case, spacing or punctuation. Signs stay: A+ and A-, or <=5 and >5, differ."""
    return (
        re.sub(r"[^\w+\-<>=≤≥≠±%#*!]", "", unicodedata.normalize("NFKC", name).casefold()) or name
    )


def class_numbers(labels: Sequence[str], classes: Sequence[str], source: str) -> np.ndarray:
    by_name = {name: number for number, name in enumerate(classes)}
    names = {label: class_name(label) for label in set(labels)}
    if unknown := sorted(set(names.values()) - set(classes)):
        raise Error(
            f"{source} has {'a class' if len(unknown) == 1 else 'classes'} "
            f"that the training samples lack: {quoted(unknown)}",
            notes=[f"the training classes are {quoted(classes)}"],
        )
    return np.array([by_name[names[label]] for label in labels], np.int64)


def is_one_hot(targets: np.ndarray) -> bool:
    """Whether each row is a single 1 among 0s."""
    zeros_and_ones = targets.ndim == 2 and ((targets == 0) | (targets == 1)).all()
    return bool(zeros_and_ones and (targets.sum(axis=1) == 1).all())


def quoted(names: Iterable[str]) -> str:
    return listed((f"`{shorten(str(name), 30)}`" for name in names), most=16)
