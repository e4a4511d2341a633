"""From a gradient to new weights."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from math import ceil, sqrt

import numpy as np

from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.scheduled.thread_pool import Crew
from dlfc.runtime.training.parameters import Parameters
from dlfc.runtime.training.settings import Settings

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8  # Kingma and Ba's
CHUNK = 2**17  # elements. Longer ones leave the cache; on shorter ones, threads queue for Python
FLUSH_EVERY, NEGLIGIBLE = 64, 1e-30

# Each takes the rate, the step's number, weights, their gradient (which it spoils) and its state.
Rule = Callable[..., None]


def gradient_descent(rate: float, step: int, w: Array, g: Array) -> None:
    """W ← W − α∇W"""
    g *= rate
    w -= g


def with_momentum(momentum: float) -> Rule:
    def rule(rate: float, step: int, w: Array, g: Array, velocity: Array) -> None:
        """v ← μv + ∇W;  W ← W − αv"""
        velocity *= momentum
        velocity += g
        w -= np.multiply(velocity, rate, out=g)

    return rule


def adam(rate: float, step: int, w: Array, g: Array, sums: Array, squares: Array) -> None:
    """W ← W − α·m/(√v + ε), where m and v are running means of ∇W and of its square.

    The state holds fading sums. A sum over the total of its t weights, (1 − βᵗ)/(1 − β), is a mean.
    """
    sums *= BETA1
    sums += g
    squares *= BETA2
    squares += np.square(g, out=g)
    to_mean, to_root = (1 - BETA1) / (1 - BETA1**step), sqrt((1 - BETA2) / (1 - BETA2**step))
    np.sqrt(squares, out=g)
    g += EPSILON / to_root
    np.divide(sums, g, out=g)
    gradient_descent(rate * to_mean / to_root, step, w, g)


class Optimizer:
    def __init__(self, parameters: Parameters, settings: Settings, threads: int) -> None:
        self._parameters, self._settings = parameters, settings
        self._rule, vectors = _rule_for(settings)
        self.state = [parameters.zeros(len(parameters.values)) for _ in range(vectors)]
        self._chunks = _chunks(parameters, settings, threads)
        self._workers = min(threads, ceil(len(parameters.values) / CHUNK))
        self._crew = Crew()

    def add_penalties(self) -> None:
        """The gradient of λ₁·Σ|W| + λ₂·ΣW², over matrices and kernels."""
        end, l1, l2 = self._parameters.matrices_end, self._settings.l1, self._settings.l2
        w, g = self._parameters.values[:end], self._parameters.gradient[:end]
        if l1:
            g += l1 * np.sign(w)
        if l2:
            g += 2 * l2 * w

    def update(self, step: int, rate_factor: float) -> None:
        """`step` counts from 1."""

        def work(worker: int, share: int) -> None:
            cells, rate = self._chunks[share]
            state = [vector[cells] for vector in self.state]
            w, g = self._parameters.values[cells], self._parameters.gradient[cells]
            self._rule(rate * rate_factor, step, w, g, *state)
            if step % FLUSH_EVERY == 0:
                _flush(state)

        self._crew.share_out(work, len(self._chunks), self._workers)


def _rule_for(settings: Settings) -> tuple[Rule, int]:
    """With the number of vectors in its state."""
    if settings.optimizer == "adam":
        return adam, 2
    return (
        (with_momentum(float(settings.momentum)), 1) if settings.momentum else (gradient_descent, 0)
    )


def _chunks(parameters: Parameters, settings: Settings, threads: int) -> list[tuple[slice, float]]:
    """Stretches of the vector, each with its learning rate."""
    size = len(parameters.values)
    count = ceil(size / CHUNK / threads) * threads if size > CHUNK else 1
    cuts = {size * number // count for number in range(count + 1)}
    if settings.bias_rate != settings.rate:
        cuts.add(parameters.biases_start)
    return [
        (slice(a, b), float(settings.bias_rate if a >= parameters.biases_start else settings.rate))
        for a, b in pairwise(sorted(cuts))
    ]


def _flush(state: Sequence[Array]) -> None:
    """A dead unit's state fades into subnormal numbers, on which many processors crawl."""
    for vector in state:
        vector *= np.abs(vector) > NEGLIGIBLE
