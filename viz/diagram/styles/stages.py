"""Which boxes of the `volumes` style touch."""

from collections import Counter
from dataclasses import dataclass

from dlfc.compiler.ir import Shape as Sizes
from dlfc.compiler.ir.program import Category
from dlfc.viz.diagram.layout.placement import main_sources
from dlfc.viz.diagram.model.parts import Part
from dlfc.viz.diagram.model.view import View

MOST_IN_A_STAGE = 5


@dataclass
class Stage:
    """Parts in a row that share a resolution."""

    parts: list[Part]
    sources: list[int]  # other stages
    merge: Part | None = None  # the part at which a skip arrives
    hops: bool = False  # whether that skip is the stage's own input
    next_kernel: Sizes = ()


def most_abreast(view: View) -> int:
    """The most branches that meet in one merge."""
    return max(1, *map(len, main_sources([item.sources for item in view])))


def stages_of(view: View, join_vectors: bool) -> list[Stage]:
    readers = Counter(source for item in view for source in item.sources)
    mains = main_sources([item.sources for item in view])
    may_touch = most_abreast(view) <= 2  # stacked captions would push many branches far apart
    stages: list[Stage] = []
    stage_of: list[int] = []
    for index, item in enumerate(view):
        part, sources = item.part, [stage_of[source] for source in item.sources]
        skips = [source for source in sources if source != len(stages) - 1]
        follows = mains[index] == [index - 1] and readers[index - 1] == 1
        if follows and may_touch and _can_join(stages[-1], part, bool(skips), join_vectors):
            stage = stages[-1]
            stage.parts.append(part)
            if skips:
                stage.merge, stage.hops = part, any(skip in stage.sources for skip in skips)
                stage.sources += [skip for skip in skips if skip not in stage.sources]
        else:
            stages.append(Stage([part], sources, part if len(sources) > 1 else None))
            if part.lead.kind == "conv" and not part.children:
                stages[sources[0]].next_kernel = part.lead.kernel
        stage_of.append(len(stages) - 1)
    return stages


def _can_join(stage: Stage, part: Part, is_merge: bool, join_vectors: bool) -> bool:
    last = stage.parts[-1]
    return (
        last.result.shape[1:] == part.result.shape[1:]
        and (join_vectors or len(part.result.shape) > 1)
        and Category.INPUT not in (last.lead.category, part.lead.category)
        and not (is_merge and stage.merge)
        and len(stage.parts) < MOST_IN_A_STAGE
    )
