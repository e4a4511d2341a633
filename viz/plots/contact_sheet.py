"""Rows of small images, each row beside a heading."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from dlfc.viz.plots import Strip
from dlfc.viz.plots.plot import LONGEST_NAME, LONGEST_TITLE, THEME, Plot
from dlfc.viz.style.text import SMALL, safe_text

WIDTH = 6.0  # inches, as are the rest
LARGEST_SIDE, LOWEST_ROW, GAP, CAPTION = 1.3, 0.36, 0.05, 0.22


def contact_sheet(strips: Sequence[Strip], summary: str) -> Plot:
    across = max(len(strip.images) for strip in strips)
    rows, columns = strips[0].images.shape[2:]
    scale = min((WIDTH / across - GAP) / columns, LARGEST_SIDE / rows)
    cell = (scale * columns, scale * rows)
    below = CAPTION if any(strip.captions for strip in strips) else 0
    pitch = (max(cell[0], 4 * below) + GAP, max(cell[1], LOWEST_ROW) + GAP + below)
    size = (across * pitch[0], len(strips) * pitch[1])
    strips = list(map(_with_safe_text, strips))
    return Plot(partial(_paint, strips, cell, pitch), size, safe_text(summary, LONGEST_TITLE))


def _with_safe_text(strip: Strip) -> Strip:
    heading = [safe_text(line, LONGEST_NAME) for line in strip.heading]
    return Strip(heading, strip.images, [safe_text(caption) for caption in strip.captions])


def _black_and_white(strips: Sequence[Strip]) -> tuple[float, float]:
    """One scale for all the images, so that they can be compared."""
    every = np.concatenate([strip.images for strip in strips])
    are_pixels = every.dtype == np.uint8 and every.max() > 1
    return (0, 255) if are_pixels else (float(every.min()), float(every.max()))


def _paint(
    strips: Sequence[Strip], cell: tuple[float, float], pitch: tuple[float, float], figure: Figure
) -> None:
    axes = figure.add_subplot()
    axes.set_axis_off()
    black, white = _black_and_white(strips)
    for row, strip in enumerate(strips):
        top, heading = row * pitch[1], "\n".join(strip.heading)
        axes.text(-2 * GAP, top + cell[1] / 2, heading, size=SMALL, ha="right", va="center")
        for column, image in enumerate(strip.images):
            left = column * pitch[0]
            shades = (image.astype(float) - black) / (white - black or 1)
            colors = np.broadcast_to(shades, (3, *image.shape[1:])).transpose(1, 2, 0)
            axes.imshow(colors, extent=(left, left + cell[0], top + cell[1], top), aspect="auto")
        for column, caption in enumerate(strip.captions):
            place = (column * pitch[0], top + cell[1] + GAP)
            axes.text(*place, caption, size=SMALL, color=THEME.muted, va="top")
    width, height = figure.get_size_inches()
    axes.set(xlim=(0, width), ylim=(height, 0))
