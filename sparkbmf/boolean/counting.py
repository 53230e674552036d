"""For groups of rows, how often each column is on: the product that all three methods need."""

import numpy as np
from scipy import sparse

from sparkbmf.blocks.rows import Csr
from sparkbmf.boolean.bits import Spread, add_overlaps, pack
from sparkbmf.jit import inner_kernel, kernel, lean_kernel

_WORDS_PER_STEP = 3  # word operations, vectorised, in the time of one scattered addition


def count_columns(
    groups: Csr,
    cells: Csr,
    weights: np.ndarray,
    ceilings: np.ndarray,
    needed: np.ndarray | None = None,
    least: np.ndarray | None = None,
) -> sparse.csr_array:
    """Groups x columns: the weight of the group's rows that have the column among their `cells`.

    To keep the answer small, it leaves out a column whose ceiling is below what the group has
    `needed`, and a count below the group's `least`.
    """
    n_cols, n_groups = len(ceilings), groups.n_sets
    needed = np.zeros(n_groups, np.int64) if needed is None else needed
    least = np.ones(n_groups, np.int64) if least is None else np.maximum(least, 1)
    steps = np.zeros(n_groups, np.int64)
    _count_steps(groups, cells, steps)
    room = np.minimum(steps, n_cols).sum()  # the pages that stay unused are never touched
    found = Csr(np.zeros(n_groups + 1, np.int64), np.empty(room, np.int32))
    counts = np.empty(room, np.int64)

    word_steps = n_groups * n_cols * (cells.n_sets // 64 + 1) // _WORDS_PER_STEP
    packing_steps = 8 * (len(cells.indices) + len(groups.indices))
    if word_steps + packing_steps < steps.sum():
        spread = Spread.of(weights)
        table, masks = (
            pack(spread.lines(by_row).transposed(width), len(spread.items))
            for by_row, width in ((cells, n_cols), (groups.transposed(cells.n_sets), n_groups))
        )
        _count_packed(masks, table, spread.word_weights, (ceilings, needed, least), found, counts)
    else:
        _count_sparse(groups, cells, weights, (ceilings, needed, least), found, counts)
    size = found.indptr[-1]
    indptr = found.indptr.astype(np.int32 if size < 2**31 else np.int64)
    arrays = counts[:size].copy(), found.indices[:size].copy(), indptr
    return sparse.csr_array(arrays, shape=(n_groups, n_cols))


@lean_kernel
def _count_steps(groups: Csr, cells: Csr, steps: np.ndarray) -> None:
    for group in range(len(steps)):
        for row in groups.indices[groups.indptr[group] : groups.indptr[group + 1]]:
            steps[group] += cells.indptr[row + 1] - cells.indptr[row]


@kernel
def _count_sparse(
    groups: Csr, cells: Csr, weights: np.ndarray, limits: tuple, found: Csr, counts: np.ndarray
) -> None:
    sums, seen = np.zeros(len(limits[0]), np.int64), np.zeros(len(limits[0]) + 1, np.int64)
    for group in range(len(groups.indptr) - 1):
        n_seen = 0
        for row in groups.indices[groups.indptr[group] : groups.indptr[group + 1]]:
            weight = weights[row]
            for at in range(cells.indptr[row], cells.indptr[row + 1]):
                column = np.uint32(cells.indices[at])
                seen[n_seen] = column
                n_seen += sums[column] == 0  # no branch to mispredict
                sums[column] += weight
        _flush(group, seen[:n_seen], sums, limits, found, counts)


@kernel
def _count_packed(
    masks: np.ndarray,
    table: np.ndarray,
    word_weights: np.ndarray,
    limits: tuple,
    found: Csr,
    counts: np.ndarray,
) -> None:
    sums, columns = np.zeros(table.shape[1], np.int64), np.arange(table.shape[1])
    for group in range(masks.shape[1]):
        for word in range(len(table)):
            add_overlaps(sums, table[word], masks[word, group], word_weights[word])
        _flush(group, columns, sums, limits, found, counts)


@inner_kernel
def _flush(
    group: int, columns: np.ndarray, sums: np.ndarray, limits: tuple, found: Csr, counts: np.ndarray
) -> None:
    ceilings, needed, least = limits
    size = found.indptr[group]
    for column in columns:
        if sums[column] >= least[group] and ceilings[column] >= needed[group]:
            found.indices[size], counts[size] = column, sums[column]
            size += 1
        sums[column] = 0
    found.indptr[group + 1] = size
