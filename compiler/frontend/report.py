"""Collecting errors, so that one run reports several of them, and each cause only once."""

from dlfc.compiler.base.diagnostics import Diagnostic, Error
from dlfc.compiler.base.limits import LimitError
from dlfc.compiler.base.source import Span

MOST_ERRORS = 20


class AlreadyReportedError(Exception):
    """Something cannot be evaluated, because of an error that is already in the report."""


class _ReportFullError(Exception):
    pass


class ErrorReport:
    """On leaving a `with` block, raises everything that was added as one `Error`."""

    def __init__(self) -> None:
        self._found: dict[object, Diagnostic] = {}
        self._refused: set[Span] = set()

    def __bool__(self) -> bool:
        return bool(self._found)

    def add(self, error: Error) -> None:
        if isinstance(error, LimitError):
            raise error
        for diagnostic in error.diagnostics:
            self._found.setdefault(diagnostic.cause or diagnostic.span, diagnostic)
        if len(self._found) >= MOST_ERRORS:
            raise _ReportFullError

    def refuse(self, span: Span) -> None:
        """Mark a piece of the source as wrong, so that lowering skips it without a second error."""
        self._refused.add(span)

    def stop_if_refused(self, span: Span) -> None:
        if self._refused and span in self._refused:
            raise AlreadyReportedError

    def __enter__(self) -> "ErrorReport":
        return self

    def __exit__(self, kind: object, raised: BaseException | None, traceback: object) -> None:
        if raised and not isinstance(raised, Error | AlreadyReportedError | _ReportFullError):
            return
        found = sorted(self._found.values(), key=lambda d: d.span.reading_order() if d.span else ())
        found += raised.diagnostics if isinstance(raised, Error) else []
        if found:
            raise Error.of(found) from None
