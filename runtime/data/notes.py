"""Notes say how something was understood, such as that a photo was cropped.

They go to the logger `dlfc`, which Python shows on standard error unless a program sets it up.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

from dlfc.compiler.base.notation import printable

LOGGER = logging.getLogger("dlfc")
MOST_NOTES = 10
AND_SO_ON = "and so on"

Tell = Callable[[str], None]  # a reader passes its notes to such a function


def note(text: str) -> None:
    LOGGER.warning("note: %s", printable(text))


def first_notes() -> Tell:
    """A folder may give a note for each of its photos, so this passes on only the first few."""
    numbers = count()

    def tell(text: str) -> None:
        if (number := next(numbers)) <= MOST_NOTES:
            note(text if number < MOST_NOTES else AND_SO_ON)

    return tell


@contextmanager
def collected_notes() -> Iterator[list[str]]:
    """A list that gets the notes that are given meanwhile. They are still shown as usual."""
    found: list[str] = []

    def keep(record: logging.LogRecord) -> bool:
        found.append(record.getMessage().removeprefix("note: "))
        return True

    LOGGER.addFilter(keep)
    try:
        yield found
    finally:
        LOGGER.removeFilter(keep)
