"""A tensor as a cuboid. Its face shows the resolution, and its thickness shows the channels.

The geometry is computed for a flow to the right, and mirrored for a flow downwards.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from dlfc.compiler.ir import Shape as Sizes
from dlfc.viz.diagram.canvas.shapes import Box, Outline, Point, line
from dlfc.viz.style.theme import BLACK, WHITE, mix

LARGEST_FACE = 150
SMALLEST_FACE = 9
RECEDING = Point(0.36, -0.26)  # the oblique projection: where one point of depth lies on the page
MANY_CHANNELS = 24  # the thickest box stands for at least so many channels
BAND = 3.5
KERNEL_CELL = 7


@dataclass(frozen=True)
class CuboidScale:
    """Converts sizes to points. It takes roots, so that 7×7 is still visible beside 224×224."""

    resolution: int
    channels: int
    units: int
    face: float  # the side of the largest

    @staticmethod
    def of(shapes: Sequence[Sizes], branches: int = 1) -> "CuboidScale":
        """The scale for these shapes. It is smaller if several branches stand side by side."""
        maps = [shape for shape in shapes if len(shape) > 1]
        return CuboidScale(
            resolution=max((max(shape[1:]) for shape in maps), default=1),
            channels=max([MANY_CHANNELS, *(shape[0] for shape in maps)]),
            units=max((shape[0] for shape in shapes if len(shape) == 1), default=1),
            face=LARGEST_FACE / min(branches, 6) ** 0.7,
        )

    def side(self, cells: int) -> float:
        return max(SMALLEST_FACE, self.face * float((cells / self.resolution) ** 0.58))

    def cuboid(self, shape: Sizes) -> "Cuboid":
        shape = shape or (1,)  # unknown, after an unsupported operator
        if len(shape) == 1:
            return Cuboid(12, max(10, self.face * (shape[0] / self.units) ** 0.3), 12)
        depth = self.side(shape[2]) if len(shape) > 2 else 24
        return Cuboid(6 + 20 * (shape[0] / self.channels) ** 0.5, self.side(shape[1]), depth)


@dataclass(frozen=True)
class Cuboid:
    """A box whose middle lies on y = 0, and whose front face starts at x = `left`."""

    thickness: float
    height: float
    depth: float
    left: float = 0

    @property
    def away(self) -> Point:
        """The offset from a front corner to the corner behind it."""
        return Point(RECEDING.x * self.depth, RECEDING.y * self.depth)

    @property
    def front(self) -> Box:
        box = Box(self.left, -self.height / 2, self.left + self.thickness, self.height / 2)
        return box.moved(0, -self.away.y / 2)

    @property
    def half_height(self) -> float:
        """Half of its height on the page."""
        return self.front.bottom

    @property
    def inlet(self) -> Point:
        """Where y = 0 meets its outline: on the front edge, or for a flat one on the top."""
        return Point(self.left + max(0, self.front.top / -self.away.y) * self.away.x, 0)

    @property
    def outlet(self) -> Point:
        return Point(self.front.right + self.away.x - (self.inlet.x - self.left), 0)

    def top_edge(self, fraction: float) -> Point:
        """A point along the far edge of its top."""
        return Point(self.left + fraction * self.thickness, self.front.top).moved(*self.away)

    def faces(self, color: str, bands: Sequence[str], edge: str) -> list[Outline]:
        """Draw it in the layer's colour, with a band at its end for each attached layer."""
        _, corner, foot, _ = self.front.corners
        end = (corner, corner.moved(*self.away), foot.moved(*self.away), foot)
        width = min(BAND, self.thickness / (len(bands) + 3))
        shapes = self._front_and_top(color)
        for index, band in enumerate(bands):
            start = self.front.right - width * (len(bands) - index)
            shapes += replace(self, left=start, thickness=self.front.right - start)._front_and_top(
                band
            )
        return [
            *shapes,
            Outline(end, mix(color, WHITE, 0.45), edge, 0.6),
            *(
                replace(face, fill=None, stroke=edge, width=0.6)
                for face in self._front_and_top(color)
            ),
        ]

    def _front_and_top(self, color: str) -> list[Outline]:
        left, right, *_ = self.front.corners
        top = (left, left.moved(*self.away), right.moved(*self.away), right)
        return [Outline(self.front.corners, color), Outline(top, mix(color, WHITE, 0.25))]

    def window(self, kernel: Sizes) -> list[Outline]:
        """Draw on its end face the cells that the next convolution's kernel covers."""
        rows, columns = (*kernel, 1)[:2]
        cell = min(KERNEL_CELL, 0.7 * self.height / rows, 0.7 * self.depth / columns)
        if cell < 2:
            return []
        middle = Point(self.front.right + self.away.x / 2, 0)

        def at(row: int, column: int) -> Point:
            back = (column - columns / 2) * cell
            return middle.moved(RECEDING.x * back, (row - rows / 2) * cell + RECEDING.y * back)

        corners = (at(0, 0), at(0, columns), at(rows, columns), at(rows, 0))
        return [
            Outline(corners, WHITE, BLACK, 0.6),
            *(line([at(row, 0), at(row, columns)], BLACK, 0.3) for row in range(1, rows)),
            *(line([at(0, column), at(rows, column)], BLACK, 0.3) for column in range(1, columns)),
        ]
