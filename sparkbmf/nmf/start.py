"""The starting basis, found on a sample on the driver."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from sparkbmf.blocks.features import Matrix
from sparkbmf.nmf.draft import Draft
from sparkbmf.nmf.rows import is_mostly_zero, unit_rows

_MOST_SPARE_FACTORS = 32
_STAGES = 5
_PASSES_PER_STAGE, _SPARSE_PASSES_PER_STAGE = 2, 4
_SWAPS = 6
_NEWCOMERS = 6
_PASSES_ON_TRIAL, _PASSES_TO_SETTLE = 3, 4
_CLEAR_GAIN = 1 + 1e-5  # more than rounding, which differs between sparse and dense input


def starting_basis(sample: Matrix, rank: int, seed: int) -> np.ndarray:
    """Fit too many factors for a few passes, and drop the least useful ones on the way.

    That ends in better local minima than a start at the right rank.
    """
    if not sample.sum():
        return np.zeros((0, sample.shape[1]), np.float32)
    left, _, right = leading_svd(sample, rank + min(rank // 2, _MOST_SPARE_FACTORS), seed)
    draft = Draft.empty(sample).with_vectors(_positive_parts(left, right))
    is_sparse = is_mostly_zero(sample)  # such data has many more local minima, and cheap passes
    n_passes = _SPARSE_PASSES_PER_STAGE if is_sparse else _PASSES_PER_STAGE
    for size in np.linspace(draft.rank, min(rank, draft.rank), _STAGES + 1).astype(int):
        draft = draft.improved(n_passes).pruned(size)
    if is_sparse and draft.rank == rank:
        draft = _swapped(draft, np.random.default_rng(seed))
    return _filled_up(draft, rank, seed)


def leading_svd(sample: Matrix, rank: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """At most `rank` singular triples, without those that are only rounding noise."""
    rank = min(rank, *sample.shape)
    left, sizes, right = randomized_svd(sample, rank, n_iter=2, random_state=seed % 2**32)
    real = sizes > 1e-5 * sizes[0]
    return left[:, real], sizes[real], right[real]


def _positive_parts(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """NNDSVD (Boutsidis and Gallopoulos, 2008): of each singular pair, the heavier sign."""

    def mass(sign: int) -> np.ndarray:
        ups = np.maximum(sign * left.T, 0), np.maximum(sign * right, 0)
        return np.linalg.norm(ups[0], axis=1) * np.linalg.norm(ups[1], axis=1)

    return unit_rows(np.maximum(np.where((mass(1) >= mass(-1))[:, None], right, -right), 0))


def _swapped(draft: Draft, random: np.random.Generator) -> Draft:
    """Put weak factors up against newcomers from the residual, and keep the swaps that gain.

    The factors of sparse data hardly overlap, so no pass can move one to a better place.
    """
    draft, n_failures = draft.improved(_PASSES_TO_SETTLE), 0
    for _ in range(_SWAPS):
        leaving = draft.least_useful(draft.rank - 1 - n_failures)[-1:]
        newcomers = _positive_parts(*draft.residual_svd(_NEWCOMERS, random))
        trial = draft.without(leaving).with_vectors(newcomers).improved(_PASSES_ON_TRIAL)
        trial = trial.pruned(draft.rank).improved(_PASSES_TO_SETTLE)
        if trial.row_gains.sum() > _CLEAR_GAIN * draft.row_gains.sum():
            draft = trial
        else:
            n_failures += 1
    return draft


def _filled_up(draft: Draft, rank: int, seed: int) -> np.ndarray:
    """For each factor that is missing, one of the rows that fit worst, with a little noise."""
    shape = rank - draft.rank, draft.sample.shape[1]
    spare = np.random.default_rng(seed).random(shape, np.float32)
    if len(spare):
        rows = unit_rows(draft.sample[draft.worst_rows()[: len(spare)]])
        spare[: rows.shape[0]] = 0.01 * unit_rows(spare[: rows.shape[0]]) + rows
    return unit_rows(np.vstack([draft.basis, spare]))
