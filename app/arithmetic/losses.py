"""How each loss is written out, with its slope at each of the scores that it reads."""

import numpy as np

from dlfc.arithmetic.rules import Cells, Working, along, exponentials
from dlfc.compiler.autodiff.objective import Objective
from dlfc.viz.reports.arithmetic import Formula, joined, written


def written_loss(objective: Objective, z: Cells, t: Cells, p: Cells | None) -> tuple[str, Working]:
    """The rule in words, and its working. `p` is the softmax or the sigmoid of z, if the network
    has one."""
    if objective.loss == "squared_error":
        return _squared_error(z, t)
    if objective.loss == "cross_entropy":
        return _cross_entropy(z, t, p, objective.class_axis)
    return _binary_cross_entropy(z, t, p)


def _over(total: Formula, count: int) -> Formula:
    return total if count == 1 else written("({}) / {}", total, count)


def _squared_error(y: Cells, t: Cells) -> tuple[str, Working]:
    pairs, n = list(zip(y.flat, t.flat, strict=True)), y.size
    rule = f"L = Σ (output − t)² / {n}, the mean over the outputs."
    rule += " With two, that is ½ Σ." if n == 2 else " It has no factor ½."
    total = joined(" + ", (written("({} − {})²", *pair) for pair in pairs))
    slopes = [(a, written("2 × ({} − {}) / {}", a, b, n)) for a, b in pairs]
    return rule, Working(_over(total, n), slopes)


def _cross_entropy(z: Cells, t: Cells, p: Cells | None, axis: int) -> tuple[str, Working]:
    n, terms, slopes = z.size // z.shape[axis], [], []
    for at in np.ndindex(z.shape):
        softmax = written("exp({}) / ({})", z[at], exponentials(along(z, at, axis)))
        probability = softmax if p is None else p[at]
        if t[at].value:
            terms.append(written("{} × log({})", t[at], probability))
        slopes.append((z[at], _over(written("{} − {}", probability, t[at]), n)))
    mean = f" / {n}" if n > 1 else ""
    rule = f"L = −Σ t × log(p){mean}, where p is the softmax of the scores and log is natural."
    return rule, Working(written("−({})" + mean, joined(" + ", terms)), slopes)


def _binary_cross_entropy(z: Cells, t: Cells, p: Cells | None) -> tuple[str, Working]:
    terms, slopes = [], []
    for at in np.ndindex(z.shape):
        yes = written("1 / (1 + exp(−{}))", z[at]) if p is None else p[at]
        terms.append(written("{} × log({}) + (1 − {}) × log(1 − {})", t[at], yes, t[at], yes))
        slopes.append((z[at], _over(written("{} − {}", yes, t[at]), z.size)))
    mean = f" / {z.size}" if z.size > 1 else ""
    rule = (
        f"L = −Σ (t × log(p) + (1 − t) × log(1 − p)){mean}, "
        "where p is the sigmoid of the score and log is natural."
    )
    return rule, Working(written("−({})" + mean, joined(" + ", terms)), slopes)
