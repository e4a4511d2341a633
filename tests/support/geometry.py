"""Measuring a figure: what overlaps, what sticks out, and how it fits a page."""

from itertools import combinations, pairwise, product
from math import dist

from dlfc.viz.diagram.canvas.shapes import Box, Group, Text

TOLERANCE = 0.05
A4 = (842, 595)


def groups(shape, role):
    """The groups with this role, at any depth, where they lie on the page."""
    if not isinstance(shape, Group):
        return []
    inner = [found for member in shape.members() for found in groups(member, role)]
    return [shape, *inner] if shape.role == role else inner


def texts(shape):
    return [leaf for leaf in shape.leaves() if isinstance(leaf, Text)]


def words(shape):
    return [text.text for text in texts(shape)]


def card(figure, layer):
    """The first card that shows a layer."""
    return next(each for each in groups(figure.picture, "card") if layer in each.layers)


def overlap(first, second):
    across = min(first.right, second.right) - max(first.left, second.left)
    down = min(first.bottom, second.bottom) - max(first.top, second.top)
    return across > TOLERANCE and down > TOLERANCE


def contains(outer, inner):
    return Box.around([outer, inner.grown(-TOLERANCE)]) == outer


def wire_paths(figure):
    """The corners of each wire, up to the tip of its arrow."""
    paths = []
    for wire in groups(figure.picture, "wire"):
        line, *head = wire.leaves()
        paths.append([*line.points[:-1], head[0].points[0] if head else line.points[-1]])
    return paths


def aspect(figure):
    box = figure.picture.bounds
    return max(box.width / box.height, box.height / box.width)


def smallest_text_on_a4(figure):
    sides = sorted(figure.picture.bounds[2:], reverse=True)
    scale = min(paper / side for paper, side in zip(A4, sides, strict=True))
    return scale * min(text.size for text in texts(figure.picture))


def flaws(figure, solid_cards=True):
    """Everything that is wrong with the geometry. Cards are solid in the graph style only."""
    picture = figure.picture
    paper, *leaves = picture.leaves()
    labels, cards, frames = texts(picture), groups(picture, "card"), groups(picture, "frame")
    assert labels and cards, "there is nothing to measure"
    inside = paper.bounds.grown(-5)
    found = [f"clipped: {leaf}" for leaf in leaves if not contains(inside, leaf.bounds)]
    found += [
        f"{first.text!r} overlaps {second.text!r}"
        for first, second in combinations(labels, 2)
        if overlap(first.bounds, second.bounds)
    ]
    boxes = [*cards, *frames, *groups(picture, "heading"), *groups(picture, "legend")]
    for first, second in combinations(boxes, 2):
        nested = any(
            outer.role == "frame" and contains(outer.bounds, inner.bounds)
            for outer, inner in [(first, second), (second, first)]
        )
        if overlap(first.bounds, second.bounds) and not nested:
            found.append(f"{words(first)[:2]} overlaps {words(second)[:2]}")
    obstacles = [(label.text, label.bounds) for label in labels]
    if solid_cards:
        found += [flaw for each in cards for flaw in _spills(each)]
        obstacles += [(words(each)[0], each.bounds.grown(-7)) for each in cards]
    return found + _crossings(figure, obstacles)


def _spills(card):
    body = Box.around(leaf.bounds for leaf in card.leaves() if not isinstance(leaf, Text))
    return [f"{text.text!r} spills" for text in texts(card) if not contains(body, text.bounds)]


def _crossings(figure, obstacles):
    found = []
    for path in wire_paths(figure):
        for run in _runs(path):
            if min(run.width, run.height) > 1 + TOLERANCE:
                found.append(f"a wire slants across {run}")
            found += [f"a wire crosses {name!r}" for name, box in obstacles if overlap(run, box)]
    return found


def confusions(figure):
    """Wires that run together though they share neither their start nor their end."""
    found = []
    for first, second in combinations(wire_paths(figure), 2):
        if min(dist(a, b) for a in (first[0], first[-1]) for b in (second[0], second[-1])) < 1:
            continue
        for one, other in product(_runs(first), _runs(second)):
            common = Box(*map(max, one[:2], other[:2]), *map(min, one[2:], other[2:]))
            if min(common.width, common.height) > 0 and max(common.width, common.height) > 3:
                found.append(f"two wires run together at {common}")
    return found


def _runs(path):
    for start, end in pairwise(path):
        yield Box.around([Box(*start, *start), Box(*end, *end)]).grown(0.5)
