"""Each row's best set of factors under given patterns: the search's rule, and `transform`."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparkbmf.blocks.rows import Csr, RowBlock, places_among
from sparkbmf.boolean.bits import pack, unpack, words_for
from sparkbmf.boolean.line_solver import Line, solve
from sparkbmf.boolean.options import Weights
from sparkbmf.boolean.references import by_address
from sparkbmf.boolean.rule import Rule
from sparkbmf.jit import inner_kernel, lean_kernel

# Branch and bound may visit so many nodes in all, within these limits for one row.
_NODES, _FEWEST_NODES, _MOST_NODES = 1 << 27, 64, 1 << 14


class _Patterns(NamedTuple):
    holders: Csr  # the factors of each column
    slots: np.ndarray  # each column's bit, or -1
    masks: np.ndarray  # factor x word
    words: Csr  # the words in which each factor has bits
    sizes: np.ndarray
    own_sizes: np.ndarray  # the columns that no other factor has


@dataclass(eq=False)
class BestRule(Rule):
    """Each row takes the set of patterns that fits it best, whatever their order."""

    n_rows: int  # that the patterns were fitted on, which sets the effort for one row

    def _decide(self, block: RowBlock) -> Csr:
        sets = self.patterns.sets()
        order = np.array(sorted(range(len(sets)), key=lambda at: sets[at].tobytes()), np.int64)
        canonical = self.patterns.take(order)
        key = (canonical.indptr.tobytes(), canonical.indices.tobytes(), self.weights)
        if block.memo.get("best rule") != key:
            budget = min(max(_NODES // self.n_rows, _FEWEST_NODES), _MOST_NODES)
            block.memo["best factors"] = _assign(block, canonical, self.weights, budget)
            block.memo["best rule"] = key
        by_factor = block.memo["best factors"].take(np.argsort(order))
        return by_factor.transposed(block.n_rows)


def _assign(block: RowBlock, patterns: Csr, weights: Weights, budget: int) -> Csr:
    """The rows of each factor."""
    rank, holders = patterns.n_sets, patterns.transposed(block.n_cols)
    # Slots follow the patterns, so that a pattern's bits lie in few words.
    columns = patterns.indices[np.sort(np.unique(patterns.indices, return_index=True)[1])]
    slots = places_among(columns, block.n_cols)
    masks = pack(patterns.renumbered(slots, sort=False), len(columns)).T.copy()
    words = Csr.from_lengths((masks != 0).sum(axis=1), masks.nonzero()[1])
    own_sizes = patterns.keep(holders.lengths[patterns.indices] == 1).lengths
    index = _Patterns(holders, slots, masks, words, patterns.lengths, own_sizes)

    members = np.zeros((rank, words_for(block.n_rows)), np.int64)
    line = Line.with_room(rank, masks.shape[1])
    line.word_weights[:] = 1
    scratch = np.zeros((4, max(rank + 1, masks.shape[1])), np.int64)
    _assign_rows(block.ones, block.unknown, index, weights, budget, line, scratch, members)
    return unpack(members)


@lean_kernel
def _assign_rows(
    ones: Csr,
    unknown: Csr,
    index: _Patterns,
    weights: Weights,
    budget: int,
    room: Line,
    scratch: np.ndarray,
    members: np.ndarray,
) -> None:
    patterns, line = by_address(index), by_address(room)
    worth, factors, places, words = scratch[0], scratch[1], scratch[2], scratch[3]
    for row in range(len(ones.indptr) - 1):
        own_ones = ones.indices[ones.indptr[row] : ones.indptr[row + 1]]
        own_unknown = unknown.indices[unknown.indptr[row] : unknown.indptr[row + 1]]
        n_met = _meet(own_ones, patterns.holders, weights.one + weights.zero, worth, factors, 0)
        if n_met == 0:
            continue
        n_met = _meet(own_unknown, patterns.holders, weights.zero, worth, factors, n_met)

        # A factor has a chance only if it pays for the zeros that nothing else would cover.
        n_factors, n_plain = 0, 0
        for at in range(n_met):
            factor = factors[at]
            if worth[factor] > weights.zero * patterns.own_sizes[factor]:
                if patterns.own_sizes[factor] == patterns.sizes[factor]:
                    members[factor, row >> 6] |= 1 << (row & 63)
                else:
                    n_plain += worth[factor] > weights.zero * patterns.sizes[factor]
                    factors[n_factors] = factor
                    n_factors += 1
            worth[factor] = 0
        if n_factors > 1:
            used = _pose(line, patterns, factors[:n_factors], own_ones, own_unknown, places, words)
            solve(line, n_factors, used, weights, budget)
        else:
            line.chosen[0] = n_plain
        for at in range(n_factors):
            members[factors[at], row >> 6] |= line.chosen[at] << (row & 63)


@inner_kernel
def _meet(
    columns: np.ndarray, holders: Csr, value: int, worth: np.ndarray, met: np.ndarray, n_met: int
) -> int:
    for column in columns:
        position = np.uint32(column)
        for at in range(holders.indptr[position], holders.indptr[position + 1]):
            factor = np.uint32(holders.indices[at])
            met[n_met] = factor
            n_met += worth[factor] == 0
            worth[factor] += value
    return n_met


@inner_kernel
def _pose(
    line: Line,
    patterns: _Patterns,
    factors: np.ndarray,
    ones: np.ndarray,
    unknown: np.ndarray,
    places: np.ndarray,
    words: np.ndarray,
) -> int:
    """Fill `line` with just the words that `factors` touch, and return their number."""
    n_words = 0
    for factor in factors:
        for at in range(patterns.words.indptr[factor], patterns.words.indptr[factor + 1]):
            word = patterns.words.indices[at]
            if places[word] == 0:
                words[n_words], line.ones[n_words], line.zeros[n_words] = word, 0, -1
                n_words += 1
                places[word] = n_words
    for at in range(len(factors)):
        line.chosen[at] = 0
        for place in range(n_words):
            line.masks[at, place] = patterns.masks[factors[at], words[place]]
    for is_one, columns in ((1, ones), (0, unknown)):
        for column in columns:
            slot = patterns.slots[column]
            if slot >= 0 and places[slot >> 6]:
                line.ones[places[slot >> 6] - 1] |= is_one << (slot & 63)
                line.zeros[places[slot >> 6] - 1] &= ~(1 << (slot & 63))
    for word in words[:n_words]:
        places[word] = 0
    return n_words
