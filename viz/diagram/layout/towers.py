"""Standing finished drawings side by side, and leading wires between them.

A wire leaves its source downwards, runs sideways to a *lane* in the gap on the left of its target's
tower, and enters the target from the left. It passes under any towers between the two.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from dlfc.viz.diagram.canvas.shapes import Box, Group, Point, Text

GAP = 22
LANE_GAP = 9
DROP = 5  # from a source to where its wire turns
LABEL_ROOM = 24


@dataclass(frozen=True)
class Link:
    """A wire to be led. Each end is in the coordinates of its own tower."""

    source_tower: int
    start: Point
    target_tower: int
    target: Box


def side_by_side(
    towers: Sequence[Group], links: Sequence[Link]
) -> tuple[list[Group], list[list[Point]]] | None:
    """The placed towers and the path of each link, or None if a box is in the way of one."""
    lanes: list[list[tuple[int, Point]]] = [[] for _ in towers]
    for link in links:
        if (link.source_tower, link.start) not in lanes[link.target_tower]:
            lanes[link.target_tower].append((link.source_tower, link.start))
    gaps = [GAP + (LABEL_ROOM + LANE_GAP * len(each) if each else 0) for each in lanes]
    rights = accumulate(gap + x.bounds.width for gap, x in zip(gaps, towers, strict=True))
    shifts = [right - tower.bounds.right for right, tower in zip(rights, towers, strict=True)]
    placed = [tower.moved(x, 0) for tower, x in zip(towers, shifts, strict=True)]
    arrivals, arrived = Counter(link.target for link in links), Counter[Box]()
    paths = []
    for link in links:
        number = lanes[link.target_tower].index((link.source_tower, link.start))
        lane = placed[link.target_tower].bounds.left - LABEL_ROOM - LANE_GAP * number
        box = link.target.moved(shifts[link.target_tower], 0)
        arrived[link.target] += 1
        y = box.top + box.height * (arrived[link.target] - 0.5) / arrivals[link.target]
        start = link.start.moved(shifts[link.source_tower], 0)
        path = [start, start.moved(0, DROP)]
        if passed := placed[link.source_tower + 1 : link.target_tower]:
            under = max(each.bounds.bottom for each in passed) + 2 * LANE_GAP + LANE_GAP * number
            beside = placed[link.source_tower].bounds.right + GAP / 3
            path += [Point(beside, path[-1].y), Point(beside, under)]
        paths.append([*path, Point(lane, path[-1].y), Point(lane, y), Point(box.left, y)])
    obstacles = [box for tower in placed for box in _obstacles(tower)]
    if any(_crosses(path, box) for path in paths for box in obstacles):
        return None
    return placed, paths


def _obstacles(drawing: Group) -> Iterator[Box]:
    for shape in drawing.members():
        if isinstance(shape, Text) or (isinstance(shape, Group) and shape.role == "card"):
            yield shape.bounds.grown(-1)
        elif isinstance(shape, Group):
            yield from _obstacles(shape)


def _crosses(path: Sequence[Point], box: Box) -> bool:
    runs = (Box.around([Box(*start, *start), Box(*end, *end)]) for start, end in pairwise(path))
    return any(
        run.left < box.right
        and box.left < run.right
        and run.top < box.bottom
        and box.top < run.bottom
        for run in runs
    )
