"""Keeping Python's garbage collector out of the compiler's way.

A compiler makes many small objects that all stay alive. The collector would go through them again
and again, each time finding nothing, and a large network would take longer than its size explains.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def no_collection() -> Iterator[None]:
    """Of callers that overlap, the one that turned the collector off turns it on again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
