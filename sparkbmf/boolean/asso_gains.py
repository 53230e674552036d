"""The gain of every ASSO candidate on one block, kept up to date as patterns are picked.

A row's gain from a candidate is the worth of its cells there, less `weights.zero` for each of the
candidate's columns. An open one is worth `one + zero`, a closed cell `zero`, an open zero nothing.

A popular column sits in most candidates, so walking from a row's columns to their candidates would
cost rows x candidates. Those *head* columns are bit-packed instead, and candidates with the same
head and size share a *shape*, which is scored once. Only the other columns are walked, as
corrections to the shape's score. Dense data is all head, and very sparse data has none.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparkbmf.blocks.hashing import mix
from sparkbmf.blocks.rows import Csr
from sparkbmf.boolean.bits import add_overlaps, pack, popcount, words_for
from sparkbmf.boolean.cover import Cover, CoverArrays, close_row, is_closed
from sparkbmf.boolean.options import Weights
from sparkbmf.boolean.weighted import WeightedRows
from sparkbmf.jit import inner_kernel, kernel

_HEAD_SIZES = (0, 16, 64, 256, 1024, 4096)
_WORDS_PER_STEP = 8  # vectorised word operations in the time of one step of the walk


class CandidateIndex(NamedTuple):
    candidates: Csr
    slots: np.ndarray  # each column's bit in the head, or -1
    holders: Csr  # the candidates that hold each column outside the head
    shape_of: np.ndarray  # per candidate
    heads: np.ndarray  # word x shape
    sizes: np.ndarray  # per shape
    shapes_below: np.ndarray  # how many shapes have fewer than n columns outside the head


def index_candidates(candidates: Csr, column_ones: np.ndarray) -> CandidateIndex:
    n_cols = len(column_ones)
    steps = column_ones * np.bincount(candidates.indices, minlength=n_cols)
    costliest = np.argsort(-steps, kind="stable")
    n_rows = int(column_ones.max(initial=0))  # those that have a head column, roughly

    best = None
    for head_size in _HEAD_SIZES:
        head, walked = costliest[:head_size], steps[costliest[head_size:]].sum()
        first, shape_of = _shapes(candidates, head, n_cols)
        scanned = 2 * n_rows * len(first) * (words_for(len(head)) + 1) // _WORDS_PER_STEP
        if best is None or walked + scanned < best[0]:
            best = walked + scanned, head, first, shape_of
        if walked == 0 or scanned > best[0]:
            break
    _, head, first, shape_of = best  # type: ignore[misc]

    slots = np.full(n_cols, -1, np.int32)
    slots[head] = np.arange(len(head))
    holders = candidates.keep(slots[candidates.indices] < 0).transposed(n_cols)
    heads, sizes = candidates.take(first).renumbered(slots, sort=False), candidates.lengths[first]
    tails = sizes - heads.lengths
    order = np.argsort(tails, kind="stable")
    shapes_below = np.concatenate([[0], np.cumsum(np.bincount(tails))])
    heads_packed = pack(heads.take(order), len(head))
    shape_of = np.argsort(order)[shape_of]
    return CandidateIndex(
        candidates, slots, holders, shape_of, heads_packed, sizes[order], shapes_below
    )


def _shapes(candidates: Csr, head: np.ndarray, n_cols: int) -> tuple[np.ndarray, np.ndarray]:
    hashes = np.ones(n_cols, np.uint64)  # outside the head, columns only count
    hashes[head] = mix(head.astype(np.uint64))
    sums = np.add.reduceat(hashes[candidates.indices], candidates.indptr[:-1])
    return np.unique(sums, return_index=True, return_inverse=True)[1:]


class Scorer:
    """Holds only the cover, which it can rebuild from the picks; the driver holds the gains."""

    def __init__(self, rows: WeightedRows, index: CandidateIndex, weights: Weights) -> None:
        self.rows, self.index, self.weights = rows, index, weights
        self._start()

    def _start(self) -> None:
        self.cover, self.covered = Cover(self.rows.unknown, self.rows.n_cols), 0

    def score(self, picks: list[int], afresh: bool) -> tuple[int, sparse.csr_array]:
        """The ones that `picks` cover, and the gains: whole, or as changed by the last pick."""
        known = len(picks) if afresh else len(picks) - 1
        if self.cover.rank > known:  # a task that runs again
            self._start()
        gains = np.zeros(self.index.candidates.n_sets, np.int64)
        for at in range(self.cover.rank, len(picks)):
            pattern = self.index.candidates.at(picks[at])
            takers, ones = gaining_rows(self.rows, self.cover, pattern, self.weights)
            if at == known:
                self._add_gains(takers, -1, gains)
            self.cover.add(takers, pattern)
            self.covered += ones
        self._add_gains(np.arange(self.rows.n_rows) if afresh else takers, 1, gains)
        changed = np.flatnonzero(gains).astype(np.int32)
        arrays = gains[changed], changed, np.array([0, len(changed)], np.int32)
        return self.covered, sparse.csr_array(arrays, shape=(1, len(gains)))

    def _add_gains(self, rows: np.ndarray, sign: int, gains: np.ndarray) -> None:
        counts = sign * self.rows.weights[rows]
        _add_gains(rows, counts, self.rows.ones, self.cover.arrays, self.index, self.weights, gains)


@kernel
def _add_gains(
    rows: np.ndarray,
    counts: np.ndarray,
    ones: Csr,
    cover: CoverArrays,
    index: CandidateIndex,
    weights: Weights,
    gains: np.ndarray,
) -> None:
    n_words, n_shapes = index.heads.shape
    masks = np.zeros((2, n_words), np.int64)  # the head's open ones, and its closed cells
    scores, shape_gains = np.zeros(n_shapes, np.int64), np.zeros(n_shapes, np.int64)
    extras, touched = np.zeros(len(gains), np.int64), np.zeros(len(gains) + 1, np.int64)
    worth = weights.one + weights.zero
    for at in range(len(rows)):
        row, n_closed = rows[at], close_row(cover, rows[at])
        n_open, n_touched, open_in_head = 0, 0, 0
        for word in range(n_words):
            masks[0, word] = masks[1, word] = 0
        for column in ones.indices[ones.indptr[row] : ones.indptr[row + 1]]:
            if not is_closed(cover, column):
                n_open += 1
                open_in_head += index.slots[column] >= 0
                n_touched = _note(index, column, worth, masks[0], extras, touched, n_touched)
        if n_open == 0:
            continue
        for column in cover.closed[:n_closed]:
            n_touched = _note(index, column, weights.zero, masks[1], extras, touched, n_touched)

        # Uncorrected, a shape gains only if the head's ones outweigh its other columns.
        tail_limit = (weights.one * open_in_head + weights.zero - 1) // weights.zero
        n_scored = index.shapes_below[min(tail_limit, len(index.shapes_below) - 1)]
        for shape in range(n_scored):
            scores[shape] = -weights.zero * index.sizes[shape]
        for word in range(n_words):
            add_overlaps(scores[:n_scored], index.heads[word], masks[0, word], worth)
            add_overlaps(scores[:n_scored], index.heads[word], masks[1, word], weights.zero)
        count = counts[at]
        for shape in range(n_scored):
            shape_gains[shape] += count * max(scores[shape], 0)

        for candidate in touched[:n_touched]:
            shape = index.shape_of[candidate]
            score = scores[shape] if shape < n_scored else _score(index, shape, masks, weights)
            gains[candidate] += count * (max(score + extras[candidate], 0) - max(score, 0))
            extras[candidate] = 0
    for candidate in range(len(gains)):
        gains[candidate] += shape_gains[index.shape_of[candidate]]


@inner_kernel
def _note(
    index: CandidateIndex,
    column: int,
    worth: int,
    mask: np.ndarray,
    extras: np.ndarray,
    touched: np.ndarray,
    n_touched: int,
) -> int:
    slot = index.slots[column]
    if slot >= 0:
        mask[slot >> 6] |= 1 << (slot & 63)
    for at in range(index.holders.indptr[column], index.holders.indptr[column + 1]):
        candidate = np.uint32(index.holders.indices[at])
        touched[n_touched] = candidate
        n_touched += extras[candidate] == 0
        extras[candidate] += worth
    return n_touched


@inner_kernel
def _score(index: CandidateIndex, shape: int, masks: np.ndarray, weights: Weights) -> int:
    score = -weights.zero * index.sizes[shape]
    for word in range(masks.shape[1]):
        score += (weights.one + weights.zero) * popcount(index.heads[word, shape] & masks[0, word])
        score += weights.zero * popcount(index.heads[word, shape] & masks[1, word])
    return score


def gaining_rows(
    rows: WeightedRows, cover: Cover, pattern: np.ndarray, weights: Weights
) -> tuple[np.ndarray, int]:
    """The rows that gain from `pattern`, and how many ones it newly covers in them."""
    return _gaining_rows(rows.ones, rows.by_column, rows.weights, cover.arrays, pattern, weights)


@kernel
def _gaining_rows(
    ones: Csr,
    by_column: Csr,
    counts: np.ndarray,
    cover: CoverArrays,
    pattern: np.ndarray,
    weights: Weights,
) -> tuple[np.ndarray, int]:
    inside, hit = np.zeros(len(cover.marks), np.bool_), np.zeros(len(counts), np.bool_)
    for column in pattern:
        inside[column] = True
        for at in range(by_column.indptr[column], by_column.indptr[column + 1]):
            hit[by_column.indices[at]] = True
    takers, n_takers, covered = np.zeros(len(counts), np.int64), 0, 0
    for row in range(len(counts)):
        if hit[row]:
            n_open, n_ones = len(pattern), 0
            for at in range(close_row(cover, row)):
                n_open -= inside[cover.closed[at]]
            for at in range(ones.indptr[row], ones.indptr[row + 1]):
                n_ones += inside[ones.indices[at]] and not is_closed(cover, ones.indices[at])
            if weights.one * n_ones > weights.zero * (n_open - n_ones):
                takers[n_takers] = row
                n_takers += 1
                covered += counts[row] * n_ones
    return takers[:n_takers], covered
