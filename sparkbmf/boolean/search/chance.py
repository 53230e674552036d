"""The search's random choices: numbers, badly fitted lines, and the seeds of new factors."""

from typing import Any

import numpy as np

from sparkbmf.boolean.bits import popcount
from sparkbmf.boolean.search.moves import TRIAL, WORK, Game, Side, respond
from sparkbmf.jit import inner_kernel

# A seed is a line's ones: those left uncovered, all, those shared with another line, or those on
# one side of a factor's border.
_LEFT, _ALL, _SHARED, _SPLIT = range(4)


@inner_kernel
def seed(game: Game, greedy: bool) -> None:
    """Put some columns in the TRIAL slot, from a line that has much left to cover.

    A greedy seed is the column with most left, so a new factor is never worse than that column.
    """
    from_column = greedy or below(game, 2) == 0
    side, other = (game.columns, game.rows) if from_column else (game.rows, game.columns)
    line = partner = neediest(game, side, other, 0 if greedy else entrants(game, side), 0)
    kind, factor = _LEFT if greedy else below(game, 4), below(game, len(game.stale))
    if kind == _SHARED:
        partner = neediest(game, side, other, entrants(game, side), 0)
    mask = other.scratch[TRIAL]
    for word in range(len(mask)):
        mask[word] = side.ones[word, line] & side.ones[word, partner]
        if kind == _LEFT:
            mask[word] &= ~side.cover[word, line]
        elif kind == _SPLIT:
            mask[word] &= other.members[factor, word] ^ -(line & 1)
    if from_column:
        respond(side, other, mask, side.scratch[TRIAL], game.weights, game.totals)


@inner_kernel
def neediest(game: Game, side: Side, other: Side, n_entrants: int, zero_weight: int) -> int:
    """Of some random lines (all, for 0), the one whose missed ones and covered zeros cost most."""
    n_lines, best, best_cost = len(side.scores), 0, -1
    for at in range(n_entrants if n_entrants else n_lines):
        line, cost = below(game, n_lines) if n_entrants else at, 0
        for word in range(len(side.ones)):
            missed = popcount(side.ones[word, line] & ~side.cover[word, line])
            wrong = popcount(side.zeros[word, line] & side.cover[word, line])
            cost += side.word_weights[word] * (game.weights.one * missed + zero_weight * wrong)
        cost *= other.word_weights[line >> 6]
        if cost > best_cost:
            best, best_cost = line, cost
        game.totals[WORK] += 8 * (len(side.ones) + 2)
    return best


@inner_kernel
def entrants(game: Game, side: Side) -> int:
    """From a blind choice to nearly the best, evenly on a log scale."""
    most = 2
    while most < min(len(side.scores), 512):
        most *= 2
    return max(2, most >> below(game, popcount(most - 1)))


@inner_kernel
def below(game: Game, bound: int) -> Any:
    """A random number from 0 up to `bound`, from a 64-bit linear congruential generator."""
    game.random[0] = game.random[0] * np.uint64(6364136223846793005) + np.uint64(
        1442695040888963407
    )
    return np.int64(game.random[0] >> np.uint64(33)) * bound >> 31
