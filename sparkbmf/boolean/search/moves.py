"""The search's elementary moves. Rows and columns are alike to them: each is a *side* of lines."""

from typing import NamedTuple

import numpy as np

from sparkbmf.boolean.bits import lowest_bit, popcount
from sparkbmf.boolean.line_solver import Line, solve
from sparkbmf.boolean.options import Weights
from sparkbmf.jit import inner_kernel

GAIN, MOST_GAIN, WORK = range(3)  # in `Game.totals`
DRAFT, TRIAL, SPARE = 0, 1, 2  # in `Side.scratch`
_SCALAR = 6  # the work of a scalar step, in vectorised word operations
_NODES_PER_LINE = 256


class Side(NamedTuple):
    """Tables are word x line, and their bits are the lines of the other side."""

    ones: np.ndarray
    zeros: np.ndarray
    cover: np.ndarray
    word_weights: np.ndarray
    members: np.ndarray  # for each factor, a bitset of this side's lines
    accepted: np.ndarray  # the members to go back to
    best: np.ndarray
    scratch: np.ndarray  # bitsets of this side's lines
    scores: np.ndarray


class Game(NamedTuple):
    rows: Side
    columns: Side
    weights: Weights
    line: Line
    stale: np.ndarray  # per factor, whether its neighbours changed since it was polished
    random: np.ndarray
    totals: np.ndarray


@inner_kernel
def copy(source: np.ndarray, target: np.ndarray) -> None:
    for at in range(len(source)):
        target[at] = source[at]


@inner_kernel
def equal(left: np.ndarray, right: np.ndarray) -> bool:
    different = 0
    for word in range(len(left)):
        different |= left[word] ^ right[word]
    return different == 0


@inner_kernel
def overlap(left: np.ndarray, right: np.ndarray) -> bool:
    shared = 0
    for word in range(len(left)):
        shared |= left[word] & right[word]
    return shared != 0


@inner_kernel
def respond(
    side: Side,
    other: Side,
    mask: np.ndarray,
    chosen: np.ndarray,
    weights: Weights,
    totals: np.ndarray,
) -> int:
    """Choose the lines that gain from `mask`, a set of the other side's, and return their gain."""
    scores, passes = side.scores, 2
    for line in range(len(scores)):
        scores[line] = 0
    for word in range(len(mask)):
        bits = mask[word]
        if bits:
            passes += 1
            ones, zeros, cover = side.ones[word], side.zeros[word], side.cover[word]
            one, zero = (
                weights.one * side.word_weights[word],
                weights.zero * side.word_weights[word],
            )
            for line in range(len(scores)):
                fresh = bits & ~cover[line]
                scores[line] += one * popcount(ones[line] & fresh) - zero * popcount(
                    zeros[line] & fresh
                )
    gain = 0
    for word in range(len(chosen)):
        tile, bits, tile_gain = scores[64 * word : 64 * word + 64], 0, 0
        for at in range(len(tile)):
            bits |= np.int64(tile[at] > 0) << at
            tile_gain += max(tile[at], 0)
        chosen[word] = bits
        gain += tile_gain * other.word_weights[word]
    totals[WORK] += passes * (len(scores) + 32)
    return gain


@inner_kernel
def grow(game: Game, slot: int) -> int:
    """From the columns in a scratch slot, alternate best rows and best columns while that gains."""
    rows, columns, gain = game.rows.scratch[slot], game.columns.scratch[slot], 0
    while True:
        of_rows = respond(game.rows, game.columns, columns, rows, game.weights, game.totals)
        if of_rows <= gain:
            return of_rows
        gain = respond(game.columns, game.rows, rows, columns, game.weights, game.totals)
        if gain == of_rows:
            return gain


@inner_kernel
def _paint(cover: np.ndarray, lines: np.ndarray, within: np.ndarray, keep: int, add: int) -> int:
    """In one word of the table, change the lines that are in both sets. Returns the work."""
    work = len(lines)
    for word in range(len(lines)):
        bits = lines[word] & within[word]
        work += popcount(bits)
        while bits:
            line = np.uint64(64 * word + lowest_bit(bits))
            cover[line] = (cover[line] & keep) | add
            bits &= bits - 1
    return _SCALAR * work // 2


@inner_kernel
def _cover(side: Side, lines: np.ndarray, mask: np.ndarray, totals: np.ndarray) -> None:
    for word in range(len(mask)):
        if mask[word]:
            totals[WORK] += _paint(side.cover[word], lines, lines, -1, mask[word])


@inner_kernel
def _uncover(
    side: Side, other: Side, lines: np.ndarray, mask: np.ndarray, totals: np.ndarray
) -> None:
    """Clear a rectangle that is no factor's any more, and restore what the factors have of it."""
    for word in range(len(mask)):
        if mask[word]:
            totals[WORK] += _paint(side.cover[word], lines, lines, ~mask[word], 0)
    for factor in range(len(side.members)):
        if overlap(other.members[factor], mask) and overlap(side.members[factor], lines):
            for word in range(len(mask)):
                shared = other.members[factor, word] & mask[word]
                if shared:
                    totals[WORK] += _paint(
                        side.cover[word], side.members[factor], lines, -1, shared
                    )
    totals[WORK] += len(side.members) * (len(mask) + 32)


@inner_kernel
def _worth(game: Game, rows: np.ndarray, columns: np.ndarray) -> int:
    """The gain of a rectangle over the present cover."""
    side, worth = game.columns, 0
    for column_word in range(len(columns)):
        bits = columns[column_word]
        while bits:
            column, ones, zeros = 64 * column_word + lowest_bit(bits), 0, 0
            for word in range(len(rows)):
                if rows[word]:
                    fresh = rows[word] & ~side.cover[word, column]
                    ones += side.word_weights[word] * popcount(side.ones[word, column] & fresh)
                    zeros += side.word_weights[word] * popcount(side.zeros[word, column] & fresh)
            weight = game.rows.word_weights[column_word]
            worth += weight * (game.weights.one * ones - game.weights.zero * zeros)
            game.totals[WORK] += _SCALAR * len(rows)
            bits &= bits - 1
    return worth


@inner_kernel
def lift(game: Game, factor: int) -> int:
    """Take a factor off the board, into the DRAFT slots. Returns what it was worth."""
    for side in (game.rows, game.columns):
        for word in range(side.members.shape[1]):
            side.scratch[DRAFT, word], side.members[factor, word] = side.members[factor, word], 0
    rows, columns = game.rows.scratch[DRAFT], game.columns.scratch[DRAFT]
    _uncover(game.rows, game.columns, rows, columns, game.totals)
    _uncover(game.columns, game.rows, columns, rows, game.totals)
    worth = _worth(game, rows, columns)
    game.totals[GAIN] -= worth
    return worth


@inner_kernel
def place(game: Game, factor: int, rows: np.ndarray, columns: np.ndarray) -> None:
    """Make a rectangle the factor, which is vacant."""
    game.totals[GAIN] += _worth(game, rows, columns)
    copy(rows, game.rows.members[factor])
    copy(columns, game.columns.members[factor])
    _cover(game.rows, rows, columns, game.totals)
    _cover(game.columns, columns, rows, game.totals)


@inner_kernel
def redraw(game: Game) -> None:
    """Make the cover and the gain agree with the members."""
    for side in (game.rows, game.columns):
        for word in range(len(side.cover)):
            for line in range(side.cover.shape[1]):
                side.cover[word, line] = 0
        game.totals[WORK] += side.cover.size
    game.totals[GAIN] = 0
    for factor in range(len(game.stale)):
        place(game, factor, game.rows.members[factor], game.columns.members[factor])


@inner_kernel
def resolve(game: Game, side: Side, other: Side) -> None:
    """Give each line of a side its best set of factors. This undoes an early, too large factor."""
    line, rank, n_words = game.line, len(game.stale), 0
    words = other.scores  # has room for a number per word of the other side's lines
    for word in range(len(side.ones)):
        used = 0
        for factor in range(rank):
            line.masks[factor, n_words] = other.members[factor, word]
            used |= other.members[factor, word]
        if used:
            words[n_words], line.word_weights[n_words] = word, side.word_weights[word]
            n_words += 1
    for index in range(len(side.scores)):
        for at in range(n_words):
            line.ones[at], line.zeros[at] = (
                side.ones[words[at], index],
                side.zeros[words[at], index],
            )
        word, bit = index >> 6, index & 63
        for factor in range(rank):
            line.chosen[factor] = (side.members[factor, word] >> bit) & 1
        game.totals[WORK] += solve(line, rank, n_words, game.weights, _NODES_PER_LINE)
        for factor in range(rank):
            others = side.members[factor, word] & ~(1 << bit)
            side.members[factor, word] = others | (line.chosen[factor] << bit)
    redraw(game)
