"""Which cells of a block the factors cover.

A cell is *closed* if it is covered or unknown, so that covering it (again) changes nothing.
"""

from typing import NamedTuple

import numpy as np

from sparkbmf.blocks.rows import Csr, RowBlock
from sparkbmf.boolean.bits import lowest_bit, pack, unpack
from sparkbmf.jit import inner_kernel


class CoverArrays(NamedTuple):
    used: np.ndarray  # a bitset of factors per row
    patterns: Csr
    unknown: Csr
    marks: np.ndarray  # per column, the last tick at which it was closed
    closed: np.ndarray  # the columns that `close_row` found
    tick: np.ndarray


def _arrays(used: np.ndarray, patterns: Csr, unknown: Csr, n_cols: int) -> CoverArrays:
    scratch = np.zeros(n_cols, np.int64), np.zeros(n_cols, np.int32), np.zeros(1, np.int64)
    return CoverArrays(used, patterns, unknown, *scratch)


def cover_of(block: RowBlock, row_factors: Csr, patterns: Csr) -> CoverArrays:
    used = np.ascontiguousarray(pack(row_factors, patterns.n_sets).T)
    return _arrays(used, patterns, block.unknown, block.n_cols)


class Cover:
    """Grows by one factor at a time, as the greedy methods pick them."""

    def __init__(self, unknown: Csr, n_cols: int) -> None:
        self.arrays = _arrays(
            np.zeros((unknown.n_sets, 1), np.int64), Csr.empty(0), unknown, n_cols
        )
        self.rank = 0

    def add(self, rows: np.ndarray, pattern: np.ndarray) -> None:
        used, (indptr, indices) = self.arrays.used, self.arrays.patterns
        word, bit = divmod(self.rank, 64)
        if word == used.shape[1]:
            used = np.hstack([used, np.zeros((len(used), 1), np.int64)])
        used[rows, word] |= np.int64(1) << bit
        indptr = np.concatenate([indptr, indptr[-1:] + len(pattern)])
        patterns = Csr(indptr, np.concatenate([indices, pattern]))
        self.arrays = self.arrays._replace(used=used, patterns=patterns)
        self.rank += 1

    def row_factors(self) -> Csr:
        return unpack(self.arrays.used)


@inner_kernel
def close_row(cover: CoverArrays, row: int) -> int:
    """List the row's closed columns and return their number. `is_closed` holds until the next."""
    cover.tick[0] += 1
    n_closed = _close(cover, cover.unknown, row, 0)
    for word in range(cover.used.shape[1]):
        factors = cover.used[row, word]
        while factors:
            n_closed = _close(cover, cover.patterns, 64 * word + lowest_bit(factors), n_closed)
            factors &= factors - 1
    return n_closed


@inner_kernel
def _close(cover: CoverArrays, sets: Csr, index: int, n_closed: int) -> int:
    tick = cover.tick[0]
    for at in range(sets.indptr[index], sets.indptr[index + 1]):
        column = sets.indices[at]
        if cover.marks[column] != tick:
            cover.marks[column] = tick
            cover.closed[n_closed] = column
            n_closed += 1
    return n_closed


@inner_kernel
def is_closed(cover: CoverArrays, column: int) -> bool:
    return cover.marks[column] == cover.tick[0]
