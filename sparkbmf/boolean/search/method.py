"""The search from end to end: sample, explore, refine, and choose the rank where asked to."""

from dataclasses import dataclass

import numpy as np

from sparkbmf.blocks.rows import Csr
from sparkbmf.boolean.changes import keep_numbers
from sparkbmf.boolean.description import TRIAL_RANKS, description_bits, is_clear_of
from sparkbmf.boolean.goal import Goal
from sparkbmf.boolean.options import BooleanOptions
from sparkbmf.boolean.search.effort import EFFORTS, Effort
from sparkbmf.boolean.search.explore import explore
from sparkbmf.boolean.search.refine import Refiner
from sparkbmf.boolean.search.sample import draw_sample
from sparkbmf.boolean.tally import Tally
from sparkbmf.boolean.weighted import WeightedRows
from sparkbmf.engine.checkpoint import NO_CHECKPOINT, Checkpoint
from sparkbmf.engine.matrix import Matrix


def search(
    matrix: Matrix, options: BooleanOptions, checkpoint: Checkpoint, start: Csr | None
) -> Tally:
    """The patterns, counted with each row taking its best set of them."""
    goal = Goal.of(options.most_factors, options.coverage, matrix.n_ones)
    goal = goal._replace(rank=min(goal.rank, int(np.count_nonzero(matrix.column_ones))))
    effort = EFFORTS[options.effort]
    sample = draw_sample(matrix, options.seed, effort.sample_rows)
    effort = effort.for_job(sampled=not sample.is_whole, warm=start is not None)
    steps = _Steps(sample.rows, Refiner(matrix, options.weights), effort, options.seed, checkpoint)

    if options.rank == "auto":
        found = steps.shortest(start)
    elif options.coverage is not None:
        found = steps.covering(goal, start)
    else:
        found = steps.at_rank(goal.rank, start)
    if start is None:
        return found
    numbered = keep_numbers(found.patterns, start, matrix.n_cols, options.most_factors)
    return steps.refiner.count(numbered)


@dataclass
class _Steps:
    sample: WeightedRows
    refiner: Refiner
    effort: Effort
    seed: int
    checkpoint: Checkpoint

    def at_rank(self, rank: int, start: Csr | None) -> Tally:
        refiner = self.refiner
        patterns = explore(
            self.sample, rank, refiner.weights, self.effort, self.seed, start, self.checkpoint
        )
        found = refiner.refine(patterns, self.effort.passes, rank)
        trivial = _top_columns(refiner.matrix.column_ones, rank)
        if refiner.weights.one * refiner.matrix.column_ones[trivial.indices].sum() > refiner.gain(
            found
        ):
            found = refiner.count(trivial)
        return refiner.in_order(found)

    def shortest(self, start: Csr | None) -> Tally:
        """Grow more factors than needed, and keep those that shorten the description."""
        matrix = self.refiner.matrix
        for most in TRIAL_RANKS:
            grown = self._grown(most, start)
            paying = np.flatnonzero(np.diff(description_bits(matrix, grown)) < 0)
            if is_clear_of(most, len(paying), grown.patterns.n_sets):
                break
        kept = self.refiner.in_order(
            self.refiner.refine(grown.patterns.take(paying), self.effort.passes, None)
        )
        if kept.patterns.n_sets == 0:
            return kept
        # The search minimises the error, and may trade a small pattern for a frequent column.
        searched = self.at_rank(kept.patterns.n_sets, kept.patterns)
        return min(kept, searched, key=lambda tally: description_bits(matrix, tally)[-1])

    def covering(self, goal: Goal, start: Csr | None) -> Tally:
        """About the fewest factors that cover enough ones."""
        for most in sorted({min(most, goal.rank) for most in (*TRIAL_RANKS, goal.rank)}):
            grown = self._grown(most, start)
            if grown.covered_ones >= goal.ones:
                break
        rank = max(1, _enough(grown, goal) or most)
        found = self.at_rank(rank, grown.patterns.slice(0, min(rank, grown.patterns.n_sets)))
        if 0 < (fewer := _enough(found, goal)) < found.patterns.n_sets:
            found = self.refiner.count(found.patterns.slice(0, fewer))
        # The lowest error need not cover enough; single columns make up the rest at no cost.
        matrix = self.refiner.matrix
        while not goal.is_met(found.patterns.n_sets, found.covered_ones):
            missed = matrix.column_ones - found.per_column(matrix.n_cols)[:, 0]
            singles = _top_columns(missed, goal.rank - found.patterns.n_sets)
            needed = np.searchsorted(
                missed[singles.indices].cumsum(), goal.ones - found.covered_ones
            )
            singles = singles.slice(0, min(int(needed) + 1, singles.n_sets))
            found = self.refiner.count(Csr.stack([found.patterns, singles]))
        return self.refiner.in_order(found)

    def _grown(self, rank: int, start: Csr | None) -> Tally:
        """Greedy factors, polished but never taken apart."""
        effort = self.effort._replace(rounds=1, steps_per_factor=0, taus=self.effort.taus[:1])
        patterns = explore(
            self.sample, rank, self.refiner.weights, effort, self.seed, start, NO_CHECKPOINT
        )
        return self.refiner.in_order(self.refiner.refine(patterns, 2, None))


def _top_columns(counts: np.ndarray, rank: int) -> Csr:
    columns = np.argsort(-counts, kind="stable")[: min(rank, np.count_nonzero(counts))]
    return Csr.of(np.arange(len(columns) + 1), columns)


def _enough(tally: Tally, goal: Goal) -> int:
    """How many of the first factors cover enough ones, or 0 if not even all do."""
    covered = tally.per_factor(tally.added)[:, 0].cumsum()
    return int(np.searchsorted(covered, goal.ones)) + 1 if tally.covered_ones >= goal.ones else 0
