"""The row block, the unit that executors hold.

    ids    matrix      ones.indptr   ones.indices
    "a"    1 . 1 .          0          0 2
    "f"    . . . .          2
    "k"    . 1 ? 1          2          1 3           and `unknown` likewise holds ("k", 2)
                            4

Columns are numbered in the order of their ids, the same in every block. Rows are in id order too.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from sparkbmf.jit import lean_kernel


def places_among(kept: np.ndarray, width: int) -> np.ndarray:
    """For each of `width` positions, its place in `kept`, or -1."""
    places = np.full(width, -1, np.int32)
    places[kept] = np.arange(len(kept))
    return places


class Csr(NamedTuple):
    """Sorted sets of positions, such as each row's columns. Kernels take it as it is."""

    indptr: np.ndarray  # int64
    indices: np.ndarray  # int32

    @classmethod
    def of(cls, indptr: Any, indices: Any) -> "Csr":
        # One type of array, writable too, so that each kernel compiles once.
        return cls(
            np.require(indptr, np.int64, ["C", "W"]), np.require(indices, np.int32, ["C", "W"])
        )

    @classmethod
    def empty(cls, n_sets: int) -> "Csr":
        return cls(np.zeros(n_sets + 1, np.int64), np.empty(0, np.int32))

    @classmethod
    def from_lengths(cls, lengths: Any, indices: Any) -> "Csr":
        return cls.of(np.concatenate([[0], np.cumsum(lengths)]), indices)

    @classmethod
    def from_sets(cls, sets: Sequence[Any]) -> "Csr":
        return cls.from_lengths([len(s) for s in sets], np.concatenate(sets) if sets else [])

    @classmethod
    def from_scipy(cls, matrix: Any) -> "Csr":
        """The stored cells of a SciPy CSR matrix, whose indices are sorted."""
        return cls.of(matrix.indptr, matrix.indices)

    @classmethod
    def stack(cls, parts: Sequence["Csr"]) -> "Csr":
        lengths = np.concatenate([part.lengths for part in parts])
        return cls.from_lengths(lengths, np.concatenate([part.indices for part in parts]))

    @property
    def n_sets(self) -> int:
        return len(self.indptr) - 1

    @property
    def lengths(self) -> np.ndarray:
        return self.indptr[1:] - self.indptr[:-1]

    @property
    def owners(self) -> np.ndarray:
        """The set that each entry is in."""
        return np.repeat(np.arange(self.n_sets), self.lengths)

    def at(self, index: int) -> np.ndarray:
        return self.indices[self.indptr[index] : self.indptr[index + 1]]

    def sets(self) -> list[np.ndarray]:
        return [self.indices[start:stop] for start, stop in pairwise(self.indptr)]

    def slice(self, start: int, stop: int) -> "Csr":
        indptr = self.indptr[start : stop + 1]
        return Csr(indptr - indptr[0], self.indices[indptr[0] : indptr[-1]])

    def take(self, which: np.ndarray) -> "Csr":
        lengths = self.indptr[which + 1] - self.indptr[which]
        taken = Csr.from_lengths(lengths, np.empty(lengths.sum(), np.int32))
        _copy_sets(self, which.astype(np.int64), taken)
        return taken

    def keep(self, wanted: np.ndarray) -> "Csr":
        """Only the entries that the mask `wanted` marks."""
        kept_before = np.concatenate([[0], np.cumsum(wanted)])
        return Csr.of(kept_before[self.indptr], self.indices[wanted])

    def renumbered(self, new_numbers: np.ndarray, sort: bool = True) -> "Csr":
        """Each position `p` as `new_numbers[p]`, and left out where that is negative."""
        moved = Csr.of(self.indptr, new_numbers.take(self.indices))
        kept = new_numbers[new_numbers >= 0]
        if len(kept) < len(new_numbers):
            moved = moved.keep(moved.indices >= 0)
        if sort and (kept[1:] < kept[:-1]).any():
            moved = moved.transposed(int(kept.max()) + 1).transposed(self.n_sets)
        return moved

    def transposed(self, width: int) -> "Csr":
        flipped = Csr(np.zeros(width + 1, np.int64), np.empty(len(self.indices), np.int32))
        _transpose(self, flipped)
        return flipped

    def to_scipy(self, width: int, dtype: Any = bool) -> sparse.csr_array:
        # With a narrow indptr SciPy shares the indices, where it would widen a copy.
        indptr = self.indptr.astype(np.int32) if len(self.indices) < 2**31 else self.indptr
        data = np.ones(len(self.indices), dtype)
        return sparse.csr_array((data, self.indices, indptr), shape=(self.n_sets, width))

    def to_arrow(self, names: pa.Array | None = None) -> pa.ListArray:
        """One list per set: of the positions, or of the `names` at them."""
        values = pa.array(self.indices) if names is None else names.take(self.indices)
        return pa.ListArray.from_arrays(pa.array(self.indptr, pa.int32()), values)


@lean_kernel
def _copy_sets(sets: Csr, which: np.ndarray, taken: Csr) -> None:
    for index in range(len(which)):
        shift = sets.indptr[which[index]] - taken.indptr[index]
        for at in range(taken.indptr[index], taken.indptr[index + 1]):
            taken.indices[at] = sets.indices[at + shift]


@lean_kernel
def _transpose(sets: Csr, flipped: Csr) -> None:
    ends = flipped.indptr
    for position in sets.indices:
        ends[position] += 1
    for position in range(1, len(ends)):
        ends[position] += ends[position - 1]
    # Filled from the back, each end moves down to its start.
    for index in range(len(sets.indptr) - 2, -1, -1):
        for at in range(sets.indptr[index], sets.indptr[index + 1]):
            ends[sets.indices[at]] -= 1
            flipped.indices[ends[sets.indices[at]]] = index


@dataclass(eq=False)
class RowBlock:
    ids: pa.Array
    ones: Csr
    unknown: Csr
    n_cols: int
    extra: pa.Table | None = None  # fields that ride along, a line per row: features, say
    # What a method derives from the block and keeps between rounds. It may vanish at any time.
    memo: dict[str, Any] = field(default_factory=dict)

    @property
    def n_rows(self) -> int:
        return self.ones.n_sets

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "memo": {}}
