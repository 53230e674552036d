"""Which rows of a block take an ASSO pattern."""

import numpy as np

from sparkbmf.blocks.rows import Csr
from sparkbmf.boolean.cover import Cover, CoverArrays, close_row, is_closed
from sparkbmf.boolean.options import Weights
from sparkbmf.boolean.weighted import WeightedRows
from sparkbmf.jit import kernel


def gaining_rows(
    rows: WeightedRows, cover: Cover, pattern: np.ndarray, weights: Weights
) -> tuple[np.ndarray, int]:
    """The rows that gain from `pattern`, and how many ones it newly covers in them."""
    return _gaining_rows(rows.ones, rows.by_column, rows.weights, cover.arrays, pattern, weights)


@kernel
def _gaining_rows(
    ones: Csr,
    by_column: Csr,
    counts: np.ndarray,
    cover: CoverArrays,
    pattern: np.ndarray,
    weights: Weights,
) -> tuple[np.ndarray, int]:
    inside, hit = np.zeros(len(cover.marks), np.bool_), np.zeros(len(counts), np.bool_)
    for column in pattern:
        inside[column] = True
        for at in range(by_column.indptr[column], by_column.indptr[column + 1]):
            hit[by_column.indices[at]] = True
    takers, n_takers, covered = np.zeros(len(counts), np.int64), 0, 0
    for row in range(len(counts)):
        if hit[row]:
            n_open, n_ones = len(pattern), 0
            for at in range(close_row(cover, row)):
                n_open -= inside[cover.closed[at]]
            for at in range(ones.indptr[row], ones.indptr[row + 1]):
                n_ones += inside[ones.indices[at]] and not is_closed(cover, ones.indices[at])
            if weights.one * n_ones > weights.zero * (n_open - n_ones):
                takers[n_takers] = row
                n_takers += 1
                covered += counts[row] * n_ones
    return takers[:n_takers], covered
