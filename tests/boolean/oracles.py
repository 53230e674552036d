"""The methods as their papers state them: dense, slow and obvious."""

from itertools import product

import numpy as np


def _worth(X, covered, one, zero):
    return np.where(covered, 0, one * (X == 1) - zero * (X == 0))


def _factors(X, picks):
    U = np.array([rows for rows, _ in picks], bool).reshape(len(picks), X.shape[0]).T
    return U, np.array([cols for _, cols in picks], bool).reshape(len(picks), X.shape[1])


def asso(X, rank, tau, one=1, zero=1):
    ones = (X == 1).astype(int)
    counts = ones.T @ ones
    candidates = counts / np.maximum(counts.diagonal(), 1)[:, None] > tau
    covered, picks = np.zeros(X.shape, bool), []
    while len(picks) < rank:
        row_gains = _worth(X, covered, one, zero) @ candidates.T
        gains = np.maximum(row_gains, 0).sum(axis=0)
        best = gains.argmax()
        if gains[best] <= 0:
            break
        picks.append((row_gains[:, best] > 0, candidates[best]))
        covered |= np.outer(*picks[-1])
    return _factors(X, picks)


def _expanded_column_seeds(R, t, ties):
    sums = R.sum(axis=0)
    median = np.median(sums[sums > 0])
    tied = np.flatnonzero(sums == sums[sums >= median].min())[:ties]
    seeds = [R[:, column] for column in tied] if median > 1 else []
    if R.shape[1] > 1:
        first, second = np.argsort(-sums, kind="stable")[:2]
        seeds.append(R[:, first] & R[:, second])
    return [
        (seed, R[seed].sum(axis=0) >= min(t * seed.sum() + 1, seed.sum()))
        for seed in seeds
        if seed.any()
    ]


def mebf(X, rank, t, one=1, zero=1, ties=32, coverage=0.99):
    covered, picks = np.zeros(X.shape, bool), []
    while len(picks) < rank and (covered & (X == 1)).sum() < coverage * (X == 1).sum():
        R, worth = (X == 1) & ~covered, _worth(X, covered, one, zero)
        rectangles = _expanded_column_seeds(R, t, ties)
        rectangles += [(rows, cols) for cols, rows in _expanded_column_seeds(R.T, t, ties)]
        gains = [worth[np.ix_(rows, cols)].sum() for rows, cols in rectangles]
        if max(gains, default=0) <= 0:
            break
        picks.append(rectangles[np.argmax(gains)])
        covered |= np.outer(*picks[-1])
    return _factors(X, picks)


def lowest_cost(X, V, one=1, zero=1):
    """With every row trying every set of patterns."""
    covers = (
        np.array(list(product([False, True], repeat=len(V))), bool).reshape(2 ** len(V), len(V)) @ V
    )
    costs = one * (X == 1) @ ~covers.T + zero * (X == 0) @ covers.T
    return costs.min(axis=1).sum()
