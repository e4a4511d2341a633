"""What `explore` says in the terminal, and its page should say too."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dlfc.cli import terminal
from dlfc.compiler.base.diagnostics import Diagnostic, Error
from dlfc.compiler.base.notation import printable
from dlfc.runtime.data.notes import AND_SO_ON
from dlfc.viz.explorer import Page


class Remarks:
    """The page may be mailed, so they name the `files` without their folders."""

    def __init__(self, files: Sequence[Path], *, forgiving: bool) -> None:
        self._files, self._forgiving = files, forgiving
        self._notes: list[str] = []
        self._cautions: list[str] = []

    def note(self, notes: Sequence[str], other_photos: Sequence[str]) -> None:
        """Leave out those about the photos that the page does not show."""
        others = tuple(f"{printable(path)}: " for path in other_photos)
        self._notes += [x for x in notes if x != AND_SO_ON and not x.startswith(others)]

    @contextmanager
    def or_else(self, consequence: str) -> Iterator[None]:
        """While a network is edited, a file that no longer fits it must not stop the page."""
        try:
            yield
        except Error as error:
            if not self._forgiving:
                raise
            cause = error.diagnostics[0].message
            terminal.show_diagnostics([Diagnostic(f"{consequence}: {cause}", severity="warning")])
            self._cautions.append(f"warning: {consequence}: {cause}")

    def added_to(self, page: Page) -> Page:
        page = page.with_notes(*map(self._without_folders, self._notes))
        return Page({**page.data, "cautions": list(map(self._without_folders, self._cautions))})

    def _without_folders(self, text: str) -> str:
        for path in sorted(self._files, key=lambda path: -len(str(path))):
            if path.name:
                text = text.replace(printable(str(path)), printable(path.name))
        return text
