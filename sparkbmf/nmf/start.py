"""The starting basis, found on a sample on the driver."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from sparkbmf.blocks.features import Matrix
from sparkbmf.nmf.rows import squared_lengths, unit_rows
from sparkbmf.nmf.updates import hals

_MOST_SPARE_FACTORS = 32
_STAGES = 5
_PASSES_PER_STAGE = 2
_SWEEPS = 3


def starting_basis(sample: Matrix, rank: int, seed: int) -> np.ndarray:
    """Fit too many factors for a few passes, and drop the least useful ones on the way.

    That ends in better local minima than a start at the right rank.
    """
    if not sample.sum():
        return np.zeros((0, sample.shape[1]), np.float32)
    basis = _positive_parts(sample, rank + min(rank // 2, _MOST_SPARE_FACTORS), seed)
    codes = np.zeros((sample.shape[0], len(basis)), np.float32)
    for size in np.linspace(len(basis), min(rank, len(basis)), _STAGES + 1).astype(int):
        for _ in range(_PASSES_PER_STAGE):
            codes = hals(codes, sample @ basis.T, basis @ basis.T, _SWEEPS)
            basis = hals(basis.T, sample.T @ codes, codes.T @ codes, _SWEEPS).T
        kept = _most_useful(codes.T @ codes, basis @ basis.T, size)
        codes, basis = codes[:, kept], basis[kept]
    return _filled_up(sample, codes, basis, rank, seed)


def leading_svd(sample: Matrix, rank: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """At most `rank` singular triples, without those that are only rounding noise."""
    rank = min(rank, *sample.shape)
    left, sizes, right = randomized_svd(sample, rank, n_iter=2, random_state=seed % 2**32)
    real = sizes > 1e-5 * sizes[0]
    return left[:, real], sizes[real], right[real]


def _positive_parts(sample: Matrix, rank: int, seed: int) -> np.ndarray:
    """NNDSVD (Boutsidis and Gallopoulos, 2008): of each singular pair, the heavier sign."""
    left, _, right = leading_svd(sample, rank, seed)

    def mass(sign: int) -> np.ndarray:
        ups = np.maximum(sign * left.T, 0), np.maximum(sign * right, 0)
        return np.linalg.norm(ups[0], axis=1) * np.linalg.norm(ups[1], axis=1)

    return unit_rows(np.maximum(np.where((mass(1) >= mass(-1))[:, None], right, -right), 0))


def _filled_up(
    sample: Matrix, codes: np.ndarray, basis: np.ndarray, rank: int, seed: int
) -> np.ndarray:
    """For each factor that is missing, one of the rows that fit worst, with a little noise."""
    spare = np.random.default_rng(seed).random((rank - len(basis), sample.shape[1]), np.float32)
    if len(spare):
        slopes = codes @ (basis @ basis.T) - 2 * (sample @ basis.T)
        worst = np.argsort(-squared_lengths(sample) - (codes * slopes).sum(axis=1))[: len(spare)]
        spare[: len(worst)] = 0.01 * unit_rows(spare[: len(worst)]) + unit_rows(sample[worst])
    return unit_rows(np.vstack([basis, spare]))


def _most_useful(code_gram: np.ndarray, basis_gram: np.ndarray, size: int) -> np.ndarray:
    """Drop, one by one, the factor that the others' codes or vectors can best stand in for.

    At most `size` are kept, and none that is dead or that only repeats others.
    """
    grams = np.array([code_gram, basis_gram], np.float64)
    energies = np.einsum("gii->gi", grams)
    jitter = 1e-5 * energies + 1e-30
    inverses = np.linalg.inv(grams + jitter[:, None] * np.eye(len(code_gram)))
    kept = np.arange(len(code_gram))
    while len(kept) > 1:
        losses = (energies[::-1, kept] / inverses[:, kept, kept]).min(axis=0)
        weakest = kept[losses.argmin()]
        if len(kept) <= size and losses.min() > 1e-4 * energies[:, weakest].prod():
            break
        for inverse in inverses:
            inverse -= np.outer(inverse[weakest], inverse[weakest]) / inverse[weakest, weakest]
        kept = kept[kept != weakest]
    return kept
