"""The texts of the named sets `reviews` and `dates`, which are made from seeds."""

from collections.abc import Callable, Sequence
from datetime import date, timedelta

import numpy as np

Random = np.random.RandomState  # whose numbers are the same in every release of NumPy
Pair = tuple[str, str]  # a text, and its class or its translation

SUBJECTS = ("film", "plot", "acting", "music", "ending", "script", "cast", "dialogue")
PRAISE = ("good", "great", "clever", "moving", "funny", "gripping", "charming", "superb")
BLAME = ("bad", "dull", "silly", "boring", "clumsy", "tedious", "awful", "weak")
NEGATIONS = ("not", "never", "hardly", "far from")
DEGREES = ("", "", "very", "really", "quite")
OPENINGS = ("", "", "i think", "honestly,", "for me,", "to be fair,")
VERDICTS = ("negative", "positive")

MONTHS = "January February March April May June July August September October November December"
WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
FIRST_DAY, DAYS = date(1950, 1, 1), 36_525  # a hundred years
# None of them is ambiguous: with slashes the month comes first, and with dots the day.
SPELLINGS = (
    "{d} {month} {y}",
    "{month} {d}, {y}",
    "{mon} {d} {y}",
    "{d:02}-{mon}-{y}",
    "{month} {nth}, {y}",
    "the {nth} of {month} {y}",
    "{weekday}, {d} {mon} {y}",
    "{wkd} {month} {d} {y}",
    "{m}/{d}/{y}",
    "{d:02}.{m:02}.{y}",
)


def reviews() -> tuple[list[Pair], list[Pair]]:
    """The training and the test samples. Each is there once, so no test sample is trained on."""
    random = Random(0)
    found: dict[str, str] = {}
    while len(found) < 5_000:
        is_positive = len(found) % 2
        found.setdefault(_review(random, bool(is_positive)), VERDICTS[is_positive])
    samples = list(found.items())
    return samples[:4_000], samples[4_000:]


def _review(random: Random, is_positive: bool) -> str:
    """What follows `but` decides, and a negation turns it round. Both verdicts use each word
    equally often, and the two halves can be swapped, so only the order tells them apart."""
    pick = _picker(random)
    first, second = (_opinion(random, liked) for liked in (not is_positive, is_positive))
    return " ".join(f"{pick(OPENINGS)} {first}, but {second}.".split())


def _opinion(random: Random, liked: bool) -> str:
    pick, is_negated = _picker(random), bool(random.randint(2))
    adjective = pick(PRAISE if liked != is_negated else BLAME)
    return f"the {pick(SUBJECTS)} was {pick(NEGATIONS if is_negated else DEGREES)} {adjective}"


def dates() -> tuple[list[Pair], list[Pair]]:
    """The training and the test samples. Each day is there once, in one of its spellings."""
    random = Random(0)
    days = [FIRST_DAY + timedelta(int(number)) for number in random.permutation(DAYS)[:12_000]]
    samples = [(_spelled(day, _picker(random)(SPELLINGS)), day.isoformat()) for day in days]
    return samples[:10_000], samples[10_000:]


def _spelled(day: date, spelling: str) -> str:
    """Not by `strftime`, whose names follow the user's locale."""
    month, weekday = MONTHS.split()[day.month - 1], WEEKDAYS.split()[day.weekday()]
    ending = "th" if 11 <= day.day <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(day.day % 10, "th")
    names = {"month": month, "mon": month[:3], "weekday": weekday, "wkd": weekday[:3]}
    return spelling.format(y=day.year, m=day.month, d=day.day, nth=f"{day.day}{ending}", **names)


def _picker(random: Random) -> Callable[[Sequence[str]], str]:
    return lambda choices: choices[random.randint(len(choices))]
