"""Deep Semi-NMF (Trigeorgis et al.) and Deep Semi-GNMF, as comparators.

X ~ S Z_m ... Z_1, in which only the codes S are non-negative.
"""

from functools import reduce

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize


def deep_semi_nmf(X, sizes, seed, alpha=0.0, steps=100):
    """The codes of the last layer. With `alpha`, the neighbour graph's term is on them."""
    X = normalize(X.astype(np.float64))
    links = kneighbors_graph(X, 5) if alpha else sparse.eye_array(len(X))
    links = sparse.csr_array(links.maximum(links.T))
    links *= alpha * len(X) / links.sum()

    layers, codes = [], X
    for size in sizes:  # layer by layer
        layer, codes = semi_nmf(codes, size, seed, steps)
        layers.append(layer)
    for _ in range(steps):  # and then jointly
        for at in range(len(layers)):
            above = reduce(np.matmul, layers[:at:-1], codes)
            layers[at] = least_squares(above, X)
            if at:
                below = reduce(np.matmul, layers[at - 1 :: -1])
                layers[at] = least_squares(below.T, layers[at].T).T
        basis = reduce(np.matmul, layers[::-1])
        # At unit length, as in our solver; otherwise the codes would shrink away from the graph.
        lengths = np.linalg.norm(basis, axis=1)
        layers[-1] /= lengths[:, None]
        codes = improve_codes(X, codes * lengths, basis / lengths[:, None], links)
    return codes


def semi_nmf(X, size, seed, steps):
    """Ding, Li and Jordan's Semi-NMF, from their k-means start."""
    codes = np.eye(size)[KMeans(size, random_state=seed, max_iter=20).fit_predict(X)] + 0.2
    for _ in range(steps):
        basis = least_squares(codes, X)
        codes = improve_codes(X, codes, basis)
    return basis, codes


def improve_codes(X, codes, basis, links=None):
    products, gram = X @ basis.T, basis @ basis.T
    gain = np.maximum(products, 0) + codes @ np.maximum(-gram, 0)
    cost = np.maximum(-products, 0) + codes @ np.maximum(gram, 0)
    if links is not None:
        gain, cost = gain + links @ codes, cost + links.sum(axis=1)[:, None] * codes
    return codes * np.sqrt(gain / np.maximum(cost, 1e-12))


def least_squares(A, B):
    """pinv(A) @ B, through the small Gram matrix."""
    return np.linalg.pinv(A.T @ A, rcond=1e-10, hermitian=True) @ (A.T @ B)
