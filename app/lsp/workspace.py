"""The files that the editor has open, those on disk, and their analyses."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from lsprotocol import types
from pygls import uris

from dlfc.compiler.base.diagnostics import Edit, Error
from dlfc.compiler.base.source import Source, Span
from dlfc.compiler.frontend.editing import Analysis, analyze
from dlfc.compiler.frontend.loader import read_text
from dlfc.lsp.positions import Positions


@dataclass
class Workspace:
    encoding: str = "utf-16"
    roots: list[Path] = field(default_factory=list)  # the folders that the editor has opened
    buffers: dict[Path, str] = field(default_factory=dict)  # they win over the disk
    _uris: dict[Path, str] = field(default_factory=dict)  # as the editor spells them
    # Each analysis, with the text of every file that it asked for; None if it could not be read.
    _analyses: dict[Path, tuple[Analysis, dict[Path, str | None]]] = field(default_factory=dict)

    def path(self, uri: str) -> Path:
        """A buffer that was never saved has no path, so its URI serves as one."""
        path = Path(uris.to_fs_path(uri) or uri)
        self._uris[path] = uri
        return path

    def uri(self, path: Path) -> str:
        return self._uris.get(path) or path.absolute().as_uri()

    def read(self, path: Path) -> str:
        return self.buffers[path] if path in self.buffers else read_text(path)

    def _text(self, path: Path) -> str | None:
        with suppress(OSError, Error):
            return self.read(path)
        return None

    def analysis(self, path: Path) -> Analysis:
        """It is made again only when one of its files has changed, in the editor or on disk."""
        if path in self._analyses:
            analysis, texts = self._analyses[path]
            if all(self._text(each) == text for each, text in texts.items()):
                return analysis
        texts = {path: self._text(path)}

        def read(used: Path) -> str:
            texts[used] = self._text(used)
            return texts[used] or self.read(used)

        analysis = analyze(str(path), texts[path] or "", read)
        self._analyses[path] = analysis, texts
        return analysis

    def close(self, path: Path) -> None:
        self.buffers.pop(path, None)
        self._analyses.pop(path, None)

    def in_context(self, path: Path) -> tuple[Analysis, Source]:
        """A file of blocks has no shapes of its own. An open network that uses it lends them."""
        own = self.analysis(path)
        for other in () if own.file.network else map(self.analysis, self.buffers):
            if other.file.network and (source := other.sources.get(str(path))):
                return other, source
        return own, own.file.source

    def programs_with(self, path: Path) -> list[Analysis]:
        """Those of a file, and of every file that uses it or may do so."""
        nearby = dict.fromkeys((path, *self.buffers, *self._files_above(path)))
        uses = re.compile(r"^\W*use\b", re.IGNORECASE | re.MULTILINE)
        likely = (each for each in nearby if each == path or uses.search(self._text(each) or ""))
        analyses = {each: self.analysis(each) for each in likely}
        return [found for each, found in analyses.items() if path in self._analyses[each][1]]

    def _files_above(self, path: Path) -> Iterator[Path]:
        """`use` only leads downwards, so a file's users lie in its folder or in one above."""
        tops = [*self.roots, *(each.parent for each in self.buffers), path.parent]
        for folder in path.parents if path.is_absolute() else ():
            if any(folder.is_relative_to(top) for top in tops):
                yield from sorted(each for each in folder.glob("*.dl") if each.is_file())

    # Places

    def positions(self, source: Source) -> Positions:
        has_mark = self.buffers.get(Path(source.name), "").startswith("\ufeff")
        return Positions(source, self.encoding, "\ufeff" if has_mark else "")

    def location(self, span: Span) -> types.Location:
        uri = self.uri(Path(span.source.name))
        return types.Location(uri, self.positions(span.source).range(span))

    def text_edit(self, edit: Edit) -> types.TextEdit:
        """New lines end as the file's others do."""
        text = edit.text
        if "\n" in text and "\r\n" in (self._text(Path(edit.span.source.name)) or ""):
            text = text.replace("\n", "\r\n")
        return types.TextEdit(self.location(edit.span).range, text)

    def workspace_edit(self, edits: Iterable[Edit]) -> types.WorkspaceEdit:
        changes: dict[str, list[types.TextEdit]] = {}
        for edit in edits:
            uri = self.uri(Path(edit.span.source.name))
            changes.setdefault(uri, []).append(self.text_edit(edit))
        return types.WorkspaceEdit(changes=changes)
