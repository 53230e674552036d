"""Correcting a sample's patterns on all the blocks, in a few passes whatever the rank."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sparkbmf.blocks.rows import Csr, RowBlock
from sparkbmf.boolean.assign import BestRule
from sparkbmf.boolean.counting import count_columns
from sparkbmf.boolean.cover import CoverArrays, close_row, cover_of, is_closed
from sparkbmf.boolean.options import Weights
from sparkbmf.boolean.tally import Tally, gain_of, tally
from sparkbmf.engine.matrix import Matrix
from sparkbmf.jit import lean_kernel
from sparkbmf.progress import progress

_MOST_SORTING_PASSES = 6
_WORTH_A_PASS = 1e-5  # of the error


@dataclass
class Refiner:
    matrix: Matrix
    weights: Weights

    def rule(self, patterns: Csr) -> BestRule:
        return BestRule(patterns, self.weights, self.matrix.n_rows)

    def count(self, patterns: Csr) -> Tally:
        return self.matrix.blocks.reduce(tally, self.rule(patterns))

    def gain(self, counted: Tally) -> int:
        return int(counted.gains(self.weights).sum())

    def refine(self, patterns: Csr, passes: int, rank: int | None) -> Tally:
        """Rows take their best factors, then columns do. Given a `rank`, single columns compete."""
        matrix, best = self.matrix, None
        with progress("Refining", passes) as advance:
            for _ in range(passes - 1):
                asked = self.rule(patterns), self._ceilings(patterns)
                counted, worth = matrix.blocks.reduce(_survey, asked)
                if best and self.gain(counted) <= self.gain(best):
                    return best
                best, cost = counted, self.weights.one * matrix.n_ones - self.gain(counted)
                patterns, promised = self._corrected(counted, worth, rank)
                if promised <= _WORTH_A_PASS * cost:
                    return best
                advance()
            counted = self.count(patterns)
        return max(best or counted, counted, key=self.gain)

    def in_order(self, counted: Tally) -> Tally:
        """Without unused factors, and sorted until each gains no more than the one before it."""
        gains = counted.per_factor(gain_of(counted.inside, self.weights))
        for _ in range(_MOST_SORTING_PASSES):
            order = np.argsort(-gains, kind="stable")
            order = order[counted.rows[order] > 0]
            if not np.array_equal(order, np.arange(len(gains))):
                counted = counted.reordered(order) or self.count(counted.patterns.take(order))
            gains = counted.gains(self.weights)
            if (np.diff(gains) <= 0).all():
                break
        return counted

    def _ceilings(self, patterns: Csr) -> np.ndarray:
        """The most that a column's cells can be worth to a factor, as in `asso_gains`."""
        one, zero = self.weights
        ceilings = (one + zero) * self.matrix.column_ones + zero * self.matrix.column_unknown
        ceilings[patterns.indices] += zero * self.matrix.n_rows
        return ceilings

    def _corrected(
        self, counted: Tally, worth: sparse.csr_array, rank: int | None
    ) -> tuple[Csr, int]:
        """Better patterns for the rows' present factors, and about what they gain."""
        patterns, n_cols = counted.patterns, self.matrix.n_cols
        kept_gains = gain_of(counted.alone, self.weights)
        harmful = np.flatnonzero(kept_gains < 0)
        harmful = harmful[np.argsort(kept_gains[harmful], kind="stable")]
        leaving = harmful[np.unique(patterns.indices[harmful], return_index=True)[1]]
        joins = worth.tocoo()
        join_gains = joins.data - self.weights.zero * counted.rows[joins.row]
        joining = (join_gains > 0) & ~np.isin(joins.col, patterns.indices[leaving])

        factors = np.concatenate([np.delete(patterns.owners, leaving), joins.row[joining]])
        columns = np.concatenate([np.delete(patterns.indices, leaving), joins.col[joining]])
        promised = int(join_gains[joining].sum() - kept_gains[leaving].sum())
        if rank is None:
            return _as_patterns(factors, columns, patterns.n_sets, n_cols), promised

        # A factor that is one column fits it exactly. Such factors replace any that are worth less.
        covered = counted.per_column(n_cols)
        exact = self.weights.one * self.matrix.column_ones - gain_of(covered, self.weights)
        exact[joins.col[joining]] = exact[patterns.indices[leaving]] = 0
        values = np.zeros(rank, np.int64)
        values[: patterns.n_sets] = counted.per_factor(kept_gains)
        np.add.at(values, joins.row[joining], join_gains[joining])
        weakest = np.argsort(values, kind="stable")[:n_cols]
        singles = np.argsort(-exact, kind="stable")[:rank]
        profits = exact[singles] - np.maximum(values[weakest], 0)
        weakest, singles = weakest[profits > 0], singles[profits > 0]
        staying = ~np.isin(factors, weakest) & ~np.isin(columns, singles)
        factors = np.append(factors[staying], weakest)
        columns = np.append(columns[staying], singles)
        promised += int(profits[profits > 0].sum())
        return _as_patterns(factors, columns, rank, n_cols), promised


def _as_patterns(factors: np.ndarray, columns: np.ndarray, rank: int, n_cols: int) -> Csr:
    cells = np.ones(len(factors), bool), (factors, columns)
    return Csr.from_scipy(sparse.csr_array(cells, shape=(rank, n_cols)))


def _survey(block: RowBlock, asked: tuple[BestRule, np.ndarray]) -> tuple[Tally, sparse.csr_array]:
    """The tally, and factors x columns: what the column's cells in the factor's rows are worth."""
    rule, ceilings = asked
    row_factors, (one, zero) = rule.row_factors(block), rule.weights
    counted = tally(block, rule)
    members = row_factors.transposed(rule.patterns.n_sets)
    most_closed = int(counted.rows @ rule.patterns.lengths) + len(block.unknown.indices)
    open_ones, closed = (
        Csr(np.zeros(block.n_rows + 1, np.int64), np.empty(room, np.int32))
        for room in (len(block.ones.indices), most_closed)
    )
    _sort_cells(block.ones, cover_of(block, row_factors, rule.patterns), open_ones, closed)
    needed = zero * counted.rows + 1  # what cannot pay for this block's rows cannot pay for all
    counts = [
        count_columns(
            members,
            Csr(cells.indptr, cells.indices[: cells.indptr[-1]]),
            np.full(block.n_rows, value),
            ceilings,
            needed,
        )
        for cells, value in ((open_ones, one + zero), (closed, zero))
    ]
    return counted, counts[0] + counts[1]


@lean_kernel
def _sort_cells(ones: Csr, cover: CoverArrays, open_ones: Csr, closed: Csr) -> None:
    n_open = n_closed = 0
    for row in range(len(ones.indptr) - 1):
        for column in cover.closed[: close_row(cover, row)]:
            closed.indices[n_closed] = column
            n_closed += 1
        for column in ones.indices[ones.indptr[row] : ones.indptr[row + 1]]:
            open_ones.indices[n_open] = column
            n_open += not is_closed(cover, column)
        open_ones.indptr[row + 1], closed.indptr[row + 1] = n_open, n_closed
