"""ASSO's association counts, summed and thresholded where the blocks are.

Each block counts pairs of columns; the counts are regrouped by column, summed and thresholded, and
only those that pass reach the driver. Columns go in waves, which bounds what is in flight.
"""

from collections.abc import Iterator
from functools import reduce
from itertools import pairwise
from operator import add
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparkbmf.boolean.counting import count_columns
from sparkbmf.boolean.weighted import WeightedRows
from sparkbmf.engine.base import Blocks, itself
from sparkbmf.errors import InputError

MOST_ASSOCIATIONS = 200_000_000
_PAIRS_PER_CORE = 8_000_000  # in one wave


class _Wave(NamedTuple):
    bounds: np.ndarray  # of the columns that each reducer sums
    column_ones: np.ndarray
    needed: np.ndarray  # per column, the smallest count whose association is above tau


def associations(
    blocks: Blocks[WeightedRows], column_ones: np.ndarray, tau: float
) -> sparse.csr_array:
    """Columns x columns: count(i, j) / count(i, i), where that is above `tau`."""
    needed = _smallest_passing(column_ones, tau)
    pairs, certain = blocks.reduce(_forecast, needed)
    _check_size(certain, tau)
    cores = blocks.engine.parallelism
    parts: list[sparse.csr_array] = []
    for start, stop in pairwise(_divide(pairs, 1 + pairs.sum() // (cores * _PAIRS_PER_CORE))):
        bounds = start + _divide(pairs[start:stop], min(cores, blocks.n_blocks))
        wave = _Wave(bounds, column_ones, needed)
        sums = blocks.regroup(_count, _sum_and_threshold, wave, len(bounds) - 1)
        parts += sums.collect(itself, None)
        sums.release()
        _check_size(sum(part.nnz for part in parts), tau)
    counts = parts[0] if len(parts) == 1 else sparse.vstack(parts, format="csr")
    counts.data = counts.data / np.repeat(column_ones, np.diff(counts.indptr))
    return counts


def _smallest_passing(column_ones: np.ndarray, tau: float) -> np.ndarray:
    """A product rounds differently from the division that defines ASSO, which settles it."""
    totals = np.maximum(column_ones, 1)
    counts = np.floor(tau * totals).astype(np.int64) - 1
    for _ in range(3):
        counts += counts / totals <= tau
    return counts


def _forecast(rows: WeightedRows, needed: np.ndarray) -> tuple[np.ndarray, int]:
    """At most how many counts each column has here, and about how many associations are certain."""
    lengths = rows.ones.lengths
    met = np.bincount(rows.ones.indices, np.repeat(lengths, lengths), rows.n_cols)
    # A column so rare that one meeting is enough is associated with all of its row.
    longest = int(lengths.argmax())
    certain = int((needed[rows.ones.at(longest)] <= 1).sum() * lengths[longest])
    return np.minimum(met, rows.n_cols).astype(np.int64), certain


def _check_size(n_associations: int, tau: float) -> None:
    if n_associations > MOST_ASSOCIATIONS:
        raise InputError(
            f"ASSO's candidates at tau {tau} would hold more than {MOST_ASSOCIATIONS:,} columns in "
            "all, as happens with very long rows: use the default method, or a higher tau"
        )


def _divide(loads: np.ndarray, n_parts: int) -> np.ndarray:
    """Bounds of at most `n_parts` runs of about equal load."""
    shares = np.arange(1, n_parts) * (loads.sum() / n_parts)
    return np.unique([0, *np.searchsorted(np.cumsum(loads), shares), len(loads)])


def _count(rows: WeightedRows, wave: _Wave) -> Iterator[tuple[int, tuple[int, sparse.csr_array]]]:
    # A count that fails even if every row elsewhere has the pair need not travel.
    least = wave.needed - (wave.column_ones - rows.column_ones)
    for key, (start, stop) in enumerate(pairwise(wave.bounds)):
        columns = rows.by_column.slice(start, stop)
        limits = wave.column_ones, wave.needed[start:stop], least[start:stop]
        yield key, (start, count_columns(columns, rows.ones, rows.weights, *limits))


def _sum_and_threshold(parts: list[tuple[int, sparse.csr_array]], wave: _Wave) -> sparse.csr_array:
    start, counts = parts[0][0], reduce(add, (part for _, part in parts))
    needed = wave.needed[start : start + counts.shape[0]]
    counts.data[counts.data < np.repeat(needed, np.diff(counts.indptr))] = 0
    counts.eliminate_zeros()
    counts.sort_indices()
    return counts.copy()  # lets go of the room that the sum took
