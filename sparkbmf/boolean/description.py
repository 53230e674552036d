"""Minimum description length: the bits that it takes to send the factors and then their errors.

Each column's errors are coded at that column's own rates, inside the cover and outside it. So a
factor that only restates a frequent column saves nothing, and one that ties columns together does.
"""

import numpy as np

from sparkbmf.boolean.options import MOST_CHOSEN_FACTORS
from sparkbmf.boolean.tally import Tally
from sparkbmf.engine.matrix import Matrix

TRIAL_RANKS = (16, 48, 144, 432, MOST_CHOSEN_FACTORS)


def is_clear_of(trial_rank: int, kept: int, found: int) -> bool:
    """Whether a trial had factors to spare, so that a larger one would keep no more."""
    return found < trial_rank or kept <= 3 * trial_rank // 4


def description_bits(matrix: Matrix, tally: Tally) -> np.ndarray:
    """The length of the description with no factor, and after each."""
    covered = np.zeros((matrix.n_cols, 2), np.int64)
    lengths = [_column_bits(matrix, np.arange(matrix.n_cols), covered).sum()]
    parts = np.split(tally.added, tally.patterns.indptr[1:-1]), _factor_bits(matrix, tally)
    for columns, added, own_bits in zip(tally.patterns.sets(), *parts, strict=False):
        before = _column_bits(matrix, columns, covered[columns]).sum()
        covered[columns] += added
        after = _column_bits(matrix, columns, covered[columns]).sum()
        lengths.append(lengths[-1] + own_bits + after - before)
    return np.array(lengths)


def bits_saved(matrix: Matrix, tally: Tally) -> np.ndarray:
    """For each factor, how much longer the description would be without it."""
    columns = tally.patterns.indices
    covered = tally.per_column(matrix.n_cols)[columns]
    without = _column_bits(matrix, columns, covered - tally.alone)
    saved = tally.per_factor(without - _column_bits(matrix, columns, covered))
    return saved - _factor_bits(matrix, tally)


def _factor_bits(matrix: Matrix, tally: Tally) -> np.ndarray:
    sizes = tally.patterns.lengths
    return _subset_bits(tally.rows, matrix.n_rows) + _subset_bits(sizes, matrix.n_cols)


def _column_bits(matrix: Matrix, columns: np.ndarray, covered: np.ndarray) -> np.ndarray:
    inside, known = covered.sum(axis=1), matrix.n_rows - matrix.column_unknown[columns]
    missed = matrix.column_ones[columns] - covered[:, 0]
    return _subset_bits(covered[:, 1], inside) + _subset_bits(missed, known - inside)


def _subset_bits(size: np.ndarray, among: np.ndarray | int) -> np.ndarray:
    """To say how many, and then which."""

    def n_log_n(n: np.ndarray | int) -> np.ndarray:
        return n * np.log2(np.maximum(n, 1))

    return np.log2(among + 1) + n_log_n(among) - n_log_n(size) - n_log_n(among - size)
