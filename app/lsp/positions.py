"""Between our offsets, which count characters, and the protocol's lines and columns.

A column counts the units of the encoding that the editor chose. `😀` is one character, two units
of UTF-16 and four of UTF-8. Only LF, CR and CRLF end a line, as in a `Source`.
"""

from dataclasses import dataclass

from lsprotocol import types

from dlfc.compiler.base.source import Source, Span

# For each of the protocol's encodings: Python's codec, and the bytes of one unit.
CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


@dataclass(frozen=True)
class Positions:
    source: Source
    encoding: str
    mark: str = ""  # the byte-order mark that the editor counts and the source has dropped

    def position(self, offset: int) -> types.Position:
        offset = min(offset, len(self.source.text))
        line = Span(self.source, offset, offset).line - 1
        before = self.source.text[self.source.line_starts[line] : offset]
        return types.Position(line, self._units(before if line else self.mark + before))

    def range(self, span: Span) -> types.Range:
        return types.Range(self.position(span.start), self.position(span.end))

    def offset(self, position: types.Position) -> int:
        """A column past the end of its line means that end."""
        if position.line >= len(self.source.line_starts):
            return len(self.source.text)
        codec, size = CODECS[self.encoding]
        units = max(0, position.character - (0 if position.line else self._units(self.mark)))
        line = self.source.line_text(position.line + 1).encode(codec, "replace")
        before = line[: units * size].decode(codec, "ignore")
        return self.source.line_starts[position.line] + len(before)

    def end_of_line(self, line: int) -> types.Position:
        """`line` counts from 1, as a span's does."""
        return self.position(self.source.line_starts[line - 1] + len(self.source.line_text(line)))

    def _units(self, text: str) -> int:
        codec, size = CODECS[self.encoding]
        return len(text.encode(codec, "replace")) // size
