"""The matrices of Winograd's F(m, r): m outputs of an r-tap filter in m + r − 1 multiplications.

    y = Aᵀ [ (G·g) ⊙ (Bᵀ·d) ]        g: the filter    d: m + r − 1 inputs

A convolution is a product of polynomials, and polynomials can be multiplied by evaluating both at
a few points, multiplying the values, and interpolating (Toom–Cook). A filter's correlation is the
transpose of that: G and A evaluate, and B interpolates. In two dimensions each matrix applies
along each axis, so F(4×4, 3×3) needs 36 multiplications where the direct sum needs 144.

A tile with one axis, on an image, is transformed only down the rows. That saves fewer
multiplications, but the transforms take far less time, which suits layers with few channels.
"""

from collections.abc import Iterable
from fractions import Fraction
from functools import cache
from math import prod
from typing import NamedTuple

from dlfc.compiler.ir import Shape

Matrix = tuple[tuple[float, ...], ...]

# Small points, with their reciprocals, keep the rounding error low. The last is always infinity.
POINTS = tuple(map(Fraction, ("0", "1", "-1", "1/2", "-2", "-1/2", "2")))
MOST_POINTS = {1: 8, 2: 7}  # by the number of axes that are transformed, whose errors multiply


class Transforms(NamedTuple):
    inputs: Matrix  # Bᵀ
    filter: Matrix  # G
    outputs: Matrix  # Aᵀ


def point_counts(tile: Shape, kernel: Shape) -> Shape:
    """m + r − 1 along each axis that the tile has."""
    return tuple(outputs + taps - 1 for outputs, taps in zip(tile, kernel, strict=False))


def is_only_down(tile: Shape, kernel: Shape, groups: int) -> bool:
    """Whether no transform goes across, as on a signal, which is one column wide."""
    return len(tile) < len(kernel) or (groups == 1 and prod(kernel[1:]) == 1)


def bias_position(points: int) -> int:
    """At the point 1 every power is 1, so what is added there reaches every output alike."""
    return POINTS.index(1) if points > 1 else 0


@cache
def transforms(outputs: int, taps: int) -> Transforms:
    points = POINTS[: outputs + taps - 2]  # and infinity
    others = [[q for q in points if q != p] for p in points]
    # Lagrange's basis polynomial for p is Π(x − q) / Π(p − q). The divisor moves into G.
    divisors = [prod(p - q for q in rest) for p, rest in zip(points, others, strict=True)]
    interpolation = [[*_with_roots(rest), Fraction(0)] for rest in others]
    interpolation.append(_with_roots(list(points)))
    evaluation = _powers(points, taps)
    rows = zip(evaluation, [*divisors, 1], strict=True)
    scaled = [[power / divisor for power in row] for row, divisor in rows]
    summation = zip(*_powers(points, outputs), strict=True)
    return Transforms(_floats(interpolation), _floats(scaled), _floats(summation))


def _floats(rows: Iterable[Iterable[Fraction]]) -> Matrix:
    return tuple(tuple(map(float, row)) for row in rows)


def _powers(points: tuple[Fraction, ...], count: int) -> list[list[Fraction]]:
    """Evaluates a polynomial at each point. "At infinity" means its highest coefficient."""
    at_infinity = [Fraction(power == count - 1) for power in range(count)]
    return [[point**power for power in range(count)] for point in points] + [at_infinity]


def _with_roots(roots: list[Fraction]) -> list[Fraction]:
    """The coefficients of Π(x − root), lowest first."""
    coefficients = [Fraction(1)]
    for root in roots:
        pairs = zip([Fraction(0), *coefficients], [*coefficients, Fraction(0)], strict=True)
        coefficients = [shifted - root * kept for shifted, kept in pairs]
    return coefficients
