"""Labelled points on a plane, over the regions that a classifier gives to each class."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil, sqrt

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import counted, times
from dlfc.viz.plots.plot import THEME, Plot, class_names
from dlfc.viz.style.text import safe_text
from dlfc.viz.style.theme import SERIES_COLORS

Classifier = Callable[[np.ndarray], np.ndarray]

RESOLUTION = 300  # grid points along each axis
PADDING = 0.1  # around the points, as a fraction of their spread
SIDE = 4.4  # inches
# Markers, scaled to look equally large. With ten colours, they can tell seventy classes apart.
MARKERS = (("o", 1), ("^", 1.2), ("s", 0.9), ("D", 0.85), ("v", 1.2), ("P", 1.2), ("X", 1.2))
PALEST, DEEPEST = 0.05, 0.36  # a region's colour is pale, so that its points stand out
MANY_POINTS = 3_000  # more points than this are one image, which keeps the file small
ROUNDS = 12  # many points are drawn in rounds, so that no class hides the others
LEGEND_ROWS = 20
LONGEST_AXIS_NAME = 48


@dataclass(frozen=True)
class Regions:
    """A classifier's probabilities at each point of a grid on the plane."""

    xs: np.ndarray
    ys: np.ndarray
    probabilities: np.ndarray  # by y, x and class

    @property
    def class_count(self) -> int:
        return int(self.probabilities.shape[-1])

    @property
    def predictions(self) -> np.ndarray:
        return np.asarray(self.probabilities.argmax(axis=-1))

    @property
    def confidence(self) -> np.ndarray:
        """0 where the two likeliest classes tie, which is on a boundary, and 1 for certainty."""
        second, first = np.moveaxis(np.sort(self.probabilities)[..., -2:], -1, 0)
        return np.asarray(first - second)

    def margin(self, label: int) -> np.ndarray:
        """A class's log probability minus the largest other one. It is 0 on the boundary.

        Probabilities jump at a sharp boundary, but their logarithms change evenly, so a line
        interpolated between the places of the grid has no steps.
        """
        own = self.probabilities[..., label]
        rival = np.delete(self.probabilities, label, axis=-1).max(axis=-1)
        tiny = np.finfo(np.float32).tiny
        return np.asarray(np.log(own + tiny) - np.log(rival + tiny))


def regions_around(points: np.ndarray, classifier: Classifier) -> Regions:
    xs, ys = (_places(values) for values in points.T)
    grid = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    found = np.asarray(classifier(grid.astype(np.float32)), float)
    if found.ndim != 2 or len(found) != len(grid) or found.shape[1] < 2:
        raise Error(
            "a decision boundary needs the probabilities of two or more classes at each point",
            help=f"{len(grid)} points gave a result of shape {times(found.shape)}",
        )
    if not np.isfinite(found).all():
        raise Error("cannot draw a decision boundary: some probabilities are not finite")
    return Regions(xs, ys, found.clip(0, 1).reshape(RESOLUTION, RESOLUTION, -1))


def _places(values: np.ndarray) -> np.ndarray:
    low, high = values.min(), values.max()
    margin = PADDING * ((high - low) or max(abs(high), 1))
    return np.linspace(low - margin, high + margin, RESOLUTION)


def decision_boundary(
    classifier: Classifier,
    points: np.ndarray,
    labels: np.ndarray,
    classes: Sequence[str] | None,
    axis_names: Sequence[str] | None,
) -> Plot:
    points, labels = np.asarray(points, float), np.asarray(labels)
    axis_names = ("x₁", "x₂") if axis_names is None else axis_names
    _check(points, labels, axis_names)
    regions = regions_around(points, classifier)
    if not np.isin(labels, range(regions.class_count)).all():
        raise Error(f"the labels must be whole numbers from 0 to {regions.class_count - 1}")
    names = class_names(classes, regions.class_count)
    axis_names = [safe_text(str(name), LONGEST_AXIS_NAME) for name in axis_names]
    summary = f"{counted(len(points), 'point')} · the deeper the shade, the surer the prediction"
    paint = partial(_paint, regions, points, labels, names, axis_names)
    return Plot(paint, (SIDE, SIDE), summary)


def _check(points: np.ndarray, labels: np.ndarray, axis_names: Sequence[str]) -> None:
    if points.shape[1:] != (2,) or not points.size:
        raise Error(f"a decision boundary needs N×2 points, and not {times(points.shape)}")
    if not np.isfinite(points).all():
        raise Error("cannot draw a decision boundary: some points are not finite")
    if labels.shape != (len(points),):
        raise Error(f"{counted(len(points), 'point')} need one label each")
    if len(axis_names) != 2:
        raise Error(f"a plane has 2 axes to name, and not {len(axis_names)}")


def _paint(
    regions: Regions,
    points: np.ndarray,
    labels: np.ndarray,
    names: list[str],
    axis_names: list[str],
    figure: Figure,
) -> None:
    axes = figure.add_subplot(xlabel=axis_names[0], ylabel=axis_names[1])
    _shade(axes, regions)
    _draw_boundary(axes, regions, over_points=len(points) > MANY_POINTS)
    _draw_points(axes, points, labels)
    axes.locator_params(nbins=6)
    axes.legend(
        [_dots(np.empty((0, 2)), label, 7.5) for label in range(len(names))],
        names,
        title="class",
        alignment="left",
        loc="upper left",
        bbox_to_anchor=(1.03, 1),
        borderaxespad=0,
        handlelength=1,
        ncols=ceil(len(names) / LEGEND_ROWS),
    )


def _color(label: int) -> str:
    return SERIES_COLORS[label % len(SERIES_COLORS)]


def _shade(axes: Axes, regions: Regions) -> None:
    colors = np.array([to_rgb(_color(label)) for label in range(regions.class_count)])
    paper = np.array(to_rgb(THEME.paper))
    depth = PALEST + (DEEPEST - PALEST) * regions.confidence[..., np.newaxis]
    axes.imshow(
        paper + depth * (colors[regions.predictions] - paper),
        extent=(regions.xs[0], regions.xs[-1], regions.ys[0], regions.ys[-1]),
        origin="lower",
        aspect="auto",
        interpolation="bilinear",
    )


def _draw_boundary(axes: Axes, regions: Regions, over_points: bool) -> None:
    # The last region needs no outline, since its neighbours' outlines already surround it.
    for label in np.unique(regions.predictions)[:-1]:
        axes.contour(
            regions.xs,
            regions.ys,
            regions.margin(label),
            levels=[0],
            colors=THEME.ink,
            linewidths=1,
            zorder=3 if over_points else 1,
        )


def _draw_points(axes: Axes, points: np.ndarray, labels: np.ndarray) -> None:
    size = min(max(22 / sqrt(sqrt(len(points))), 1), 11)
    are_many = len(points) > MANY_POINTS
    rounds = ROUNDS if are_many else 1
    for turn in range(rounds):
        for label in np.unique(labels):
            dots = _dots(points[labels == label][turn::rounds], int(label), size)
            if are_many:
                dots.set(markeredgewidth=0, alpha=0.7, rasterized=True)
            axes.add_line(dots)


def _dots(points: np.ndarray, label: int, size: float) -> Line2D:
    """Each class has a shape as well as a colour."""
    marker, enlargement = MARKERS[label % len(MARKERS)]
    return Line2D(
        points[:, 0],
        points[:, 1],
        linestyle="none",
        marker=marker,
        markersize=size * enlargement,
        color=_color(label),
        markeredgecolor=THEME.paper,
        markeredgewidth=0.09 * size,
    )
