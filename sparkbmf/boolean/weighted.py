"""Rows that each stand for several: equal rows merged, or a sample."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparkbmf.blocks.hashing import hash_sets, mix
from sparkbmf.blocks.rows import Csr, RowBlock

_WORTH_MERGING = 0.8  # with more distinct rows than this share, a merged copy costs too much


@dataclass(eq=False)
class WeightedRows:
    ones: Csr
    unknown: Csr
    weights: np.ndarray
    n_cols: int

    @classmethod
    def of(cls, block: RowBlock) -> "WeightedRows":
        return cls(block.ones, block.unknown, np.ones(block.n_rows, np.int64), block.n_cols)

    @property
    def n_rows(self) -> int:
        return len(self.weights)

    @cached_property
    def by_column(self) -> Csr:
        """The rows of each column's ones."""
        return self.ones.transposed(self.n_cols)

    @cached_property
    def column_ones(self) -> np.ndarray:
        repeated = np.repeat(self.weights, self.ones.lengths)
        return np.bincount(self.ones.indices, repeated, self.n_cols).astype(np.int64)

    def take(self, rows: np.ndarray, weights: np.ndarray | None = None) -> "WeightedRows":
        weights = self.weights[rows] if weights is None else weights
        return WeightedRows(self.ones.take(rows), self.unknown.take(rows), weights, self.n_cols)

    def merged(self) -> "WeightedRows":
        """The distinct rows, in an order that their content decides."""
        first, places = distinct(self.n_cols, self.ones, self.unknown)
        return self.take(first, np.bincount(places, self.weights).astype(np.int64))


def merge_rows(block: RowBlock, _: None) -> WeightedRows:
    rows = WeightedRows.of(block)
    first, places = distinct(block.n_cols, block.ones, block.unknown)
    is_worth_it = len(first) < _WORTH_MERGING * block.n_rows
    return rows.take(first, np.bincount(places)) if is_worth_it else rows


def distinct(width: int, *parts: Csr) -> tuple[np.ndarray, np.ndarray]:
    """The first of each group of lines that are equal in all `parts`, and each line's group."""
    position_hashes = mix(np.arange(width, dtype=np.uint64))
    hashes = np.zeros(parts[0].n_sets, np.uint64)
    for part in parts:
        hashes = mix(hashes) ^ hash_sets(*part, position_hashes)
    return np.unique(hashes, return_index=True, return_inverse=True)[1:]
