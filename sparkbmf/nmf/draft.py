"""A rough least-squares factorization of the sample, which can gain and lose factors."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sparkbmf.blocks.features import Matrix
from sparkbmf.blocks.products import times
from sparkbmf.nmf.rows import squared_lengths
from sparkbmf.nmf.updates import hals

_SWEEPS = 3
_MOMENTUM = 0.6


@dataclass(frozen=True, eq=False)
class Draft:
    sample: Matrix
    transposed: Matrix  # the sample again, for products from the other side
    codes: np.ndarray
    basis: np.ndarray

    @classmethod
    def empty(cls, sample: Matrix) -> "Draft":
        n_rows, n_features = sample.shape
        transposed = sample.T if isinstance(sample, np.ndarray) else sample.T.tocsr()
        codes, basis = np.zeros((n_rows, 0), np.float32), np.zeros((0, n_features), np.float32)
        return cls(sample, transposed, codes, basis)

    @property
    def rank(self) -> int:
        return len(self.basis)

    @cached_property
    def row_gains(self) -> np.ndarray:
        """How much of each row's squared length the factors explain."""
        slopes = 2 * times(self.sample, self.basis.T) - self.codes @ (self.basis @ self.basis.T)
        return np.einsum("ij,ij->i", self.codes, slopes).astype(np.float64)

    def worst_rows(self) -> np.ndarray:
        return np.argsort(self.row_gains - squared_lengths(self.sample))

    def improved(self, n_passes: int) -> "Draft":
        codes, basis, earlier = self.codes, self.basis, self.basis
        for number in range(n_passes):
            # The first step, from new or missing factors, says nothing of the way ahead.
            ahead = np.maximum(basis + _MOMENTUM * (basis - earlier), 0) if number > 1 else basis
            codes = hals(codes, times(self.sample, ahead.T), ahead @ ahead.T, _SWEEPS)
            moments, earlier = times(self.transposed, codes), basis
            basis = hals(ahead.T, moments, codes.T @ codes, _SWEEPS).T
        return replace(self, codes=codes, basis=basis)

    def with_vectors(self, vectors: np.ndarray) -> "Draft":
        codes = np.pad(self.codes, ((0, 0), (0, len(vectors))))
        return replace(self, codes=codes, basis=np.vstack([self.basis, vectors]))

    def without(self, factors: list[int]) -> "Draft":
        kept = np.delete(np.arange(self.rank), factors)
        return replace(self, codes=self.codes[:, kept], basis=self.basis[kept])

    def pruned(self, size: int) -> "Draft":
        return self.without(self.least_useful(size))

    def least_useful(self, size: int) -> list[int]:
        """One by one, the factor that the others' codes or vectors can best stand in for.

        At most `size` are left, and none that is dead or that only repeats others.
        """
        grams = np.array([self.codes.T @ self.codes, self.basis @ self.basis.T], np.float64)
        energies = np.einsum("gii->gi", grams)
        jitter = 1e-5 * energies + 1e-30
        inverses = np.linalg.inv(grams + jitter[:, None] * np.eye(self.rank))
        kept, dropped = np.arange(self.rank), []
        while len(kept) > 1:
            losses = (energies[::-1, kept] / inverses[:, kept, kept]).min(axis=0)
            weakest = kept[losses.argmin()]
            if len(kept) <= size and losses.min() > 1e-4 * energies[:, weakest].prod():
                break
            for inverse in inverses:
                inverse -= np.outer(inverse[weakest], inverse[weakest]) / inverse[weakest, weakest]
            kept = kept[kept != weakest]
            dropped.append(int(weakest))
        return dropped

    def residual_svd(self, count: int, random: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Roughly the leading left and right singular vectors of what is left unexplained."""
        right = random.standard_normal((self.sample.shape[1], count + 5), np.float32)
        for _ in range(3):
            left = times(self.sample, right) - self.codes @ (self.basis @ right)
            right = times(self.transposed, left) - self.basis.T @ (self.codes.T @ left)
            right, _, turn = np.linalg.svd(right, full_matrices=False)
        return left @ turn[:count].T, right[:, :count].T
