"""The sparse graph's weights: each row as a non-negative lasso of its nearest rows."""

import numpy as np
from scipy import sparse

from sparkbmf.blocks.features import Matrix
from sparkbmf.jit import kernel

PENALTY = 0.01  # as a share of the one that would leave no weight at all
RIDGE = 1e-5  # relative; makes the weights unique where neighbours repeat
_GATHERED_VALUES = 1 << 18  # at a time, to stay in the cache
_MOST_PIVOTS = 1000


def lasso_weights(values: Matrix, rows: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """For each of `rows`, a weight for each of its `neighbours`. Both are positions in `values`."""
    members = np.column_stack([neighbours, rows])
    if isinstance(values, sparse.csr_array):
        return _solve(_grams(values.indptr, values.indices, values.data, values.shape[1], members))
    step = 1 + _GATHERED_VALUES // (members.shape[1] * values.shape[1])
    gathered = (values[members[start : start + step]] for start in range(0, len(members), step))
    return np.concatenate([_solve(near @ near.transpose(0, 2, 1)) for near in gathered])


@kernel
def _grams(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, width: int, members: np.ndarray
) -> np.ndarray:
    size = members.shape[1]
    grams = np.empty((len(members), size, size), np.float32)
    spread = np.zeros(width, np.float32)
    for group in range(len(members)):
        for one in range(size):
            start, stop = indptr[members[group, one]], indptr[members[group, one] + 1]
            for at in range(start, stop):
                spread[indices[at]] = data[at]
            for other in range(one + 1):
                product = 0.0
                for at in range(indptr[members[group, other]], indptr[members[group, other] + 1]):
                    product += data[at] * spread[indices[at]]
                grams[group, one, other] = grams[group, other, one] = product
            for at in range(start, stop):
                spread[indices[at]] = 0
    return grams


@kernel(fastmath=True)
def _solve(grams: np.ndarray) -> np.ndarray:
    """Murty's principal pivoting, on Gram matrices whose last member is the row itself.

    Near rows are almost collinear, which would stall coordinate descent.
    """
    size = grams.shape[1] - 1
    weights = np.zeros((len(grams), size), np.float32)
    table, solved = np.empty((size, size + 1)), np.empty(size + 1)
    for group in range(len(grams)):
        gram = grams[group]
        # The last column is a weight where it is in use, and else the slope at a weight of 0.
        in_use = np.zeros(size, np.bool_)
        penalty = PENALTY * gram[size, :size].max()
        for line in range(size):
            for column in range(size):
                table[line, column] = gram[line, column]
            table[line, line] *= 1 + RIDGE
            table[line, size] = penalty - gram[size, line]
        for _ in range(_MOST_PIVOTS):
            at = 0
            while at < size and table[at, size] >= -1e-7 * penalty:
                at += 1
            if at == size:
                break
            _pivot(table, at, solved)
            in_use[at] = not in_use[at]
        for line in range(size):
            weights[group, line] = max(table[line, size], 0.0) * in_use[line]
    return weights


@kernel(fastmath=True)
def _pivot(table: np.ndarray, at: int, solved: np.ndarray) -> None:
    """Solve the line `at` for its own variable, and put that into all other lines."""
    inverse = 1 / table[at, at]
    for column in range(len(solved)):
        solved[column] = -inverse * table[at, column]
        table[at, column] = 0
    solved[at] = inverse
    for line in range(len(table)):
        share = 1.0 if line == at else table[line, at]
        table[line, at] = 0
        for column in range(len(solved)):
            table[line, column] += share * solved[column]
