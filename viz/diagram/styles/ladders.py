"""The views of a network that can be bent into a U."""

from collections.abc import Iterator

from dlfc.viz.diagram.layout.ladder import Ladder, ladder_of
from dlfc.viz.diagram.model.view import View, flat_view, is_open
from dlfc.viz.diagram.styles.page import DrawRequest


def ladders(request: DrawRequest) -> Iterator[tuple[View, Ladder]]:
    """Those that show every level, from the most detailed to the least."""
    views, found = request.views, []
    whole = views.whole(open_repeats=False)
    for parts, depth in whole if request.depth is None else views.choices(request.depth, True):
        view = flat_view(parts, depth)
        # A U has no frames, so it cannot be used if the user's depth opens a repeat.
        if request.depth is not None and any(is_open(item.part, depth) for item in view):
            continue
        if (ladder := ladder_of([item.sources for item in view])) and _has_levels(view, ladder):
            found.append((view, ladder))
    most = max((len(ladder.rungs) for _, ladder in found), default=0)
    return ((view, ladder) for view, ladder in found if len(ladder.rungs) == most)


def _has_levels(view: View, ladder: Ladder) -> bool:
    """Whether each skip leaves at a size of its own, and the trunk gets smaller under the last."""
    if any(len(item.part.exits) > 1 for item in view):
        return False
    if not ladder.rungs:
        return True
    results = [view[node].part.result.channels_first for node in ladder.trunk]
    sizes = [shape[1:] or shape for shape in results]
    last = ladder.rungs[-1]
    # The branch of a squeeze-and-excite gate is smaller too, but it is no level.
    is_gate = view[ladder.trunk[last.target]].part.main.kind == "mul"
    under = (view[node].part for node in ladder.trunk[last.source + 1 : last.target])
    steps = (step for part in under for step in (part.steps if part.children else [part.result]))
    floor = min(step.channels_first[1:] or step.shape for step in steps)
    has_floor = floor < sizes[last.target] and not is_gate
    levels = {sizes[rung.source] for rung in ladder.rungs}
    return has_floor and len(levels) == len(ladder.rungs)
