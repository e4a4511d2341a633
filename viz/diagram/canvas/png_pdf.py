"""A picture as PNG or PDF, painted by matplotlib.

The whole picture is one artist (matplotlib's word for a thing to draw) that calls the renderer
directly. So the user's style sheets do not apply, and a `$` in a name never starts a formula.
"""

from io import BytesIO
from math import sqrt
from typing import cast

import matplotlib
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from dlfc.viz.diagram.canvas.shapes import DASHES, Group, Outline, Text
from dlfc.viz.style.printing import (
    DOTS_PER_INCH,
    POINTS_PER_INCH,
    SETTINGS,
    UNDATED,
    font_families,
    one_font_warning,
)

PRINT_DOTS_PER_INCH = 600  # what publishers ask of line art with text
MOST_PIXELS = 40_000_000
LONGEST_SIDE = 30_000  # pixels


def printed(picture: Group, file_format: str, printed_width: float | None = None) -> bytes:
    """A picture with a `printed_width`, in points, is scaled to that and has a finer grain."""
    scale = printed_width / picture.bounds.width if printed_width else 1
    width, height = (scale * side / POINTS_PER_INCH for side in picture.bounds[2:])
    usual = PRINT_DOTS_PER_INCH if printed_width else DOTS_PER_INCH
    dots = min(usual, sqrt(MOST_PIXELS / width / height), LONGEST_SIDE / max(width, height))
    content = BytesIO()
    with matplotlib.rc_context(SETTINGS), one_font_warning(file_format):  # type: ignore[arg-type]
        figure = Figure(figsize=(width, height))
        figure.set_layout_engine("none")
        figure.add_artist(_PictureArtist(picture, scale))
        figure.savefig(content, format=file_format, dpi=dots, metadata=UNDATED[file_format])
    return content.getvalue()


class _PictureArtist(Artist):
    def __init__(self, picture: Group, scale: float) -> None:
        super().__init__()
        self.picture, self.scale, self.families = picture, scale, font_families()

    def draw(self, renderer: RendererBase) -> None:
        scale = cast(float, renderer.points_to_pixels(self.scale))
        to_page = Affine2D().translate(0, -self.picture.bounds.height).scale(scale, -scale)
        for shape in self.picture.leaves():
            if isinstance(shape, Text):
                self.write(renderer, shape, to_page)
            else:
                self.trace(renderer, shape, to_page)

    def trace(self, renderer: RendererBase, outline: Outline, to_page: Affine2D) -> None:
        pen = renderer.new_gc()
        pen.set_linewidth(outline.width * self.scale if outline.stroke else 0)
        pen.set_foreground(outline.stroke or "none")
        pen.set_snap(False)
        if outline.dashed:
            pen.set_dashes(0, [length * self.scale for length in DASHES])
        fill = to_rgba(outline.fill) if outline.fill else None
        renderer.draw_path(pen, _path(outline), to_page, fill)
        pen.restore()

    def write(self, renderer: RendererBase, text: Text, to_page: Affine2D) -> None:
        weight = "bold" if text.bold else "normal"
        font = FontProperties(
            family=self.families,
            style="normal",
            weight=weight,
            stretch="normal",
            size=text.size * self.scale,
        )
        if not text.text.isascii():  # matplotlib reports a missing glyph only when it measures text
            renderer.get_text_width_height_descent(text.text, font, ismath=False)
        x, y = to_page.transform((text.bounds.left, text.baseline))
        if renderer.flipy():
            y = renderer.get_canvas_width_height()[1] - y
        pen = renderer.new_gc()
        pen.set_foreground(text.color)
        renderer.draw_text(pen, x, y, text.text, font, angle=0, ismath=False)
        pen.restore()


def _path(outline: Outline) -> Path:
    segments = list(outline.segments())
    points = [point for segment in segments for point in segment]
    codes = [Path.LINETO if len(each) == 1 else Path.CURVE4 for each in segments for _ in each]
    codes[0] = Path.MOVETO
    if outline.closed:
        return Path([*points, points[0]], [*codes, Path.CLOSEPOLY])
    return Path(points, codes)
