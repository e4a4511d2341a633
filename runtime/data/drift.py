"""Whether a time series drifts, as a trend or a random walk does, or is *stationary*.

A series that returns only slowly to its mean, such as x ← 0.9·x + noise, also has periods whose
means differ. Two standard tests tell it apart. To miss a drift costs far more than to see one that
is not there, so both must call the series stationary.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

PERIODS = 5  # into which the rows are cut, to see whether their means differ
LEAST_DRIFT = 0.1  # the standard deviation of those means, in units of the column's own
FEWEST_TESTED, MOST_REGRESSED = 200, 10_000  # rows
KPSS_CRITICAL, DICKEY_FULLER_CRITICAL = 0.739, -3.43  # at the 1% level, without a trend


def drifting_columns(rows: np.ndarray) -> np.ndarray:
    drifts = _means_differ(rows)
    for column in np.flatnonzero(drifts):
        drifts[column] = not _is_stationary(rows[:, column].astype(float))
    return drifts


def _means_differ(rows: np.ndarray) -> np.ndarray:
    """For each column, whether its mean changes from period to period by more than noise would:
    the mean of n independent values has a standard error of σ/√n."""
    periods = np.array_split(rows, min(PERIODS, len(rows)))
    means = np.array([period.mean(axis=0, dtype=float) for period in periods])
    least = max(LEAST_DRIFT, min(0.5, 2 / np.sqrt(len(periods[0]))))
    return np.asarray(means.std(axis=0) > least * rows.std(axis=0, dtype=float))


def _is_stationary(x: np.ndarray) -> bool:
    if len(x) < FEWEST_TESTED:
        return False
    x = (x - x.mean()) / x.std()
    return _kpss(x) < KPSS_CRITICAL and _dickey_fuller(x[-MOST_REGRESSED:]) < DICKEY_FULLER_CRITICAL


def _lags(count: int) -> int:
    """Schwert's rule."""
    return int(12 * (count / 100) ** 0.25)


def _kpss(x: np.ndarray) -> float:
    """Σ Sₜ² / (n²·s²) for a centred x, whose running sums Sₜ grow large if it drifts. Its long-run
    variance s² is the sum of its autocovariances γₖ for |k| ≤ L, weighted by 1 − |k|/(L + 1)."""
    count, lags = len(x), _lags(len(x))
    later = sum((1 - k / (lags + 1)) * (x[k:] @ x[:-k]) for k in range(1, lags + 1))
    return float(np.square(np.cumsum(x)).sum() / (count * (x @ x + 2 * later)))


def _dickey_fuller(x: np.ndarray) -> float:
    """The t statistic of γ in Δxₜ = α + γ·xₜ₋₁ + Σₖ βₖ·Δxₜ₋ₖ. It lies far below 0 if the series is
    pulled back to its mean."""
    lags = _lags(len(x))
    changes = sliding_window_view(np.diff(x), lags + 1)
    terms = np.column_stack([x[lags:-1], np.ones(len(changes)), changes[:, :-1]])
    weights, residuals, *_ = np.linalg.lstsq(terms, changes[:, -1])
    if not residuals.any():  # a series without noise, such as a line, allows no test
        return 0.0
    variance = residuals[0] / (len(terms) - terms.shape[1])
    return float(weights[0] / np.sqrt(variance * np.square(np.linalg.pinv(terms)[0]).sum()))
