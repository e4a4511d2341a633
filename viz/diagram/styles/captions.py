"""The few lines that name a layer where there is no card to hold them."""

from dlfc.viz.diagram.canvas.shapes import Shape, Text
from dlfc.viz.diagram.model import wording
from dlfc.viz.diagram.model.parts import Part
from dlfc.viz.diagram.styles.palette import Palette
from dlfc.viz.diagram.styles.rows import with_repeats

LINE = 16  # characters; captions stand side by side, so a long line widens the whole figure


def caption_lines(part: Part, title: str, palette: Palette) -> list[Shape]:
    """The title, the settings and the riders, and the counts."""
    theme = palette.theme
    settings = []
    if not part.children:
        settings = [*part.lead.details, *map(wording.rider, part.shown_riders)]
        if len(title) > LINE and part.lead.kernel:
            title, _, sizes = title.partition(" ")
            settings.insert(0, sizes)
    lines = [with_repeats(Text(title, theme.ink), part, theme.paper, theme.wire)]
    lines += [Text(words, theme.muted) for words in wording.wrapped(settings, ", ", LINE)]
    if part.shares:
        palette.explain_sharing()
        lines.append(Text("shared", theme.shared, bold=True))
    elif part.params:
        palette.explain("parameters", Text("bold", theme.ink, bold=True))
        lines.append(Text(f"{part.params:,}", theme.ink, bold=True))
        if len({copy.params for copy in part.copies}) == 1:
            lines.append(Text(f"{part.copies[0].params:,} each", theme.muted))
    shares = palette.share(part).split(", ")
    return lines + [Text(words, theme.ink) for words in shares if words]
