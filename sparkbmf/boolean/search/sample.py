"""The rows that the driver searches: all of them, or a bounded and weighted sample.

A row's chance grows with its ones and with the rarity of its columns, so a small pattern of rare
columns is drawn as surely as its size deserves. Chances are powers of two and draws are hashes of
the row id, so the weights are integers and the sample is the same for any partitioning.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from sparkbmf.blocks.hashing import hash_ids, uniform
from sparkbmf.blocks.rows import Csr, RowBlock
from sparkbmf.boolean.weighted import WeightedRows
from sparkbmf.engine.matrix import Matrix
from sparkbmf.jit import lean_kernel

_WHOLE_ROWS, _WHOLE_CELLS = 1 << 17, 2_500_000
_LONGEST_COUNTED = 2048  # so that a few very long rows do not crowd out all the others
_ROWS_PER_FACTOR, _MOST_CELLS = 32, 20_000_000
_LEVELS = 128
_MEAN_LEVEL = 48


class _Draw(NamedTuple):
    seed: int
    column_importance: np.ndarray | None  # None where all rows are taken
    level: int = 0  # the lowest that is taken
    part: int = 0
    n_parts: int = 1


class Sample(NamedTuple):
    rows: WeightedRows  # distinct, and in an order that depends on nothing but their content
    is_whole: bool


def draw_sample(matrix: Matrix, seed: int, most_rows: int, rank: int) -> Sample:
    fewest_rows = _ROWS_PER_FACTOR * rank
    most_rows = max(most_rows, 2 * fewest_rows)
    n_rows, n_cells = matrix.n_rows, matrix.n_ones + int(matrix.column_unknown.sum())
    draw = _Draw(seed, None)

    def fits(rows: Any, cells: Any) -> Any:
        """However long the rows, every factor needs some of its own."""
        return (cells <= _WHOLE_CELLS) | ((rows <= fewest_rows) & (cells <= _MOST_CELLS))

    if n_rows > max(_WHOLE_ROWS, most_rows) or not fits(n_rows, n_cells):
        draw = _Draw(seed, _column_importance(matrix))
        sizes = np.cumsum(matrix.blocks.reduce(_level_sizes, draw)[:, ::-1], axis=1)[:, ::-1]
        small_enough = (sizes[0] <= most_rows) & fits(sizes[0], sizes[1])
        draw = draw._replace(level=int(small_enough.argmax()))
        n_rows, _, n_cells = sizes[:, draw.level]

    n_parts = 1 + math.floor(2 * (24 * n_rows + 4 * n_cells) / matrix.engine.result_limit)
    parts = [
        rows
        for part in range(n_parts)
        for rows in matrix.blocks.collect(_take, draw._replace(part=part, n_parts=n_parts))
    ]
    ones, unknown = Csr.stack([p.ones for p in parts]), Csr.stack([p.unknown for p in parts])
    weights = np.concatenate([part.weights for part in parts])
    rows = WeightedRows(ones, unknown, weights, matrix.n_cols).merged()
    return Sample(rows, draw.column_importance is None)


def _column_importance(matrix: Matrix) -> np.ndarray:
    """What a one adds to its row's importance, which is 1 on average."""
    counts = matrix.column_ones
    by_rarity = 1 / (np.maximum(counts, 1) * np.count_nonzero(counts))
    return (matrix.n_rows * (0.75 / matrix.n_ones + 0.25 * by_rarity)).astype(np.float32)


def _levels(block: RowBlock, draw: _Draw) -> tuple[np.ndarray, np.ndarray]:
    """Each row's own level, and that plus its luck: it reaches n more with a chance of 2^-n."""
    if block.memo.get("sample seed") != draw.seed:
        importance = np.zeros(block.n_rows)
        _sum_rows(block.ones, draw.column_importance, importance)
        importance *= _LONGEST_COUNTED / np.maximum(block.ones.lengths, _LONGEST_COUNTED)
        own = _MEAN_LEVEL + np.frexp(importance)[1]
        reached = own - np.minimum(np.frexp(uniform(block.ids, draw.seed))[1], 0)
        reached = np.where(importance > 0, np.clip(reached, 1, _LEVELS - 2), 0)
        block.memo["sample levels"] = own.astype(np.int8), reached.astype(np.int8)
        block.memo["sample seed"] = draw.seed
    return block.memo["sample levels"]


@lean_kernel
def _sum_rows(ones: Csr, values: Any, sums: np.ndarray) -> None:
    for row in range(len(sums)):
        total = 0.0
        for column in ones.indices[ones.indptr[row] : ones.indptr[row + 1]]:
            total += values[np.uint32(column)]
        sums[row] = total


def _level_sizes(block: RowBlock, draw: _Draw) -> np.ndarray:
    cells = block.ones.lengths + block.unknown.lengths
    measures = None, np.minimum(cells, _LONGEST_COUNTED), cells
    return np.array([np.bincount(_levels(block, draw)[1], m, _LEVELS) for m in measures], np.int64)


def _take(block: RowBlock, draw: _Draw) -> WeightedRows:
    taken, weights = block.ones.lengths > 0, np.ones(block.n_rows, np.int64)
    if draw.column_importance is not None:
        own, reached = _levels(block, draw)
        taken &= reached >= draw.level
        weights <<= np.maximum(draw.level - own.astype(np.int64), 0)
    if draw.n_parts > 1:
        taken &= hash_ids(block.ids, draw.seed + 1) % np.uint64(draw.n_parts) == draw.part
    return WeightedRows.of(block).take(np.flatnonzero(taken), weights[taken])
