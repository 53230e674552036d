"""Nearest neighbours: each row among the residents and the guests of its home cell."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparkbmf.blocks.features import Matrix
from sparkbmf.engine.base import Blocks
from sparkbmf.engine.threads import one_thread
from sparkbmf.nmf import records
from sparkbmf.nmf.cells import Cells
from sparkbmf.nmf.lasso import lasso_weights
from sparkbmf.nmf.placement import NO_EDGES, Edges

LASSO_NEIGHBOURS = 30
_MOST_CANDIDATES = 32_768  # only repeated rows crowd a cell so, and then any of them will do
_QUERIES_AT_ONCE = 2048
_RECALL_ROWS = 256


class Points(NamedTuple):
    keys: np.ndarray
    addresses: np.ndarray
    values: Matrix


class Search(NamedTuple):
    cells: Cells
    neighbours: int
    lasso: bool


class Found(NamedTuple):
    keys: np.ndarray  # of the source of each edge in `nearest`
    nearest: Edges  # weighted by squared distance
    lasso: Edges


class _Visitors(NamedTuple):
    keys: np.ndarray
    addresses: np.ndarray
    values: Matrix
    cells: np.ndarray  # as from `Cells.nearest`, with -1 for those of other blocks


def find_neighbours(points: Blocks[Points], search: Search) -> Blocks[Found]:
    """One shuffle, which sends a row once to each block that has any of its cells."""
    return points.regroup(_visit, _search_block, search, search.cells.n_blocks).pin()


def measure_recall(
    points: Blocks[Points], found: Blocks[Found], sample: Points, search: Search
) -> float:
    """The share of some sampled rows' true neighbours that was found, or others just as near."""
    if search.cells.is_exact:
        return 1.0
    probes = records.take(sample, np.arange(min(len(sample.keys), _RECALL_ROWS)))
    count = search.neighbours + 1  # a row finds itself first

    def closest(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.sort(np.hstack([left, right]), axis=1)[:, :count]

    true = points.reduce(_exact_distances, (probes.values, count), closest)[:, 1:]
    if not true.size:
        return 1.0
    return found.reduce(_count_within, (probes.keys, true[:, -1])) / true.size


def _visit(points: Points, search: Search) -> Iterator[tuple[int, _Visitors]]:
    cells = search.cells.nearest(points)
    blocks = search.cells.block_of[cells]
    for number, visits in records.groups(blocks.ravel()):
        lines = np.unique(visits // cells.shape[1])
        here = np.where(blocks[lines] == number, cells[lines], -1)
        yield number, _Visitors(*records.take(points, lines), here)


def _search_block(parts: list[_Visitors], search: Search) -> Found:
    visitors = records.in_key_order(parts)
    parts.clear()
    found = [Found(np.empty(0), NO_EDGES, NO_EDGES)]
    for cell, visits in records.groups(visitors.cells.ravel()):
        lines, choice = np.divmod(visits, visitors.cells.shape[1])
        if cell >= 0 and len(lines) > 1:
            present, residents = records.take(visitors, lines), np.flatnonzero(choice == 0)
            for start in range(0, len(residents), _QUERIES_AT_ONCE):
                queries = residents[start : start + _QUERIES_AT_ONCE]
                found.append(_search_cell(present, queries, search))
    keys, nearest, lasso = zip(*found, strict=True)
    return Found(np.concatenate(keys), records.stack(nearest), records.stack(lasso))


def _search_cell(present: _Visitors, queries: np.ndarray, search: Search) -> Found:
    count = max(search.neighbours, LASSO_NEIGHBOURS if search.lasso else 0) + 1
    distances, near = _nearest(present.values[queries], present.values[:_MOST_CANDIDATES], count)
    is_other = near != queries[:, None]
    is_other[is_other.all(axis=1), -1] = False  # copies of a row can push it off its own list
    distances, near = (part[is_other].reshape(len(queries), -1) for part in (distances, near))

    def edges(weights: np.ndarray) -> Edges:
        sources = np.repeat(present.addresses[queries], weights.shape[1])
        targets = present.addresses[near[:, : weights.shape[1]]]
        return Edges(sources, targets.ravel(), weights.ravel())

    distances = distances[:, : search.neighbours]
    lasso = NO_EDGES
    if search.lasso:
        lasso = edges(lasso_weights(present.values, queries, near[:, :LASSO_NEIGHBOURS]))
    keys = np.repeat(present.keys[queries], distances.shape[1])
    return Found(keys, edges(distances), records.take(lasso, np.flatnonzero(lasso.weights)))


def _nearest(queries: Matrix, candidates: Matrix, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Squared distances and positions, nearest first."""
    from sklearn.neighbors import NearestNeighbors

    count = min(count, candidates.shape[0])
    with one_thread():
        index = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(candidates)
        distances, positions = index.kneighbors(queries)
    return np.square(distances, dtype=np.float32), positions


def _exact_distances(points: Points, shared: tuple[Matrix, int]) -> np.ndarray:
    probes, count = shared
    if not len(points.keys) or not probes.shape[0]:
        return np.empty((probes.shape[0], 0), np.float32)
    return _nearest(probes, points.values, count)[0]


def _count_within(found: Found, shared: tuple[np.ndarray, np.ndarray]) -> int:
    keys, farthest = shared
    probed = np.isin(found.keys, keys)
    limits = farthest[np.searchsorted(keys, found.keys[probed])]
    return int((found.nearest.weights[probed] <= limits * (1 + 1e-5) + 1e-9).sum())
