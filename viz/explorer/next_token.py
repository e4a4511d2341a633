"""The data of the Next token tab: the likeliest tokens at each temperature, and the logit lens.

At the temperature T, a token with the score z has the probability p = exp(z/T) / Σ exp(z/T). The
page gets only the best scores, but the sum is over the whole vocabulary. So it also gets that sum,
for each stop of its slider.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dlfc.compiler.base.notation import shorten
from dlfc.viz.explorer.steps import LONGEST_NAME, steps_data
from dlfc.viz.reports.steps import NamedSteps

MOST_PLACES = 64  # in a text
LIKELIEST, LIKELIEST_IN_LENS = 10, 5
TEMPERATURES = tuple(tenths / 10 for tenths in range(1, 21))


@dataclass(frozen=True)
class Guesses:
    steps: NamedSteps
    places: range  # the steps that have scores here
    chosen: int  # the one of them to show first
    scores: np.ndarray  # places × vocabulary
    blocks: Sequence[tuple[str, Sequence[str]]]  # each state's name, and the layers that make it
    lens: Iterable[np.ndarray]  # the scores after each of those
    name_of: Callable[[int], str]
    is_causal: bool  # if not, a place's scores are for that place, as in BERT
    has_stream: bool  # whether the blocks add to a residual stream


def next_token_data(guesses: Guesses | None) -> dict[str, Any] | None:
    if guesses is None:
        return None
    places = guesses.places
    final = [_guess(row, LIKELIEST, TEMPERATURES) for row in guesses.scores]
    lens = [[_guess(row, LIKELIEST_IN_LENS, (1,)) for row in scores] for scores in guesses.lens]
    ids = {token for row in (final, *lens) for each in row if each for token in each["ids"]}
    # A network that answers only after its last token still shows the text before it.
    shown = places if len(places) > 1 else range(max(places.stop - MOST_PLACES, 0), places.stop)
    return {
        "steps": steps_data(guesses.steps, shown),
        "first": places.start,
        "chosen": guesses.chosen,
        "vocabulary": guesses.scores.shape[1],
        "temperatures": TEMPERATURES,
        "final": final,
        "lens": [
            {"name": name, "layers": layers, "guesses": row}
            for (name, layers), row in zip(guesses.blocks, lens, strict=True)
        ],
        "names": {str(token): shorten(guesses.name_of(token), LONGEST_NAME) for token in ids},
        "causal": guesses.is_causal,
        "stream": guesses.has_stream,
    }


def _guess(scores: np.ndarray, count: int, temperatures: Sequence[float]) -> dict[str, Any] | None:
    """The best tokens, their scores below the highest, and the sums. None if it has overflowed."""
    if not np.isfinite(scores.max()):
        return None
    below = scores - scores.max()  # which changes no probability, and keeps exp from overflowing
    count = min(count, int(np.isfinite(below).sum()))
    best = np.sort(np.argpartition(-below, count - 1)[:count])
    best = best[np.argsort(-below[best], kind="stable")]
    # Terms under e⁻⁸⁰ add nothing, and those that are subnormal would be slow.
    sums = (np.exp(np.maximum(below / each, -80)).sum(dtype=np.float64) for each in temperatures)
    return {
        "ids": best.tolist(),
        "scores": [round(score, 6) for score in below[best].tolist()],
        "sums": [round(float(each), 6) for each in sums],
    }
