"""The search from end to end: sample, explore, refine, and choose the rank where asked to."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparkbmf.blocks.rows import Csr, places_among
from sparkbmf.boolean.changes import keep_numbers
from sparkbmf.boolean.description import TRIAL_RANKS, description_bits, is_clear_of
from sparkbmf.boolean.goal import Goal
from sparkbmf.boolean.options import BooleanOptions
from sparkbmf.boolean.search.effort import EFFORTS, Effort
from sparkbmf.boolean.search.explore import asso_start, explore
from sparkbmf.boolean.search.refine import Refiner
from sparkbmf.boolean.search.sample import draw_sample
from sparkbmf.boolean.tally import Tally
from sparkbmf.boolean.weighted import WeightedRows
from sparkbmf.engine.checkpoint import NO_CHECKPOINT, Checkpoint
from sparkbmf.engine.matrix import Matrix

_TYPICAL_RANK = 256  # sizes the sample where the data decides the rank


def search(
    matrix: Matrix, options: BooleanOptions, checkpoint: Checkpoint, start: Csr | None
) -> Tally:
    """The patterns, counted with each row taking its best set of them."""
    used = np.flatnonzero(matrix.column_ones)
    if len(used) > matrix.n_cols // 2:
        return _search(matrix, options, checkpoint, start)
    # Hashed columns are mostly empty, and each would cost time and memory in every step.
    narrow = matrix.narrowed(used)
    start = None if start is None else start.renumbered(places_among(used, matrix.n_cols))
    found = _search(narrow, options, checkpoint, start)
    narrow.blocks.release()
    return replace(found, patterns=found.patterns.renumbered(used))


def _search(
    matrix: Matrix, options: BooleanOptions, checkpoint: Checkpoint, start: Csr | None
) -> Tally:
    goal = Goal.of(options.most_factors, options.coverage, matrix.n_ones)
    goal = goal._replace(rank=min(goal.rank, int(np.count_nonzero(matrix.column_ones))))
    effort = EFFORTS[options.effort]
    expected_rank = goal.rank if isinstance(options.rank, int) else min(goal.rank, _TYPICAL_RANK)
    sample = draw_sample(matrix, options.seed, effort.sample_rows, expected_rank)
    effort = effort.for_job(sampled=not sample.is_whole, warm=start is not None)
    steps = _Steps(sample.rows, Refiner(matrix, options.weights), effort, options.seed, checkpoint)

    if options.rank == "auto":
        found = steps.shortest(start)
    elif options.coverage is not None:
        found = steps.covering(goal, start)
    else:
        found = steps.at_rank(goal.rank, start)
    if start is None:
        return steps.refiner.in_order(found)
    used = found.patterns.take(np.flatnonzero(found.rows))
    return steps.refiner.count(keep_numbers(used, start, matrix.n_cols, options.most_factors))


@dataclass
class _Steps:
    sample: WeightedRows
    refiner: Refiner
    effort: Effort
    seed: int
    checkpoint: Checkpoint

    def at_rank(self, rank: int, start: Csr | None) -> Tally:
        refiner, column_ones = self.refiner, self.refiner.matrix.column_ones
        patterns = explore(
            self.sample, rank, refiner.weights, self.effort, self.seed, start, self.checkpoint
        )
        found = refiner.refine(patterns, self.effort.passes, rank)
        trivial = _top_columns(column_ones, rank)
        trivial_gain = refiner.weights.one * column_ones[trivial.indices].sum()
        return refiner.count(trivial) if trivial_gain > refiner.gain(found) else found

    def shortest(self, start: Csr | None) -> Tally:
        """Grow more factors than needed, and keep those that shorten the description."""
        refiner = self.refiner

        def bits(tally: Tally) -> np.ndarray:
            return description_bits(refiner.matrix, tally)

        for most in TRIAL_RANKS:
            # A single column never pays, so frequent ones must not take the places.
            ties = asso_start(self.sample, most, refiner.weights, self.effort, smallest=2)
            grown = self._grown(most, _without_variants(ties), fresh_walks=False)
            paying = np.flatnonzero(np.diff(bits(grown)) < 0)
            if is_clear_of(most, len(paying), grown.patterns.n_sets):
                break
        found = refiner.refine(grown.patterns.take(paying), self.effort.passes, None)
        if len(paying):  # the search minimises the error, and may trade a pattern for a column
            found = min(found, self.at_rank(len(paying), found.patterns), key=lambda t: bits(t)[-1])
        if start is None:
            return found
        kept = refiner.refine(start, self.effort.passes, None)
        return kept if bits(kept)[-1] * (1 - self.effort.margin) <= bits(found)[-1] else found

    def covering(self, goal: Goal, start: Csr | None) -> Tally:
        """About the fewest factors that cover enough ones."""
        too_few = 0
        for rank in sorted({min(most, goal.rank) for most in (*TRIAL_RANKS, goal.rank)}):
            quick = self._grown(rank, start)
            if quick.covered_ones >= goal.ones:
                rank = _enough(quick, goal)
                break
            too_few = rank
        # The first factors of a large fit cover less than a small fit does, so bisect.
        while rank - too_few > 1 + rank // 50:
            middle = (too_few + rank) // 2
            trial = self._grown(middle, start)
            if trial.covered_ones >= goal.ones:
                rank, quick = _enough(trial, goal), trial
            else:
                too_few = middle
        first = quick.patterns.slice(0, min(rank, quick.patterns.n_sets))
        searched = self.refiner.in_order(self.at_rank(rank, first))
        return max(
            (self._topped_up(found, goal) for found in (searched, quick)),
            key=lambda t: goal.merit(t.patterns.n_sets, t.covered_ones, self.refiner.gain(t)),
        )

    def _topped_up(self, found: Tally, goal: Goal) -> Tally:
        """Cut where enough is covered. Where it is not, single columns add ones at no cost."""
        if 0 < (fewer := _enough(found, goal)) < found.patterns.n_sets:
            found = self.refiner.count(found.patterns.slice(0, fewer))
        matrix = self.refiner.matrix
        while not goal.is_met(found.patterns.n_sets, found.covered_ones):
            missed = matrix.column_ones - found.per_column(matrix.n_cols)[:, 0]
            singles = _top_columns(missed, goal.rank - found.patterns.n_sets)
            lacking = goal.ones - found.covered_ones
            needed = 1 + int(np.searchsorted(missed[singles.indices].cumsum(), lacking))
            singles = singles.slice(0, min(needed, singles.n_sets))
            found = self.refiner.count(Csr.stack([found.patterns, singles]))
        return found

    def _grown(self, rank: int, start: Csr | None, **changes: Any) -> Tally:
        """Greedy factors, polished but never taken apart."""
        effort = self.effort._replace(
            rounds=1, steps_per_factor=0, taus=self.effort.taus[:1], **changes
        )
        patterns = explore(
            self.sample, rank, self.refiner.weights, effort, self.seed, start, NO_CHECKPOINT
        )
        return self.refiner.in_order(self.refiner.refine(patterns, 2, None))


def _top_columns(counts: np.ndarray, rank: int) -> Csr:
    columns = np.argsort(-counts, kind="stable")[: min(rank, np.count_nonzero(counts))]
    return Csr.of(np.arange(len(columns) + 1), columns)


def _without_variants(patterns: Csr) -> Csr:
    """A pattern that mostly repeats an earlier one would take some of its rows, and seem to pay."""
    sets = patterns.to_scipy(int(patterns.indices.max(initial=0)) + 1, int)
    shared = np.tril((sets @ sets.T).toarray(), -1).max(axis=1, initial=0)
    return patterns.take(np.flatnonzero(2 * shared <= patterns.lengths))


def _enough(tally: Tally, goal: Goal) -> int:
    """How many of the first factors cover enough ones, or 0 if not even all do."""
    covered = tally.per_factor(tally.added)[:, 0].cumsum()
    return int(np.searchsorted(covered, goal.ones)) + 1 if tally.covered_ones >= goal.ones else 0
