"""The aggregates that a Boolean model saves for its report. Their size does not follow the data's.

The heat map comes from a sample of rows. Rows and columns are ordered by factor and merged into
bins, and only each bin's counts are kept.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from sparkbmf.blocks.hashing import uniform
from sparkbmf.blocks.rows import Csr, RowBlock
from sparkbmf.boolean.factorization import Factorization
from sparkbmf.boolean.rule import Rule

SAMPLE_ROWS = 1200
ROW_BINS, FEWEST_ROWS_PER_BIN = 150, 2
PATTERN_BINS, OTHER_COLUMNS = 160, 40
WORST_COLUMNS = 20
NO_FACTOR = -1
KINDS = ("covered", "missed", "false")


class _Request(NamedTuple):
    rule: Rule
    share: float
    seed: int
    columns: np.ndarray  # those that are shown, in order
    bins: np.ndarray  # of each of them


class _Sample(NamedTuple):
    draws: np.ndarray
    factors: Csr
    counts: sparse.csr_array  # rows x (kinds x column bins)


def overview(result: Factorization) -> dict[str, pa.Table]:
    return {"worst_columns": _worst_columns(result), **_heat_map(result)}


def _worst_columns(result: Factorization) -> pa.Table:
    matrix = result.matrix
    covered, false = result.tally.per_column(matrix.n_cols).T
    missed = matrix.column_ones - covered
    worst = _largest(missed + false, WORST_COLUMNS)
    counts = {"ones": matrix.column_ones[worst], "missed": missed[worst], "false": false[worst]}
    return pa.table({"col": matrix.columns.take(worst), **counts})


def _heat_map(result: Factorization) -> dict[str, pa.Table]:
    matrix = result.matrix
    columns, bins, column_factors = _bin_columns(result.patterns, matrix.column_ones)
    if len(columns) == 0:
        return {}
    request = _Request(result.rule, SAMPLE_ROWS / matrix.n_rows, result.options.seed, columns, bins)
    samples = matrix.blocks.collect(_sample, request)
    order, row_factors = _order_rows(samples, result.tally.rows)

    n_bins = max(1, min(ROW_BINS, len(order) // FEWEST_ROWS_PER_BIN))
    row_bins = np.arange(len(order)) * n_bins // len(order)
    merge = _membership(row_bins, order, (n_bins, len(order)))
    counts = (merge @ sparse.vstack([sample.counts for sample in samples])).toarray()
    lists = {k: list(part) for k, part in zip(KINDS, np.hsplit(counts, len(KINDS)), strict=True)}
    rows = {"factor": row_factors[_firsts(row_bins)], "rows": np.bincount(row_bins)}
    cols = {"factor": column_factors[_firsts(bins)], "cols": np.bincount(bins)}
    first_ids = matrix.columns.take(columns[_firsts(bins)])
    return {"heat_map": pa.table(rows | lists), "heat_columns": pa.table(cols | {"col": first_ids})}


def _bin_columns(patterns: Csr, ones: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The patterns' columns under their first factor, then the most frequent of the others."""
    used, entries, shared = np.unique(patterns.indices, return_index=True, return_counts=True)
    factors = patterns.owners[entries]
    order = np.lexsort((-ones[used], -shared, factors))
    bins = np.arange(len(used)) * min(len(used), PATTERN_BINS) // max(len(used), 1)
    unused_ones = ones.copy()
    unused_ones[used] = 0
    others = _largest(unused_ones, OTHER_COLUMNS)
    return (
        np.concatenate([used[order], others]),
        np.concatenate([bins, min(len(used), PATTERN_BINS) + np.arange(len(others))]),
        np.concatenate([factors[order], np.full(len(others), NO_FACTOR)]),
    )


def _sample(block: RowBlock, request: _Request) -> _Sample:
    draws = uniform(block.ids, request.seed)
    picked = np.flatnonzero(draws <= request.share)
    ones, unknown, width = block.ones.take(picked), block.unknown.take(picked), block.n_cols
    rule, patterns = request.rule, request.rule.patterns
    if block.memo:  # It has the rows' factors already.
        factors = rule.row_factors(block).take(picked)
    else:
        factors = rule.row_factors(RowBlock(block.ids.take(picked), ones, unknown, width))

    claimed = factors.to_scipy(patterns.n_sets) @ patterns.to_scipy(width)
    on = ones.to_scipy(width)
    kinds = (on.multiply(claimed), on > claimed, claimed > on + unknown.to_scipy(width))
    merge = _membership(request.columns, request.bins, (width, request.bins[-1] + 1))
    return _Sample(draws[picked], factors, sparse.hstack([k @ merge for k in kinds], format="csr"))


def _order_rows(samples: list[_Sample], factor_rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row goes under its rarest factor, which gives small factors a band of their own."""
    rank, sizes = len(factor_rows), factor_rows.tolist()
    sets = [own.tolist() for sample in samples for own in sample.factors.sets()]
    homes = np.array([min(own, key=sizes.__getitem__, default=rank) for own in sets])
    draws = np.concatenate([sample.draws for sample in samples])
    keys = list(zip(homes.tolist(), ([*own, rank] for own in sets), draws.tolist(), strict=True))
    order = np.array(sorted(range(len(keys)), key=keys.__getitem__))
    return order, np.where(homes == rank, NO_FACTOR, homes)[order]


def _membership(rows: np.ndarray, cols: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), np.int32), (rows, cols)), shape=shape)


def _firsts(bins: np.ndarray) -> np.ndarray:
    return np.unique(bins, return_index=True)[1]


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of the largest values above 0, the lowest position first on a tie."""
    positive = np.flatnonzero(values > 0)
    return positive[np.argsort(-values[positive], kind="stable")[:count]]
