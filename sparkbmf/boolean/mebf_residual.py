"""MEBF on one block: the residual, and the three questions that a round asks of it."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from sparkbmf.blocks.rows import Csr, RowBlock, places_among
from sparkbmf.boolean.bits import add_overlaps, pack, unpack
from sparkbmf.boolean.counting import count_columns
from sparkbmf.boolean.cover import Cover, CoverArrays, close_row
from sparkbmf.boolean.options import Weights
from sparkbmf.jit import inner_kernel, kernel


class Rectangle(NamedTuple):
    """`pattern` times the rows that have at least `needed` residual ones in the `probe` columns."""

    pattern: np.ndarray
    probe: np.ndarray
    needed: int


class Row(NamedTuple):
    id: Any
    columns: np.ndarray

    def by_id(self) -> Any:
        return self.id


class Sums(NamedTuple):
    columns: np.ndarray
    row_histogram: np.ndarray  # gives the exact median without the row sums travelling
    densest: list[Row]

    @property
    def column_histogram(self) -> np.ndarray:
        return np.bincount(self.columns)


class Residual:
    """The ones that no pick covers."""

    def __init__(self, block: RowBlock, weights: Weights) -> None:
        self.block, self.weights = block, weights
        self.row_weights = np.ones(block.n_rows, np.int64)
        self._start()

    def _start(self) -> None:
        block = self.block
        self.ones = Csr(block.ones.indptr.copy(), block.ones.indices.copy())
        self.column_sums = np.bincount(self.ones.indices, minlength=block.n_cols)
        self.cover = Cover(block.unknown, block.n_cols)

    def after(self, picks: list[Rectangle]) -> Self:
        if self.cover.rank > len(picks):  # a task that runs again
            self._start()
        for pick in picks[self.cover.rank :]:
            self.cover.add(_clear(self.ones, self.column_sums, *pick), pick.pattern)
            self.ones = Csr(self.ones.indptr, self.ones.indices[: self.ones.indptr[-1]])
        return self

    def rows(self, positions: Any) -> list[Row]:
        return [Row(self.block.ids[at].as_py(), self.ones.at(at).copy()) for at in positions]


def sums(residual: Residual, picks: list[Rectangle]) -> Sums:
    row_sums = residual.after(picks).ones.lengths
    densest = residual.rows(two_largest(row_sums))
    return Sums(residual.column_sums.copy(), np.bincount(row_sums), densest)


def join_sums(left: Sums, right: Sums) -> Sums:
    short, long = sorted((left.row_histogram, right.row_histogram), key=len)
    long[: len(short)] += short
    densest = sorted(left.densest + right.densest, key=lambda row: (-len(row.columns), row.id))
    return Sums(left.columns + right.columns, long, densest[:2])


def probe(
    residual: Residual, asked: tuple[list[Rectangle], Csr, int, int]
) -> tuple[np.ndarray, sparse.csr_array, list[Row]]:
    """Each column seed's size and its overlap with every column, and the rows of the median sum."""
    picks, seeds, median, ties = asked
    ones, column_sums = residual.after(picks).ones, residual.column_sums
    members = unpack(_seed_rows(ones, seeds, len(column_sums)))
    overlaps = count_columns(members, ones, residual.row_weights, column_sums)
    median_rows = np.flatnonzero(ones.lengths == median)[:ties].tolist()
    return members.lengths, overlaps, residual.rows(median_rows)


def gains(residual: Residual, asked: tuple[list[Rectangle], list[Rectangle]]) -> np.ndarray:
    picks, rectangles = asked
    residual.after(picks)
    patterns, probes, needed = zip(*rectangles, strict=True)
    sets = Csr.from_sets(patterns + probes)
    columns = np.unique(sets.indices)
    slots = places_among(columns, residual.block.n_cols)
    table = pack(Csr(sets.indptr, slots[sets.indices]), len(columns))
    limits = np.array(needed), sets.lengths
    return _gains(residual.ones, residual.cover.arrays, slots, table, *limits, residual.weights)


def two_largest(values: np.ndarray) -> list[int]:
    """Where the two largest positive values are, the lower position first on a tie."""
    first = int(values.argmax())
    others = values.copy()
    others[first] = 0
    second = int(others.argmax())
    return [first, second][: int(values[first] > 0) + int(others[second] > 0)]


def lines(matrix: sparse.csr_array) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for start, stop in pairwise(matrix.indptr.tolist()):
        yield matrix.indices[start:stop], matrix.data[start:stop]


@kernel
def _clear(
    ones: Csr, column_sums: np.ndarray, pattern: np.ndarray, probe: np.ndarray, needed: int
) -> np.ndarray:
    """Take a rectangle out of the residual, which closes up in place. Returns its rows."""
    probed, cleared = np.zeros(len(column_sums), np.int8), np.zeros(len(column_sums), np.int8)
    for column in probe:
        probed[column] = 1
    for column in pattern:
        cleared[column] = 1
    rows, n_rows, start, size = np.zeros(len(ones.indptr), np.int64), 0, 0, 0
    for row in range(len(ones.indptr) - 1):
        columns, hits = ones.indices[start : ones.indptr[row + 1]], 0
        if len(columns) >= needed:
            for column in columns:
                hits += probed[np.uint32(column)]
        if hits >= needed:
            rows[n_rows] = row
            n_rows += 1
            for column in columns:
                ones.indices[size] = column
                size += cleared[column] == 0
                column_sums[column] -= cleared[column]
        else:
            for at in range(len(columns)):
                ones.indices[np.uint64(size + at)] = columns[at]
            size += len(columns)
        start, ones.indptr[row + 1] = ones.indptr[row + 1], size
    return rows[:n_rows]


@kernel
def _seed_rows(ones: Csr, seeds: Csr, n_cols: int) -> np.ndarray:
    """For each seed, the bitset of the rows that have all of its columns."""
    slots, n_slots = np.zeros(n_cols, np.int32), 1  # 0 is for the columns of no seed
    for column in seeds.indices:
        if slots[column] == 0:
            slots[column] = n_slots
            n_slots += 1
    n_words = (len(ones.indptr) + 62) // 64
    having = np.zeros((n_slots, n_words), np.int64)
    for row in range(len(ones.indptr) - 1):
        for column in ones.indices[ones.indptr[row] : ones.indptr[row + 1]]:
            slot = slots[np.uint32(column)]
            if slot:
                having[slot, row >> 6] |= 1 << (row & 63)
    members = np.zeros((len(seeds.indptr) - 1, n_words), np.int64)
    for seed in range(len(members)):
        first, last = seeds.indices[seeds.indptr[seed]], seeds.indices[seeds.indptr[seed + 1] - 1]
        for word in range(n_words):
            members[seed, word] = having[slots[first], word] & having[slots[last], word]
    return members


@kernel
def _gains(
    ones: Csr,
    cover: CoverArrays,
    slots: np.ndarray,
    table: np.ndarray,
    needed: np.ndarray,
    sizes: np.ndarray,
    weights: Weights,
) -> np.ndarray:
    """`table` holds the patterns and then the probes, as bits at the columns' `slots`."""
    count, worth = len(needed), weights.one + weights.zero
    totals, scores = np.zeros(count, np.int64), np.zeros(2 * count, np.int64)
    mask = np.zeros(len(table), np.int64)
    for row in range(len(ones.indptr) - 1):
        if not _mark(ones.indices[ones.indptr[row] : ones.indptr[row + 1]], slots, mask):
            continue
        for lane in range(2 * count):
            scores[lane] = 0
        _add_marked(scores, table, mask, 1)
        joined = 0
        for lane in range(count):
            joined += scores[count + lane] >= needed[lane]
        if joined:
            for lane in range(count):
                scores[lane] = worth * scores[lane] - weights.zero * sizes[lane]
            _mark(cover.closed[: close_row(cover, row)], slots, mask)
            _add_marked(scores[:count], table, mask, weights.zero)
            for lane in range(count):
                totals[lane] += scores[lane] * (scores[count + lane] >= needed[lane])
    return totals


@inner_kernel
def _mark(columns: np.ndarray, slots: np.ndarray, mask: np.ndarray) -> bool:
    marked = False
    for column in columns:
        slot = slots[np.uint32(column)]
        if slot >= 0:
            mask[slot >> 6] |= 1 << (slot & 63)
            marked = True
    return marked


@inner_kernel
def _add_marked(scores: np.ndarray, table: np.ndarray, mask: np.ndarray, scale: int) -> None:
    for word in range(len(mask)):
        add_overlaps(scores, table[word], mask[word], scale)
        mask[word] = 0
