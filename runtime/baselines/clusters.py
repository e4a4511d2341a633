"""k-means, and how good its clusters are."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import counted
from dlfc.runtime.baselines.features import BATCH_VALUES, slices

STARTS = 4  # k-means finds a local optimum, so the best of a few is kept
SILHOUETTE_SAMPLES = 4_000  # it compares every pair


@dataclass(frozen=True)
class Clustering:
    numbers: np.ndarray  # each sample's cluster; the largest is 0
    distances: np.ndarray  # from each sample to its cluster's centre
    silhouette: float | None  # the mean of (b − a) / max(a, b), from −1 to 1

    def members(self, cluster: int) -> np.ndarray:
        """From the centre outwards."""
        (found,) = np.nonzero(self.numbers == cluster)
        return np.asarray(found[np.argsort(self.distances[found], kind="stable")])

    def report(self, labels: np.ndarray | None, classes: Sequence[str] | None) -> dict[str, Any]:
        """With labels, the *purity* is the fraction of samples that have their cluster's commonest
        class. The adjusted mutual information is 0 for random clusters, and 1 for the classes."""
        clusters: list[dict[str, Any]] = [{"size": int(n)} for n in np.bincount(self.numbers)]
        purity = information = None
        if labels is not None and classes:
            table = metrics.cluster.contingency_matrix(self.numbers, labels, sparse=True)
            present = np.unique(labels)
            for cluster, row in zip(clusters, table, strict=True):
                cluster["label"] = classes[present[row.argmax()]]
                cluster["share"] = int(row.max()) / cluster["size"]
            purity = int(table.max(axis=1).sum()) / len(labels)
            information = float(metrics.adjusted_mutual_info_score(labels, self.numbers))
        return {
            "samples": len(self.numbers),
            "silhouette": self.silhouette,
            "purity": purity,
            "adjusted_mutual_information": information,
            "clusters": clusters,
        }


def k_means(points: np.ndarray, k: int, seed: int) -> Clustering:
    if k > len(points):
        raise Error(f"-k is {k:,}, but there are only {counted(len(points), 'sample')}")
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = KMeans(k, n_init=STARTS, random_state=seed, copy_x=False).fit(points)
    sizes = np.bincount(model.labels_, minlength=k)
    if not sizes.all():
        raise Error(f"-k is {k:,}, but only {np.count_nonzero(sizes):,} of the samples differ")
    distances = [
        np.linalg.norm(points[rows] - model.cluster_centers_[model.labels_[rows]], axis=1)
        for rows in slices(len(points), BATCH_VALUES // points.shape[1])
    ]
    numbers = np.argsort(np.argsort(-sizes, kind="stable"))[model.labels_]
    return Clustering(numbers, np.concatenate(distances), _silhouette(points, numbers))


def _silhouette(points: np.ndarray, numbers: np.ndarray) -> float | None:
    some = np.random.default_rng(0).permutation(len(points))[:SILHOUETTE_SAMPLES]
    if not 1 < len(set(numbers[some])) < len(some):
        return None
    return float(metrics.silhouette_score(points[some], numbers[some]))
