"""A GLOCAL model, with the paper's names: glocal.py states the objective."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparkbmf.blocks.features import Matrix as Features
from sparkbmf.blocks.products import times
from sparkbmf.blocks.rows import Csr
from sparkbmf.jit import kernel

_GRAM_VALUES_AT_ONCE = 1 << 20


class Penalties(NamedTuple):
    a: float
    rv: float
    ru: float
    rw: float
    rb: float  # tiny: it only settles that a label which is never known is off
    cg: float = 0.0
    cl: float = 0.0


class GlocalModel(NamedTuple):
    W: np.ndarray  # features x rank
    U: np.ndarray  # labels x rank
    b: np.ndarray  # the labels' intercepts
    Z: np.ndarray  # groups x labels x width, with rows of unit length
    shares: np.ndarray  # of the rows in each group: n_m / n
    penalties: Penalties

    @property
    def n_labels(self) -> int:
        return len(self.b)

    def scores(self, features: Features) -> np.ndarray:
        return self.decode(times(features, self.W))

    def decode(self, V: np.ndarray) -> np.ndarray:
        scores = V.astype(np.float32) @ self.U.T.astype(np.float32)
        scores += self.b.astype(np.float32)
        return scores

    def latent_labels(self, XW: np.ndarray, ones: Csr, unknown: Csr) -> np.ndarray:
        """V: for each row, what best explains its known labels while staying close to X W."""
        U, (a, rv, *_) = self.U, self.penalties
        residual = times(signs_plus_one(ones, unknown, self.n_labels), U) - (1 + self.b) @ U
        residual += times(unknown.to_scipy(self.n_labels, np.float32), self.b[:, None] * U)
        sides, ridge = residual + a * XW, (a + rv) * np.eye(U.shape[1])
        gram = U.T @ U
        V = sides @ np.linalg.inv(gram + ridge)
        partial = np.flatnonzero(unknown.lengths)  # each of these rows has a system of its own
        step = max(_GRAM_VALUES_AT_ONCE // gram.size, 1)
        for rows in np.split(partial, range(step, len(partial), step)) if len(partial) else ():
            systems = known_grams(unknown.take(rows), U, gram)
            systems += ridge
            V[rows] = np.linalg.solve(systems, sides[rows, :, None])[..., 0]
        return V

    def to_probability(self, scores: np.ndarray) -> np.ndarray:
        """A least-squares estimate, so it can fall a little outside 0 to 1."""
        return (scores + 1) / 2

    def from_probability(self, probability: float) -> float:
        return 2 * probability - 1


def signs_plus_one(ones: Csr, unknown: Csr, n_labels: int) -> sparse.csr_array:
    """J * Y + 1, which is sparse: 2 for a one, 1 for an unknown cell and 0 for a zero."""
    return 2 * ones.to_scipy(n_labels, np.float32) + unknown.to_scipy(n_labels, np.float32)


@kernel
def known_grams(unknown: Csr, lines: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """For each set, A'A over the lines of A that are not in it. `gram` is over all lines."""
    grams = np.empty((len(unknown.indptr) - 1, len(gram), len(gram)))
    is_unknown = np.zeros(len(lines), np.bool_)
    picked = np.empty((len(lines) // 2 + 1, len(gram)))
    for index in range(len(grams)):
        members = unknown.indices[unknown.indptr[index] : unknown.indptr[index + 1]]
        subtract = 2 * len(members) <= len(lines)  # work on whichever side is smaller
        for member in members:
            is_unknown[member] = True
        n_picked = 0
        for line in range(len(lines)):
            if is_unknown[line] == subtract:
                for column in range(len(gram)):
                    picked[n_picked, column] = lines[line, column]
                n_picked += 1
            is_unknown[line] = False
        result = grams[index]
        np.dot(picked[:n_picked].T, picked[:n_picked], result)
        if subtract:
            np.subtract(gram, result, result)
    return grams
