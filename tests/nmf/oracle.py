"""The model in slow, dense float64, straight from its definition."""

import numpy as np
from scipy.optimize import nnls
from scipy.spatial.distance import cdist

from sparkbmf.nmf import lasso
from sparkbmf.nmf.codes import FLOOR, SWEEPS


def unit(X):
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def scaled(X, options):
    X = X.astype(np.float64)
    return unit(X) if options.scaling == "unit" else X / np.sqrt((X**2).sum(axis=1).mean())


def nearest(X, count):
    """A mask of each row's nearest others, and all squared distances."""
    distances = cdist(X, X, "sqeuclidean") + np.diag(np.full(len(X), np.inf))
    return distances.argsort(axis=1).argsort(axis=1) < min(count, len(X) - 1), distances


def lasso_weights(x, others):
    gram, products = others @ others.T, others @ x
    root = np.linalg.cholesky(gram + lasso.RIDGE * np.diag(np.diag(gram)))
    return nnls(root.T, np.linalg.solve(root, products - lasso.PENALTY * products.max()))[0]


def graph(name, X, options, edges=None):
    near, distances = nearest(X, options.neighbours)
    if name == "neighbour":
        weights = near * 1.0
    elif name == "heat":
        weights = near * np.exp(-distances / distances[near].mean())
    elif name == "sparse":
        weights = np.zeros(near.shape)
        for row, others in enumerate(nearest(X, 30)[0]):
            weights[row, others] = lasso_weights(X[row], X[others])
    elif name == "lowrank":
        Q = unit(np.linalg.svd(X, full_matrices=False)[0][:, : options.rank])
        weights = nearest(Q, options.neighbours)[0] * np.maximum(Q @ Q.T, 0)
    else:
        weights = edges - np.diag(np.diag(edges))
    weights = np.maximum(weights, weights.T)
    return weights * len(X) / weights.sum()


def affinity(X, options, edges=None):
    graphs = (mu * graph(name, X, options, edges) for name, mu in options.graph_weights().items())
    return options.alpha * sum(graphs, np.zeros((len(X), len(X))))


def objective(X, S, H, A, options):
    """For a basis of any row lengths: the penalties are on the codes of its unit rows."""
    errors = np.linalg.norm(X - S @ H, axis=1)
    smoothed = np.where(errors > FLOOR, errors, (errors**2 / FLOOR + FLOOR) / 2)
    loss = smoothed.sum() if options.loss == "l21" else (errors**2).sum()
    S = S * np.linalg.norm(H, axis=1)
    return loss + np.trace(S.T @ (np.diag(A.sum(axis=1)) - A) @ S) + options.l1 * S.sum()


def row_weights(X, S, H, options):
    errors = np.maximum(np.linalg.norm(X - S @ H, axis=1, keepdims=True), FLOOR)
    return 1 / (2 * errors) if options.loss == "l21" else np.ones_like(errors)


def improve_basis(X, S, H, A, w, options):
    roughness = np.diag(S.T @ (np.diag(A.sum(axis=1)) - A) @ S)
    ridge = roughness + options.l1 * S.sum(axis=0) / 2
    if options.solver == "multiplicative":
        return H * ((w * S).T @ X) / ((w * S).T @ S @ H + ridge[:, None] * H)
    H = H.copy()
    for _ in range(SWEEPS):
        for k, s in enumerate(S.T):
            rest = X - S @ H + np.outer(s, H[k])
            H[k] = np.maximum((w[:, 0] * s) @ rest, 0) / (w[:, 0] @ s**2 + ridge[k])
    return H


def improve_codes(X, S, H, A, w, options):
    degrees = A.sum(axis=1, keepdims=True)
    if options.solver == "multiplicative":
        return S * (w * X @ H.T + A @ S) / (w * S @ H @ H.T + degrees * S + options.l1 / 2)
    pull, S = degrees * S + A @ S, S.copy()
    for _ in range(SWEEPS):
        for k, h in enumerate(H):
            rest = X - S @ H + np.outer(S[:, k], h)
            wanted = w[:, 0] * (rest @ h) + pull[:, k] - options.l1 / 2
            S[:, k] = np.maximum(wanted, 0) / (w + 2 * degrees)[:, 0]
    return S


def plain_pass(X, S, H, A, options):
    w = row_weights(X, S, H, options)
    H = improve_basis(X, S, H, A, w, options)
    return improve_codes(X, S * np.linalg.norm(H, axis=1), unit(H), A, w, options), unit(H)
