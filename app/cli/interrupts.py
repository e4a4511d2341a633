"""Ctrl-C as one `KeyboardInterrupt`, raised where the program can bear it."""

import signal
import sys
import time
from types import FrameType

INTERRUPTED = 130
CLEANING_UP = 1.0  # seconds in which another Ctrl-C would only cut the saving short


class _Handler:
    def __init__(self) -> None:
        self.quiet_until = 0.0

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if time.monotonic() < self.quiet_until:
            return
        if importing := _outermost_import(frame):
            # A compiled library that is loading would swallow the exception, or abort.
            self.interrupt_after(importing)
        else:
            self.interrupt()

    def interrupt(self) -> None:
        self.quiet_until = time.monotonic() + CLEANING_UP
        raise KeyboardInterrupt

    def interrupt_after(self, call: FrameType) -> None:
        def watch(frame: FrameType, event: str, result: object) -> None:
            if frame is call and event == "return":
                self.interrupt()  # which also makes Python drop this watcher

        sys.setprofile(watch)


def _outermost_import(frame: FrameType | None) -> FrameType | None:
    found = None
    while frame:
        found = frame if frame.f_code.co_filename == "<frozen importlib._bootstrap>" else found
        frame = frame.f_back
    return found


def take_over() -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # not in a background job
        signal.signal(signal.SIGINT, _Handler())


def interrupted() -> SystemExit:
    from dlfc.cli import terminal  # not above: this file must load before anything slow does

    terminal.note("interrupted")
    return SystemExit(INTERRUPTED)


def ignore() -> None:
    """For Python's own way out, on which an exception could only be printed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
