"""Sets as bits of int64 words.

Tables of sets are word-major: `table[word, line]`. A loop over the lines then reads consecutive
words and compiles to vector instructions, and words that are empty in a mask are skipped whole.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from sparkbmf.blocks.rows import Csr
from sparkbmf.jit import inner_kernel, kernel


@intrinsic
def popcount(context: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(context: Any, word: Any) -> Any:
    """The position of the lowest bit of a word that is not 0."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.cttz(args[0], context.get_constant(types.boolean, True))

    return types.int64(types.int64), build


def words_for(n_bits: int) -> int:
    return (n_bits + 63) // 64


@inner_kernel
def add_overlaps(sums: np.ndarray, words: np.ndarray, mask: int, scale: int) -> None:
    """Add `scale` to each line's sum for every bit that its word shares with `mask`."""
    if mask:
        for line in range(len(sums)):
            sums[line] += scale * popcount(words[line] & mask)


def pack(sets: Csr, width: int) -> np.ndarray:
    """The word-major table of sets of positions below `width`."""
    table = np.zeros((words_for(width), sets.n_sets), np.int64)
    _set_bits(sets, table)
    return table


@kernel
def _set_bits(sets: Csr, table: np.ndarray) -> None:
    for line in range(table.shape[1]):
        for at in range(sets.indptr[line], sets.indptr[line + 1]):
            position = sets.indices[at]
            table[position >> 6, line] |= 1 << (position & 63)


def unpack(bitsets: np.ndarray) -> Csr:
    """The sets in an array that has one bitset per line."""
    lengths = np.bitwise_count(bitsets.view(np.uint64)).sum(axis=1, dtype=np.int64)
    sets = Csr.from_lengths(lengths, np.empty(lengths.sum(), np.int32))
    _list_bits(bitsets, sets.indices)
    return sets


@kernel
def _list_bits(bitsets: np.ndarray, positions: np.ndarray) -> None:
    count = 0
    for line in range(bitsets.shape[0]):
        for word in range(bitsets.shape[1]):
            bits = bitsets[line, word]
            while bits:
                positions[count] = 64 * word + lowest_bit(bits)
                count += 1
                bits &= bits - 1


class Spread(NamedTuple):
    """Weighted items laid out on bits so that all bits of a word weigh the same."""

    items: np.ndarray  # the item at each bit, or -1; heavier words come first
    word_weights: np.ndarray

    @classmethod
    def of(cls, weights: np.ndarray) -> "Spread":
        """A bit per binary digit of a weight, and several for what is above the top digit."""
        levels = range(int(weights.max(initial=1)).bit_length())
        digits = [int(((weights >> level) & 1).sum()) for level in levels]
        words = [
            words_for(int((weights >> top).sum())) + sum(map(words_for, digits[:top]))
            for top in levels
        ]
        top, items, word_weights = int(np.argmin(words)), [], []
        for level in range(top, -1, -1):
            copies = weights >> level if level == top else (weights >> level) & 1
            placed = np.repeat(np.arange(len(weights)), copies)
            items += [placed, np.full(-len(placed) % 64, -1)]
            word_weights.append(np.full(words_for(len(placed)), 1 << level))
        return cls(np.concatenate(items[:-1]), np.concatenate(word_weights))

    def lines(self, sets: Csr) -> Csr:
        """A set for each bit: its item's, or an empty one."""
        padded = Csr(np.append(sets.indptr, sets.indptr[-1]), sets.indices)
        return padded.take(np.where(self.items < 0, sets.n_sets, self.items))
