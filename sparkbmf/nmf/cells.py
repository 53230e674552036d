"""Cells: k-means regions of about 500 rows, within which neighbours are sought.

A row's home is its nearest cell, and it is a guest in the next few. Cells depend on the data and
the seed alone, and nearby cells share a block, so that most links stay inside one block.
"""

import math
import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sparkbmf.blocks.features import Matrix
from sparkbmf.engine.base import Blocks
from sparkbmf.nmf import records
from sparkbmf.nmf.options import NmfOptions
from sparkbmf.nmf.rows import squared_lengths, unit_rows
from sparkbmf.nmf.start import leading_svd

EXACT_UP_TO_ROWS = 10_000
_ROWS_PER_CELL = 500
_MOST_CELLS = 16_384  # with more rows, cells grow
_SKETCH_WIDTH = 48
_TRAINING_ROWS_PER_CELL = 24
_DISTANCES_AT_ONCE = 1 << 20


class _Sketch(NamedTuple):
    keys: np.ndarray
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class Cells:
    block_of: np.ndarray  # for each cell
    n_blocks: int
    overlap: int
    axes: np.ndarray | None = None  # without these, homes are random and every row is everywhere
    centres: np.ndarray | None = None

    @classmethod
    def anywhere(cls, n_cells: int, n_blocks: int) -> "Cells":
        return cls(np.arange(n_cells) % n_blocks, n_blocks, n_cells)

    @classmethod
    def learn(
        cls, points: Blocks[Any], n_rows: int, sample: Matrix, n_blocks: int, options: NmfOptions
    ) -> "Cells":
        """Cells for records with `keys` and `values`, of which `sample` holds some."""
        n_cells = min(math.ceil(n_rows / _ROWS_PER_CELL), _MOST_CELLS)
        if n_rows <= EXACT_UP_TO_ROWS or not sample.sum():
            return cls.anywhere(n_cells, n_blocks)
        axes = leading_svd(sample, _SKETCH_WIDTH, options.seed)[2].T.astype(np.float64)
        share = n_cells * _TRAINING_ROWS_PER_CELL / n_rows
        sketches = points.map(_sketch_some, (axes, share))
        training = records.draw(sketches, share, 8 * n_rows * (1 + _SKETCH_WIDTH)).values
        centres, sizes = _k_means(training, n_cells, options.seed)
        block_of = _bisect(centres, sizes, n_blocks)
        return cls(block_of, n_blocks, min(options.overlap, len(centres)), axes, centres)

    @property
    def is_exact(self) -> bool:
        return self.overlap == len(self.block_of)

    def home_blocks(self, points: Any) -> np.ndarray:
        return self.block_of[replace(self, overlap=1).nearest(points)[:, 0]]

    def nearest(self, points: Any) -> np.ndarray:
        """For each point `overlap` cells, its home first."""
        if self.axes is None or self.centres is None:
            homes = (points.keys * 2**52).astype(np.int64)
            return (homes[:, None] + np.arange(self.overlap)) % len(self.block_of)
        sketch, halves = _sketch(points.values, self.axes), squared_lengths(self.centres) / 2
        found = np.empty((len(sketch), self.overlap), np.int32)
        step = 1 + _DISTANCES_AT_ONCE // len(halves)
        for start in range(0, len(sketch), step):
            distances = halves - sketch[start : start + step] @ self.centres.T
            found[start : start + step] = _smallest_first(distances, self.overlap)
        return found


def _smallest_first(distances: np.ndarray, count: int) -> np.ndarray:
    if count == 1:
        return distances.argmin(axis=1, keepdims=True)
    smallest = distances.argpartition(count - 1, axis=1)[:, :count]
    order = np.take_along_axis(distances, smallest, axis=1).argsort(axis=1)
    return np.take_along_axis(smallest, order, axis=1)


def _sketch(values: Matrix, axes: np.ndarray) -> np.ndarray:
    """Rows on the leading axes, at their own length, lest those that fit badly crowd one cell.

    In float64, so that rounding does not move a row to another cell on another engine.
    """
    return unit_rows(values @ axes) * np.sqrt(squared_lengths(values))[:, None]


def _sketch_some(points: Any, shared: tuple[np.ndarray, float]) -> _Sketch:
    axes, share = shared
    some = records.take(points, np.flatnonzero(points.keys <= share))
    return _Sketch(some.keys, _sketch(some.values, axes))


def _k_means(training: np.ndarray, n_cells: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    # The sample is in random order, so its first rows are a random start.
    seeds = np.unique(training[:n_cells], axis=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = KMeans(len(seeds), init=seeds, max_iter=10, random_state=seed % 2**32).fit(training)
    return model.cluster_centers_, 1 + np.bincount(model.labels_, minlength=len(seeds))


def _bisect(centres: np.ndarray, sizes: np.ndarray, n_blocks: int) -> np.ndarray:
    """A block for each cell, by cutting across the widest direction into even shares."""
    blocks = np.zeros(len(centres), np.int64)
    if n_blocks == 1 or len(centres) <= 1:
        return blocks
    centred = centres - centres.mean(axis=0)
    order = np.argsort(centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1])
    n_left = n_blocks // 2
    cut = np.searchsorted(np.cumsum(sizes[order]), sizes.sum() * n_left / n_blocks)
    left, right = np.split(order, [max(cut, 1)])
    blocks[left] = _bisect(centres[left], sizes[left], n_left)
    blocks[right] = n_left + _bisect(centres[right], sizes[right], n_blocks - n_left)
    return blocks
