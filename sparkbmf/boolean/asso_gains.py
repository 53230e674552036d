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
from sparkbmf.blocks.rows import Csr, places_among
from sparkbmf.boolean.asso_rows import gaining_rows
from sparkbmf.boolean.bits import add_overlaps, pack, popcount, words_for
from sparkbmf.boolean.cover import Cover, CoverArrays, close_row, is_closed
from sparkbmf.boolean.options import Weights
from sparkbmf.boolean.references import by_address
from sparkbmf.boolean.weighted import WeightedRows
from sparkbmf.jit import inner_kernel, lean_kernel

_HEAD_SIZES = (0, 16, 64, 256, 512, 1024, 4096)
_WORDS_PER_STEP = 16  # vectorised word operations in the time of one step of the walk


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

    slots = places_among(head, n_cols)
    holders = candidates.keep(slots[candidates.indices] < 0).transposed(n_cols)
    heads, sizes = candidates.take(first).renumbered(slots, sort=False), candidates.lengths[first]
    tails = sizes - heads.lengths
    order = np.argsort(tails, kind="stable")
    shapes_below = np.concatenate([[0], np.cumsum(np.bincount(tails))])
    heads_packed = pack(heads.take(order), len(head))
    shape_of = np.argsort(order).astype(np.uint32)[shape_of]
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
                self._add_gains(takers, pattern, gains)
            self.cover.add(takers, pattern)
            self.covered += ones
        if afresh:
            self._add_gains(np.arange(self.rows.n_rows), np.empty(0, np.int32), gains)
        changed = np.flatnonzero(gains).astype(np.int32)
        arrays = gains[changed], changed, np.array([0, len(changed)], np.int32)
        return self.covered, sparse.csr_array(arrays, shape=(1, len(gains)))

    def _add_gains(self, rows: np.ndarray, taken: np.ndarray, gains: np.ndarray) -> None:
        """The gains in `rows`, or what it changes in those that they take the columns `taken`."""
        index, (n_words, n_shapes) = self.index, self.index.heads.shape
        sheet = _Sheet(
            masks=np.zeros((4, n_words), np.int64),
            scores=np.zeros(n_shapes, np.int64),
            extras=np.zeros(len(gains), np.int64),
            touched=np.zeros(len(gains) + 1, np.uint32),
            open_in=np.zeros(self.rows.n_cols, np.int32),
            shape_gains=np.zeros(n_shapes, np.int64),
            gains=gains,
        )
        cells = self.rows.ones, self.cover.arrays
        _score_rows(rows, self.rows.weights, *cells, taken, index, self.weights, sheet)
        gains += sheet.shape_gains[index.shape_of]


class _Sheet(NamedTuple):
    """Where one row after another is scored."""

    masks: np.ndarray  # of the head
    scores: np.ndarray  # per shape
    extras: np.ndarray  # per candidate, the worth of its cells outside the head
    touched: np.ndarray  # the candidates that have extras
    open_in: np.ndarray  # per column, 1 + the last row in which it was an open one
    shape_gains: np.ndarray
    gains: np.ndarray


_OPEN, _CLOSED, _TAKEN_ONES, _TAKEN_ZEROS = range(4)


@lean_kernel
def _score_rows(
    rows: np.ndarray,
    counts: np.ndarray,
    ones: Csr,
    cover: CoverArrays,
    taken: np.ndarray,
    whole_index: CandidateIndex,
    weights: Weights,
    whole_sheet: _Sheet,
) -> None:
    index, sheet = by_address(whole_index), by_address(whole_sheet)
    masks, one, zero = sheet.masks, weights.one, weights.zero
    for row in rows:
        n_closed, n_open, open_in_head, n_touched = close_row(cover, row), 0, 0, 0
        for word in range(masks.shape[1]):
            for kind in range(4):
                masks[kind, word] = 0
        for column in ones.indices[ones.indptr[row] : ones.indptr[row + 1]]:
            if not is_closed(cover, column):
                n_open += 1
                open_in_head += index.slots[column] >= 0
                sheet.open_in[column] = row + 1
                n_touched = _note(index, sheet, column, _OPEN, one + zero, n_touched)
        if n_open == 0:
            continue
        for column in cover.closed[:n_closed]:
            n_touched = _note(index, sheet, column, _CLOSED, zero, n_touched)

        # Uncorrected, a shape gains only if the head's ones outweigh its other columns.
        tail_limit = (one * open_in_head + zero - 1) // zero
        scores = sheet.scores[: index.shapes_below[min(tail_limit, len(index.shapes_below) - 1)]]
        for shape in range(len(scores)):
            scores[shape] = -zero * index.sizes[shape]
        _add_heads(scores, index.heads, masks[_OPEN], one + zero)
        _add_heads(scores, index.heads, masks[_CLOSED], zero)

        if len(taken):
            _credit(index, sheet, scores, n_touched, weights, -counts[row])
            for column in taken:
                if sheet.open_in[column] == row + 1:
                    n_touched = _note(index, sheet, column, _TAKEN_ONES, -one, n_touched)
                elif not is_closed(cover, column):
                    n_touched = _note(index, sheet, column, _TAKEN_ZEROS, zero, n_touched)
            _add_heads(scores, index.heads, masks[_TAKEN_ONES], -one)
            _add_heads(scores, index.heads, masks[_TAKEN_ZEROS], zero)
            for word in range(masks.shape[1]):
                masks[_OPEN, word] ^= masks[_TAKEN_ONES, word]
                masks[_CLOSED, word] |= masks[_TAKEN_ONES, word] | masks[_TAKEN_ZEROS, word]
        _credit(index, sheet, scores, n_touched, weights, counts[row])
        for candidate in sheet.touched[:n_touched]:
            sheet.extras[candidate] = 0


@inner_kernel
def _note(
    index: CandidateIndex, sheet: _Sheet, column: int, kind: int, worth: int, n_touched: int
) -> int:
    slot = index.slots[column]
    if slot >= 0:
        sheet.masks[kind, slot >> 6] |= 1 << (slot & 63)
    holders, extras, touched = index.holders, sheet.extras, sheet.touched
    for holder in holders.indices[holders.indptr[column] : holders.indptr[column + 1]]:
        candidate = np.uint32(holder)
        touched[np.uint64(n_touched)] = candidate
        n_touched += extras[candidate] == 0
        extras[candidate] += worth
    return n_touched


@inner_kernel
def _add_heads(scores: np.ndarray, heads: np.ndarray, mask: np.ndarray, worth: int) -> None:
    for word in range(len(mask)):
        add_overlaps(scores, heads[word], mask[word], worth)


@inner_kernel
def _credit(
    index: CandidateIndex,
    sheet: _Sheet,
    scores: np.ndarray,
    n_touched: int,
    weights: Weights,
    count: int,
) -> None:
    """Add `count` times the row's gain from each candidate."""
    for shape in range(len(scores)):
        sheet.shape_gains[shape] += count * max(scores[shape], 0)
    for candidate in sheet.touched[:n_touched]:
        shape = index.shape_of[candidate]
        if shape < len(scores):
            score = scores[shape]
        else:
            score = -weights.zero * index.sizes[shape]
            for word in range(len(index.heads)):
                head = index.heads[word, shape]
                score += (weights.one + weights.zero) * popcount(head & sheet.masks[_OPEN, word])
                score += weights.zero * popcount(head & sheet.masks[_CLOSED, word])
        sheet.gains[candidate] += count * (max(score + sheet.extras[candidate], 0) - max(score, 0))
