"""k nearest neighbours: a sample gets the commonest class among the k most like it.

Distances are found block by block, so memory does not grow with the data.
"""

from math import nan

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import counted
from dlfc.runtime.baselines.features import Features, slices
from dlfc.runtime.data.dataset import Split
from dlfc.runtime.training.metrics import ClassCounts, Metrics, area_under_roc

QUERY_VALUES = 2**24  # the features of the samples that are classified together
BLOCK_VALUES = 2**22  # the distances, or the features of known samples, held at once


def score_neighbours(features: Features, known: Split, unknown: Split, k: int) -> Metrics:
    """The targets are class numbers."""
    assert known.targets is not None
    assert unknown.targets is not None
    if k > len(known):
        raise Error(f"-k is {k:,}, but there are only {counted(len(known), 'training sample')}")
    together = min(QUERY_VALUES // features.size(known), BLOCK_VALUES // max(k, 400))
    classes = int(max(known.targets.max(), unknown.targets.max())) + 1
    counts, second_votes = ClassCounts(classes), []
    for rows in slices(len(unknown), together):
        labels = known.targets[nearest(features, known, features.matrix(unknown.part(rows)), k)]
        counts.add(unknown.targets[rows], _vote(labels))
        second_votes.append((labels == 1).sum(axis=1))
    is_second = unknown.targets == 1
    auc = area_under_roc(is_second, np.concatenate(second_votes)) if classes == 2 else None
    commonest = int(np.bincount(known.targets).argmax())
    return Metrics(len(unknown), None, nan, auc=auc, **counts.facts(commonest))


def nearest(features: Features, known: Split, queries: np.ndarray, k: int) -> np.ndarray:
    """For each query, the places of its k nearest among the known samples, the nearest first."""
    # ‖q − p‖² = ‖q‖² − 2 q·p + ‖p‖², and ‖q‖² is the same for every p. The terms nearly cancel,
    # so they are measured from the queries' mean, and in float64.
    centre = queries.mean(axis=0, dtype=np.float64)
    doubled = -2 * (queries - centre)
    best, places = np.full((len(queries), k), np.inf), np.zeros((len(queries), k), np.intp)
    for rows in slices(len(known), BLOCK_VALUES // max(queries.shape)):
        points = features.matrix(known.part(rows)) - centre
        distances = doubled @ points.T
        distances += np.square(points).sum(axis=1)
        (improved,) = np.nonzero(distances.min(axis=1) < best[:, -1])
        numbers = np.broadcast_to(rows.start + np.arange(len(points)), distances[improved].shape)
        candidates = np.hstack([best[improved], distances[improved]])
        order = _smallest(candidates, k)
        best[improved] = np.take_along_axis(candidates, order, 1)
        places[improved] = np.take_along_axis(np.hstack([places[improved], numbers]), order, 1)
    return places


def _smallest(values: np.ndarray, k: int) -> np.ndarray:
    chosen = np.argpartition(values, k - 1, axis=1)[:, :k]
    return np.take_along_axis(chosen, np.take_along_axis(values, chosen, 1).argsort(axis=1), 1)


def _vote(labels: np.ndarray) -> np.ndarray:
    """Among classes with equal votes, the one with the nearest neighbour wins."""
    winners = []
    for row in labels:
        classes, firsts, votes = np.unique(row, return_index=True, return_counts=True)
        winners.append(classes[np.lexsort((firsts, -votes))[0]])
    return np.array(winners)
