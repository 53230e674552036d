"""Products of a feature matrix, sparse or dense, with a few dense columns.

SciPy's own are slower, and cannot add into a matrix in place, as a step on wide data must.
"""

import numpy as np

from sparkbmf.blocks.features import Matrix as Features
from sparkbmf.jit import kernel


def times(features: Features, weights: np.ndarray) -> np.ndarray:
    """features @ weights, in the precision of `weights`."""
    if isinstance(features, np.ndarray):
        return features @ weights
    product = np.zeros((features.shape[0], weights.shape[1]), weights.dtype)
    weights = np.require(weights, requirements=["C", "W"])
    _gather(features.indptr, features.indices, features.data, weights, product)
    return product


def add_transposed(
    total: np.ndarray, features: Features, rows: np.ndarray, scales: np.ndarray | None = None
) -> np.ndarray:
    """total += features.T @ rows, with each feature's line times its entry in `scales`."""
    if isinstance(features, np.ndarray):
        total += (features if scales is None else features * scales).T @ rows
    else:
        values = features.data if scales is None else features.data * scales.take(features.indices)
        _scatter(features.indptr, features.indices, values, np.ascontiguousarray(rows), total)
    return total


def add_squares(total: np.ndarray, features: Features, row_weights: np.ndarray) -> np.ndarray:
    """total += (features ** 2).T @ row_weights"""
    if isinstance(features, np.ndarray):
        total += row_weights @ np.square(features)
    else:
        squares = np.square(features.data)
        _scatter(features.indptr, features.indices, squares, row_weights[:, None], total[:, None])
    return total


@kernel(fastmath=True)
def _gather(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, lines: np.ndarray, sums: np.ndarray
) -> None:
    for row in range(len(sums)):
        total, start, stop = sums[row], indptr[row], indptr[row + 1]
        rest = stop - (stop - start) % 4
        for at in range(start, rest, 4):  # four at a time: stores are the bottleneck
            a, b, c, d = data[at], data[at + 1], data[at + 2], data[at + 3]
            p, q = lines[indices[at]], lines[indices[at + 1]]
            r, s = lines[indices[at + 2]], lines[indices[at + 3]]
            for column in range(len(total)):
                total[column] += a * p[column] + b * q[column] + c * r[column] + d * s[column]
        for at in range(rest, stop):
            value, line = data[at], lines[indices[at]]
            for column in range(len(line)):
                total[column] += value * line[column]


@kernel(fastmath=True)
def _scatter(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, lines: np.ndarray, sums: np.ndarray
) -> None:
    for row in range(len(lines)):
        line = lines[row]
        for at in range(indptr[row], indptr[row + 1]):
            value, total = data[at], sums[indices[at]]
            for column in range(len(line)):
                total[column] += value * line[column]
