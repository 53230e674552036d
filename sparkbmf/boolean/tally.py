"""Counting what a factorization covers, exactly, on all the blocks."""

from dataclasses import dataclass

import numpy as np

from sparkbmf.blocks.rows import Csr, RowBlock
from sparkbmf.boolean.options import Weights
from sparkbmf.boolean.rule import Rule
from sparkbmf.jit import kernel


@dataclass(eq=False)
class Tally:
    """Counts are pairs of (ones, zeros), one pair for each column of each pattern."""

    patterns: Csr
    rows: np.ndarray  # per factor
    counts: np.ndarray

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.patterns, self.rows + other.rows, self.counts + other.counts)

    @property
    def inside(self) -> np.ndarray:
        """All known cells of the factor."""
        return self.counts[:, 0]

    @property
    def added(self) -> np.ndarray:
        """Those that no earlier factor covers."""
        return self.counts[:, 1]

    @property
    def alone(self) -> np.ndarray:
        """Those that no other factor covers."""
        return self.counts[:, 2]

    @property
    def covered_ones(self) -> int:
        return int(self.added[:, 0].sum())

    @property
    def covered_zeros(self) -> int:
        return int(self.added[:, 1].sum())

    def per_factor(self, values: np.ndarray) -> np.ndarray:
        """Sum values that are given for each column of each pattern."""
        sums = np.zeros((self.patterns.n_sets, *values.shape[1:]), values.dtype)
        np.add.at(sums, self.patterns.owners, values)
        return sums

    def per_column(self, n_cols: int) -> np.ndarray:
        """The covered ones and zeros of each column of the matrix."""
        sums = np.zeros((n_cols, 2), np.int64)
        np.add.at(sums, self.patterns.indices, self.added)
        return sums

    def reordered(self, order: np.ndarray) -> "Tally | None":
        """The tally of these factors in this order, where no cell is shared between factors."""
        if not np.array_equal(self.inside, self.alone):
            return None
        entries = Csr.of(self.patterns.indptr, np.arange(len(self.counts))).take(order).indices
        return Tally(self.patterns.take(order), self.rows[order], self.counts[entries])

    def gains(self, weights: Weights) -> np.ndarray:
        """What each factor gains over those before it."""
        return self.per_factor(gain_of(self.added, weights))


def gain_of(counts: np.ndarray, weights: Weights) -> np.ndarray:
    return weights.one * counts[..., 0] - weights.zero * counts[..., 1]


def tally(block: RowBlock, rule: Rule) -> Tally:
    row_factors, patterns = rule.row_factors(block), rule.patterns
    counts = np.zeros((len(patterns.indices), 3, 3), np.int64)
    _count(block.ones, block.unknown, row_factors, patterns, block.n_cols, counts)
    rows = np.bincount(row_factors.indices, minlength=patterns.n_sets)
    return Tally(patterns, rows, counts[:, :, :2])


def row_errors(block: RowBlock, row_factors: Csr, patterns: Csr) -> np.ndarray:
    """The number of wrong cells in each row."""
    covered = row_factors.to_scipy(patterns.n_sets) @ patterns.to_scipy(block.n_cols)
    wrong = (covered != block.ones.to_scipy(block.n_cols)) > block.unknown.to_scipy(block.n_cols)
    return np.diff(wrong.indptr).astype(np.int64)


@kernel
def _count(
    ones: Csr, unknown: Csr, row_factors: Csr, patterns: Csr, n_cols: int, counts: np.ndarray
) -> None:
    kinds = np.ones(n_cols, np.uint8)  # 0: one, 1: zero, 2: unknown
    last_row, owners = np.zeros(n_cols, np.int32), np.zeros(n_cols, np.int64)
    for row in range(len(ones.indptr) - 1):
        factors = row_factors.indices[row_factors.indptr[row] : row_factors.indptr[row + 1]]
        if len(factors) == 0:
            continue
        own_ones = ones.indices[ones.indptr[row] : ones.indptr[row + 1]]
        own_unknown = unknown.indices[unknown.indptr[row] : unknown.indptr[row + 1]]
        for column in own_ones:
            kinds[np.uint32(column)] = 0
        for column in own_unknown:
            kinds[column] = 2
        for factor in factors:
            for entry in range(patterns.indptr[factor], patterns.indptr[factor + 1]):
                position = np.uint32(patterns.indices[entry])
                kind = kinds[position]
                counts[entry, 0, kind] += 1
                if last_row[position] != row + 1:
                    last_row[position], owners[position] = row + 1, entry
                    counts[entry, 1, kind] += 1
                    counts[entry, 2, kind] += 1
                elif owners[position] >= 0:
                    counts[owners[position], 2, kind] -= 1
                    owners[position] = -1
        for column in own_ones:
            kinds[np.uint32(column)] = 1
        for column in own_unknown:
            kinds[column] = 1
