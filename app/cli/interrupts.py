"""Ctrl-C ends the program at once. Files are written whole or not at all, so none is damaged.

Python's `KeyboardInterrupt` would not do: a compiled library that is being imported may swallow it,
or abort. Only training asks for the exception, because it has an epoch to save.
"""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

INTERRUPTED = 130  # the exit status that shells expect


def take_over() -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # not in a background job
        signal.signal(signal.SIGINT, end_at_once)


def end_at_once(*_: object) -> None:
    # If that module has not been imported yet, nothing has been written.
    files = sys.modules.get("dlfc.compiler.base.files")
    getattr(files, "remove_temporary_folders", lambda: None)()
    with suppress(OSError):  # nobody may be reading it
        os.write(2, b"interrupted\n")
    os._exit(INTERRUPTED)


@contextmanager
def as_exception() -> Iterator[None]:
    """In this block, Ctrl-C raises `KeyboardInterrupt`, but only once, so that saving can end."""
    if signal.getsignal(signal.SIGINT) is not end_at_once:
        yield
        return

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    except KeyboardInterrupt:
        end_at_once(signal.SIGINT, None)
    finally:
        signal.signal(signal.SIGINT, end_at_once)
