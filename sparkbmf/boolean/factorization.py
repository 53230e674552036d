"""The front of the three methods: a matrix and options in, a counted factorization out."""

from dataclasses import dataclass

import numpy as np

from sparkbmf.blocks.rows import Csr
from sparkbmf.boolean import asso, mebf
from sparkbmf.boolean.assign import BestRule
from sparkbmf.boolean.description import TRIAL_RANKS, description_bits, is_clear_of
from sparkbmf.boolean.goal import Goal
from sparkbmf.boolean.options import BooleanOptions
from sparkbmf.boolean.rule import Rule
from sparkbmf.boolean.search.method import search
from sparkbmf.boolean.tally import Tally, tally
from sparkbmf.boolean.weighted import merge_rows
from sparkbmf.engine.checkpoint import NO_CHECKPOINT, Checkpoint
from sparkbmf.engine.matrix import Matrix
from sparkbmf.errors import InputError

_SINGLES_TRIAL = 100


@dataclass(eq=False)
class Factorization:
    matrix: Matrix
    options: BooleanOptions
    rule: Rule  # `rule.row_factors(block)` gives any block its rows' factors
    tally: Tally

    @property
    def patterns(self) -> Csr:
        """Each factor's columns, as positions in `matrix.columns`."""
        return self.rule.patterns

    @property
    def rank(self) -> int:
        return self.patterns.n_sets

    @property
    def errors(self) -> np.ndarray:
        """The error with no factor, and after each."""
        ones, zeros = self.tally.per_factor(self.tally.added).T
        return self.matrix.n_ones + np.concatenate([[0], np.cumsum(zeros - ones)])

    @property
    def error(self) -> int:
        return int(self.errors[-1])


def factorize(
    matrix: Matrix,
    options: BooleanOptions,
    checkpoint: Checkpoint = NO_CHECKPOINT,
    start: Csr | None = None,
) -> Factorization:
    """With `start`, the search begins from those patterns and keeps their numbers."""
    options = BooleanOptions.of(options)
    if start is not None and options.method != "search":
        raise InputError(f"{options.method} cannot start from a model: use the method search")
    rule: Rule
    if matrix.n_ones == 0:
        rule = BestRule(Csr.empty(0), options.weights, matrix.n_rows)
    elif options.method == "search":
        found = search(matrix, options, checkpoint, start)
        rule = BestRule(found.patterns, options.weights, matrix.n_rows)
        return Factorization(matrix, options, rule, found)
    elif options.rank == "auto":
        rule = _shortest_greedy(matrix, options)
    else:
        rule = _greedy(matrix, options, options.most_factors, checkpoint)
    return Factorization(matrix, options, rule, matrix.blocks.reduce(tally, rule))


def transform(matrix: Matrix, rule: Rule, options: BooleanOptions) -> Factorization:
    """Factors for the rows of `matrix`, under a model's patterns."""
    return Factorization(matrix, options, rule, matrix.blocks.reduce(tally, rule))


def _greedy(
    matrix: Matrix, options: BooleanOptions, rank: int, checkpoint: Checkpoint
) -> asso.AssoRule | mebf.MebfRule:
    goal = Goal.of(rank, options.wanted_coverage, matrix.n_ones)
    if options.method == "mebf":
        t = mebf.DEFAULT_T if options.tau is None else options.tau
        return mebf.mebf(matrix, t, options.ties, options.weights, goal, checkpoint)
    taus = asso.TAU_GRID if options.tau is None else [options.tau]
    rows = matrix.blocks.map(merge_rows, None)
    rule = asso.asso(rows, matrix.column_ones, taus, options.weights, goal, checkpoint)
    rows.release()
    return rule


def _shortest_greedy(matrix: Matrix, options: BooleanOptions) -> Rule:
    """The first factors of a greedy method, as many as give the shortest description."""
    for most in TRIAL_RANKS:
        rule = _greedy(matrix, options, most, NO_CHECKPOINT)
        rank = int(description_bits(matrix, matrix.blocks.reduce(tally, rule)).argmin())
        # Frequent single columns come early and never pay, so they say little of what follows.
        singles = int((rule.patterns.lengths[rank:] == 1).sum()) if most < _SINGLES_TRIAL else 0
        if is_clear_of(most, rank + singles, rule.patterns.n_sets):
            break
    return rule.first(rank)
