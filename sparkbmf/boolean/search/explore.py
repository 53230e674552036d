"""The search proper, on the driver: rounds of two walks on a sample's board."""

from typing import NamedTuple

import numpy as np

from sparkbmf.blocks.rows import Csr
from sparkbmf.boolean.asso import asso
from sparkbmf.boolean.goal import Goal
from sparkbmf.boolean.options import Weights
from sparkbmf.boolean.search.board import Board, Position, holds_all_columns
from sparkbmf.boolean.search.effort import Effort
from sparkbmf.boolean.search.walk import play
from sparkbmf.boolean.weighted import WeightedRows
from sparkbmf.engine.checkpoint import Checkpoint
from sparkbmf.engine.local import LocalEngine
from sparkbmf.progress import progress

_TOLERANCES = (0.004, 0.001, 0.012)  # walks take turns with them
_SCOUTING_TAU = 0.6
_ASSO_PAIRS_PER_WORD, _ASSO_LONGEST_ROW = 64, 1_000


class _Found(NamedTuple):
    gain: int
    position: Position


def explore(
    sample: WeightedRows,
    rank: int,
    weights: Weights,
    effort: Effort,
    seed: int,
    start: Csr | None,
    checkpoint: Checkpoint,
) -> Csr:
    """In each round, one walk goes on from the best position and one starts from nothing."""
    if sample.n_rows == 0:
        return Csr.empty(0)
    # ASSO gives a start. It also sees every column, and so knows which rare ones the board needs.
    taus = effort.taus if start is None else ()
    if not taus and not holds_all_columns(sample, effort.board_words):
        taus = (_SCOUTING_TAU,)
    scouted = _asso(sample, rank, weights, taus, effort.board_words * _ASSO_PAIRS_PER_WORD)
    start = scouted if start is None else start
    board = Board(sample, rank, effort.board_words, np.append(start.indices, scouted.indices))
    rank = min(rank, board.most_factors)

    def walk(number: int) -> _Found:
        position = board.empty(rank) if number % 2 and effort.fresh_walks else best.position
        game = board.game(position, weights, [seed, number])
        tolerance = _TOLERANCES[number // 2 % len(_TOLERANCES)]
        gain = play(game, tolerance, effort.steps_per_factor * rank, effort.work)
        return _Found(gain, Position(game.rows.members, game.columns.members))

    done, idle, best = 0, 0, _Found(-1, board.place(start, rank))
    if saved := checkpoint.load("search"):
        done, idle, gain = saved["counts"].tolist()
        best = _Found(gain, Position(saved["rows"], saved["columns"]))
    with LocalEngine() as threads, progress("Searching", effort.rounds) as advance:
        while (
            done < effort.rounds and idle < effort.idle_rounds and best.gain < board.worth(weights)
        ):
            found = max(threads.each(walk, [2 * done, 2 * done + 1]), key=lambda found: found.gain)
            done, idle = done + 1, 0 if found.gain > best.gain else idle + 1
            best = found if found.gain >= best.gain else best
            if checkpoint.due():
                checkpoint.save(
                    "search", {"counts": [done, idle, best.gain], **best.position._asdict()}
                )
            advance()
    return board.patterns(best.position)


def _asso(
    sample: WeightedRows, rank: int, weights: Weights, taus: tuple[float, ...], most_pairs: int
) -> Csr:
    """Pairs of columns are ASSO's cost, so it gets rows that are not too long, and not too many."""
    if not taus:
        return Csr.empty(0)
    seen_thrice = np.where(sample.by_column.lengths >= 3, np.arange(sample.n_cols), -1)
    ones = sample.ones.renumbered(seen_thrice)
    short = np.flatnonzero((ones.lengths > 0) & (ones.lengths <= _ASSO_LONGEST_ROW))
    taken = short[:: 1 + int((ones.lengths[short] ** 2).sum()) // most_pairs]
    rows = WeightedRows(ones, sample.unknown, sample.weights, sample.n_cols)
    with LocalEngine() as engine:
        n_blocks = min(len(taken), engine.blocks_for(int(ones.lengths[taken].sum())))
        if n_blocks == 0:
            return Csr.empty(0)
        blocks = [rows.take(part) for part in np.array_split(taken, n_blocks)]
        column_ones = np.sum([block.column_ones for block in blocks], axis=0)
        return asso(engine.distribute(blocks), column_ones, taus, weights, Goal(rank)).patterns
