"""A finished diagram."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import PathLike, write_whole
from dlfc.viz.diagram.canvas.shapes import Group
from dlfc.viz.diagram.canvas.svg import svg_text
from dlfc.viz.style.lettering.missing import warn_of_missing_glyphs


@dataclass(frozen=True, repr=False)
class Figure:
    """Shows itself in a notebook, and `save` writes it to a file."""

    title: str
    picture: Group
    dot: Callable[[], str] | None = None

    def save(self, path: PathLike) -> None:
        """The suffix picks the format: `.svg`, `.png`, `.pdf` or, for a graph, `.dot`."""
        write_whole(path, self._content(Path(path)))

    def _content(self, path: Path) -> bytes:
        match path.suffix.lower():
            case ".svg":
                return self._repr_svg_().encode()
            case ".png" | ".pdf" as suffix:
                from dlfc.viz.diagram.canvas.printing import printed

                content, missing = printed(self.picture, suffix.removeprefix("."))
                warn_of_missing_glyphs(missing)
                return content
            case ".dot" if self.dot:
                return self.dot().encode()
            case ".dot":
                raise Error(
                    "only the graph style can be written as DOT",
                    help="use --style graph, or end the name in .svg, .png or .pdf",
                )
        raise Error(
            f"cannot tell which format {path} should have",
            help="end the name in .svg, .png, .pdf or .dot",
        )

    def _repr_svg_(self) -> str:
        return svg_text(self.picture, self.title)

    def __repr__(self) -> str:
        return f"<Figure of {self.title}>"
