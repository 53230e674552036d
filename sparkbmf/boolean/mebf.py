"""MEBF (Wan, Chang, Zhao, Li, Cao, Zhang: Fast and Efficient Boolean Matrix Factorization by
Geometric Segmentation, 2020).

Each round seeds rectangles from the residual's median and densest columns and rows, expands them,
and keeps the one that gains most.
"""

import math
from dataclasses import dataclass

import numpy as np

from sparkbmf.blocks.rows import Csr, RowBlock
from sparkbmf.boolean import mebf_residual as residual
from sparkbmf.boolean.goal import Goal
from sparkbmf.boolean.mebf_residual import Rectangle, Residual, Row
from sparkbmf.boolean.options import Weights
from sparkbmf.boolean.rule import Rule
from sparkbmf.engine.base import Blocks
from sparkbmf.engine.checkpoint import NO_CHECKPOINT, Checkpoint
from sparkbmf.engine.matrix import Matrix
from sparkbmf.progress import progress

DEFAULT_T = 0.85


def mebf(
    matrix: Matrix,
    t: float,
    ties: int,
    weights: Weights,
    goal: Goal,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> "MebfRule":
    residuals = matrix.blocks.map(Residual, weights)
    picks, seedless = _resumed(checkpoint), False
    with progress("MEBF", goal.rank) as advance:
        while len(picks) < goal.rank:
            sums = residuals.reduce(residual.sums, picks, residual.join_sums)
            left = int(sums.columns.sum())
            if left == 0 or goal.is_met(len(picks), matrix.n_ones - left):
                break
            rectangles = _expanded_seeds(residuals, picks, sums, t, ties)
            if seedless := not rectangles:
                break
            gains = residuals.reduce(residual.gains, (picks, rectangles))
            if gains.max() <= 0:
                break
            picks.append(rectangles[gains.argmax()])  # the first on a tie: columns before rows
            if checkpoint.due():
                _save(picks, checkpoint)
            advance()
    residuals.release()
    return MebfRule(Csr.from_sets([pick.pattern for pick in picks]), weights, picks, seedless)


def _expanded_seeds(
    residuals: Blocks[Residual], picks: list[Rectangle], sums: residual.Sums, t: float, ties: int
) -> list[Rectangle]:
    # A column seed is a vector over all rows, so it travels as the columns whose AND it is.
    median_columns = np.flatnonzero(sums.columns == _median(sums.column_histogram))
    column_seeds = [[column] for column in median_columns[:ties]]
    if len(densest := residual.two_largest(sums.columns)) == 2:
        column_seeds.append(densest)
    seeds = Csr.from_sets(column_seeds)
    asked = picks, seeds, _median(sums.row_histogram), ties
    sizes, overlaps, median_rows = residuals.reduce(residual.probe, asked)

    rectangles = []
    probed = zip(seeds.sets(), sizes, residual.lines(overlaps), strict=True)
    for seed, size, (columns, shared) in probed:
        if size:
            pattern = np.sort(columns[shared >= _needed(size, t)])
            rectangles.append(Rectangle(pattern, seed, len(seed)))
    row_seeds = [row.columns for row in sorted(median_rows, key=Row.by_id)[:ties]]
    if len(sums.densest) == 2:
        first, second = sums.densest
        row_seeds.append(np.intersect1d(first.columns, second.columns, assume_unique=True))
    return rectangles + [Rectangle(s, s, _needed(len(s), t)) for s in row_seeds if len(s)]


def _median(histogram: np.ndarray) -> int:
    """The smallest positive sum at or above their median, or -1 where that is no more than 1."""
    at_most = np.cumsum(histogram[1:])
    upper_middle = 1 + int(np.searchsorted(at_most, at_most[-1] // 2, side="right"))
    return upper_middle if upper_middle > 1 else -1


def _needed(size: int, t: float) -> int:
    """How many of a seed's ones a line must share to join it."""
    return math.ceil(min(t * size + 1, size))


def _save(picks: list[Rectangle], checkpoint: Checkpoint) -> None:
    sets = Csr.from_sets([columns for pick in picks for columns in pick[:2]])
    checkpoint.save("mebf", {**sets._asdict(), "needed": [pick.needed for pick in picks]})


def _resumed(checkpoint: Checkpoint) -> list[Rectangle]:
    if not (saved := checkpoint.load("mebf")):
        return []
    sets = Csr.of(saved["indptr"], saved["indices"]).sets()
    return list(map(Rectangle, sets[::2], sets[1::2], saved["needed"].tolist()))


@dataclass(eq=False)
class MebfRule(Rule):
    """Rows are in a rectangle as its seed has them."""

    picks: list[Rectangle]
    seedless: bool = False  # whether it stopped for want of a seed

    def first(self, rank: int) -> "MebfRule":
        return MebfRule(self.patterns.slice(0, rank), self.weights, self.picks[:rank])

    def _decide(self, block: RowBlock) -> Csr:
        return Residual(block, self.weights).after(self.picks).cover.row_factors()
