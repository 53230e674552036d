"""How sparse a basis is, and how well codes cluster."""

import warnings

import numpy as np

from sparkbmf.nmf.rows import unit_rows


def hoyer_sparsity(vectors: np.ndarray) -> np.ndarray:
    """For each row: 0 if all its values are equal, up to 1 if only one is not zero."""
    root = np.sqrt(vectors.shape[1])
    ratios = np.abs(unit_rows(vectors)).sum(axis=1, dtype=np.float64)
    return np.clip((root - ratios) / (root - 1), 0, 1) if root > 1 else np.ones(len(vectors))


def clustering_scores(codes: np.ndarray, classes: np.ndarray, seed: int = 0) -> dict[str, float]:
    """k-means on the codes at length 1: accuracy under the best mapping to classes, and NMI."""
    from scipy.optimize import linear_sum_assignment
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.metrics.cluster import contingency_matrix, normalized_mutual_info_score

    clusters = np.zeros(len(codes), int)
    if codes.shape[1]:
        k_means = KMeans(len(np.unique(classes)), n_init=10, random_state=seed % 2**32)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            clusters = k_means.fit_predict(unit_rows(codes))
    counts = contingency_matrix(classes, clusters)
    return {
        "accuracy": float(counts[linear_sum_assignment(counts, maximize=True)].sum() / len(codes)),
        "nmi": float(normalized_mutual_info_score(classes, clusters)),
    }
