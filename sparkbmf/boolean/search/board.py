"""The bit-packed matrix that the search plays on: a sample's rows times its weightiest columns.

Equal rows are merged, and equal columns too, so the many private columns of a very long row take a
few bits. Columns that do not fit get their turn when the patterns are refined on all blocks.
"""

from typing import NamedTuple

import numpy as np

from sparkbmf.blocks.rows import Csr, places_among
from sparkbmf.boolean.bits import Spread, pack, unpack, words_for
from sparkbmf.boolean.line_solver import Line
from sparkbmf.boolean.options import Weights
from sparkbmf.boolean.search.moves import Game, Side
from sparkbmf.boolean.weighted import WeightedRows, distinct

_MOST_WORDS = 1 << 22  # in one table, however many columns the start asks for
_COLUMNS_PER_FACTOR = 4


class Position(NamedTuple):
    """A bitset per factor of its rows, and one of its columns."""

    rows: np.ndarray
    columns: np.ndarray

    @property
    def rank(self) -> int:
        return len(self.rows)


class Board:
    def __init__(self, sample: WeightedRows, rank: int, n_words: int, favoured: np.ndarray) -> None:
        """About `n_words` a table, and more if the rank or the `favoured` columns need it."""
        self.n_cols = sample.n_cols
        groups, sizes = _column_groups(sample, rank, n_words, favoured)
        self._groups = groups
        first = np.unique(groups, return_index=True)[1][-len(sizes) :]
        numbers = places_among(first, sample.n_cols)
        ones, unknown = (
            cells.renumbered(numbers, sort=False) for cells in (sample.ones, sample.unknown)
        )
        rows = _similar_rows_together(
            WeightedRows(ones, unknown, sample.weights, len(sizes)).merged()
        )

        self._rows, self._columns = Spread.of(rows.weights), Spread.of(sizes)
        n_rows, n_columns = len(self._rows.items), len(self._columns.items)
        by_column = [
            self._columns.lines(self._rows.lines(cells).transposed(len(sizes)))
            for cells in (rows.ones, rows.unknown)
        ]
        by_row = [cells.transposed(n_rows) for cells in by_column]
        self._tables = (
            _tables(by_row, self._rows, self._columns),
            _tables(by_column, self._columns, self._rows),
        )
        self.most_factors = min(n_rows, n_columns)
        self._n_ones = int(rows.column_ones @ sizes)

    def worth(self, weights: Weights) -> int:
        """The gain of an exact fit."""
        return weights.one * self._n_ones

    def empty(self, rank: int) -> Position:
        shapes = ((rank, words_for(len(side.items))) for side in (self._rows, self._columns))
        return Position(*(np.zeros(shape, np.int64) for shape in shapes))

    def place(self, patterns: Csr, rank: int) -> Position:
        """The position with these patterns, as far as their columns are here, and no rows yet."""
        patterns = patterns.slice(0, min(patterns.n_sets, rank)).renumbered(self._groups)
        bits = self._columns.lines(patterns.transposed(self._groups.max() + 1))
        position = self.empty(rank)
        position.columns[: patterns.n_sets] = pack(bits.transposed(patterns.n_sets), bits.n_sets).T
        return position

    def patterns(self, position: Position) -> Csr:
        """Back in the matrix's columns. A group follows its heaviest bit."""
        items, heaviest = np.unique(self._columns.items, return_index=True)
        holders = unpack(position.columns).transposed(len(self._columns.items))
        by_group = holders.take(heaviest[items >= 0])
        return Spread(self._groups, np.empty(0)).lines(by_group).transposed(position.rank)

    def game(self, position: Position, weights: Weights, seed: list[int]) -> Game:
        """All that one walk changes, so that walks can run side by side."""
        rows, columns = (
            Side(
                ones,
                zeros,
                np.zeros_like(ones),
                across.word_weights,
                members.copy(),
                members.copy(),
                members.copy(),
                np.zeros((3, members.shape[1]), np.int64),
                np.zeros(ones.shape[1], np.int64),
            )
            for (ones, zeros), across, members in zip(
                self._tables, (self._columns, self._rows), position, strict=True
            )
        )
        line = Line.with_room(position.rank, max(len(rows.ones), len(columns.ones)))
        random = np.random.SeedSequence(seed).generate_state(1, np.uint64)
        return Game(
            rows,
            columns,
            weights,
            line,
            np.zeros(position.rank, np.int64),
            random,
            np.array([0, self.worth(weights), 0]),
        )


def holds_all_columns(sample: WeightedRows, n_words: int) -> bool:
    return int(np.count_nonzero(sample.column_ones)) * words_for(sample.n_rows) <= n_words


def _column_groups(
    sample: WeightedRows, rank: int, n_words: int, favoured: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's group of equal columns (-1 if left out), weightiest first, and their sizes."""
    present = np.flatnonzero(sample.column_ones)
    cells = sample.by_column, sample.unknown.transposed(sample.n_cols)
    first, places = distinct(sample.n_rows, *(by_column.take(present) for by_column in cells))
    sizes = np.bincount(places)
    order = np.argsort(-sizes * sample.column_ones[present[first]], kind="stable")

    row_words = words_for(sample.n_rows)
    wanted = np.zeros(len(first), bool)
    wanted[order[: max(n_words // row_words, _COLUMNS_PER_FACTOR * rank)]] = True
    wanted[places[np.isin(present, favoured)]] = True
    order = order[wanted[order]][: max(64, _MOST_WORDS // row_words)]
    numbers, groups = np.full(len(first), -1, np.int32), np.full(sample.n_cols, -1, np.int32)
    numbers[order] = np.arange(len(order))
    groups[present] = numbers[places]
    return groups, sizes[order]


def _similar_rows_together(rows: WeightedRows) -> WeightedRows:
    """Sorted by their leading columns, a factor's rows fill few words, and the rest are skipped."""
    leading = rows.ones.keep(rows.ones.indices < 52)
    keys = np.bincount(leading.owners, 0.5**leading.indices, rows.n_rows)
    return rows.take(np.argsort(-keys, kind="stable"))


def _tables(cells: list[Csr], lines: Spread, across: Spread) -> tuple[np.ndarray, np.ndarray]:
    """The ones and the known zeros of one side's lines. Padding has neither."""
    (ones, unknown), width = cells, len(across.items)
    real = pack(Csr.from_sets([np.flatnonzero(across.items >= 0)]), width)
    packed = pack(ones, width)
    return packed, ~(packed | pack(unknown, width)) & real & -(lines.items >= 0).astype(np.int64)
