"""The search proper, on the driver: rounds of two walks on a sample's board."""

from typing import NamedTuple

import numpy as np

from sparkbmf.blocks.rows import Csr
from sparkbmf.boolean.asso import asso
from sparkbmf.boolean.goal import Goal
from sparkbmf.boolean.options import Weights
from sparkbmf.boolean.search.board import Board, Position, holds_all_columns
from sparkbmf.boolean.search.effort import Effort
from sparkbmf.boolean.search.moves import WORK
from sparkbmf.boolean.search.walk import play
from sparkbmf.boolean.weighted import WeightedRows
from sparkbmf.engine.checkpoint import Checkpoint
from sparkbmf.engine.local import LocalEngine
from sparkbmf.progress import progress

_SCOUTING_TAU = 0.6
_ASSO_LONGEST_ROW = 1_000


class _Found(NamedTuple):
    gain: int
    position: Position


class _State(NamedTuple):
    best: _Found
    lead: _Found  # where the next round goes on
    rounds: int = 0
    idle_rounds: int = 0
    work: int = 0

    def goes_on(self, effort: Effort) -> bool:
        in_budget = self.rounds < effort.rounds and self.work < effort.work
        return in_budget and self.idle_rounds < effort.idle_rounds

    def after(self, continued: _Found, fresh: _Found, work: int) -> "_State":
        lead = continued if continued.gain > max(self.lead.gain, fresh.gain) else fresh
        best = max(self.best, continued, fresh, key=lambda found: found.gain)
        idle_rounds = self.idle_rounds + 1 if best is self.best else 0
        return _State(best, lead, self.rounds + 1, idle_rounds, self.work + work)

    def save(self, checkpoint: Checkpoint) -> None:
        gains = self.best.gain, self.lead.gain
        rows, columns = zip(self.best.position, self.lead.position, strict=True)
        checkpoint.save(
            "search", {"gains": gains, "rows": rows, "columns": columns, "counts": self[2:]}
        )

    @classmethod
    def restored(cls, checkpoint: Checkpoint) -> "_State | None":
        if not (saved := checkpoint.load("search")):
            return None
        best, lead = map(_Found, saved["gains"], map(Position, saved["rows"], saved["columns"]))
        return cls(best, lead, *saved["counts"])


def explore(
    sample: WeightedRows,
    rank: int,
    weights: Weights,
    effort: Effort,
    seed: int,
    start: Csr | None,
    checkpoint: Checkpoint,
) -> Csr:
    """In each round, one walk starts from nothing, and one follows a lead while that pays."""
    if sample.n_rows == 0:
        return Csr.empty(0)
    # ASSO gives a start. It also sees every column, and so knows which rare ones the board needs.
    scouted = Csr.empty(0)
    if (start is None and effort.taus) or not holds_all_columns(sample, effort.board_words):
        scouting = effort if start is None else effort._replace(taus=())
        scouted = asso_start(sample, rank, weights, scouting)
    start = scouted if start is None else start
    board = Board(sample, rank, effort.board_words, np.append(start.indices, scouted.indices))
    rank = min(rank, board.most_factors)

    def walk(number: int) -> tuple[_Found, int]:
        position = board.empty(rank) if number % 2 and effort.fresh_walks else state.lead.position
        game = board.game(position, weights, [seed, number])
        tolerance = effort.tolerances[number // 2 % len(effort.tolerances)]
        gain = play(game, tolerance, effort.steps_per_factor * rank, effort.work_per_walk)
        return _Found(gain, Position(game.rows.members, game.columns.members)), game.totals[WORK]

    first = _Found(-1, board.place(start, rank))
    state = _State.restored(checkpoint) or _State(first, first)
    with LocalEngine() as threads, progress("Searching", effort.rounds) as advance:
        while state.goes_on(effort) and state.best.gain < board.worth(weights):
            numbers = [2 * state.rounds, 2 * state.rounds + 1]
            walks, work = zip(*threads.each(walk, numbers), strict=True)
            state = state.after(walks[0], walks[1], max(work))
            if checkpoint.due():
                state.save(checkpoint)
            advance()
    if effort.margin:
        game = board.game(first.position, weights, [seed])
        gain = play(game, 0.0, 0, 0.0)
        cost = weights.one * sample.column_ones.sum() - gain
        if state.best.gain - gain <= effort.margin * cost:
            return board.patterns(Position(game.rows.members, game.columns.members))
    return board.patterns(state.best.position)


def asso_start(
    sample: WeightedRows, rank: int, weights: Weights, effort: Effort, smallest: int = 1
) -> Csr:
    """Pairs of columns are ASSO's cost, so it gets rows that are not too long, and not too many."""
    taus = effort.taus or (_SCOUTING_TAU,)
    seen_thrice = np.where(sample.by_column.lengths >= 3, np.arange(sample.n_cols), -1)
    ones = sample.ones.renumbered(seen_thrice)
    short = np.flatnonzero((ones.lengths > 0) & (ones.lengths <= _ASSO_LONGEST_ROW))
    taken = short[:: 1 + int((ones.lengths[short] ** 2).sum()) // effort.pairs]
    rows = WeightedRows(ones, sample.unknown, sample.weights, sample.n_cols)
    with LocalEngine() as engine:
        n_blocks = min(len(taken), engine.blocks_for(int(ones.lengths[taken].sum())))
        if n_blocks == 0:
            return Csr.empty(0)
        blocks = [rows.take(part) for part in np.array_split(taken, n_blocks)]
        column_ones = np.sum([block.column_ones for block in blocks], axis=0)
        spread = engine.distribute(blocks)
        return asso(spread, column_ones, taus, weights, Goal(rank), smallest=smallest).patterns
