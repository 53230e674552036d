"""The graphs: each made symmetric and scaled to a mean degree of 1, then mixed into one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sparkbmf.blocks.hashing import mix
from sparkbmf.engine.base import Blocks, Table
from sparkbmf.errors import InputError
from sparkbmf.nmf import records
from sparkbmf.nmf.cells import Cells
from sparkbmf.nmf.edge_table import read_edges
from sparkbmf.nmf.neighbours import Found, Points, Search, find_neighbours, measure_recall
from sparkbmf.nmf.placement import Block, Edges, block_of, link, place
from sparkbmf.nmf.rows import Dataset, Rows, squared_lengths, unit_rows
from sparkbmf.nmf.start import leading_svd
from sparkbmf.progress import log

_AMONG_ROWS = ("neighbour", "heat", "sparse")
_GOOD_RECALL = 0.8


@dataclass(eq=False)
class Graph:
    blocks: Blocks[Block]
    n_blocks: int  # their numbers are below this
    recall: float | None = None  # of the neighbour search

    @cached_property
    def layout(self) -> int:
        """A hash of every row's address: saved codes only fit the same layout."""
        return self.blocks.reduce(_hash_layout, None) % 2**63


class _Source(NamedTuple):
    """Graphs before they are symmetric: `edges(part, shared)` has a weight for each of `names`."""

    names: tuple[str, ...]
    parts: Blocks[Any]
    edges: Callable[[Any, Any], Edges]
    shared: Any = None
    recall: float | None = None


def connect(data: Dataset, sample: Rows, edge_table: Table | None) -> Graph:
    """Place the rows in blocks, each with its links."""
    options = data.preparation.options
    mu = options.graph_weights()
    if "edges" in mu and edge_table is None:
        raise InputError("the graphs include 'edges': give the edge table")
    if options.alpha and "edges" not in mu and edge_table is not None:
        raise InputError("an edge table is given, but the graphs leave it out: add 'edges' to them")
    state_values = (4 if mu else 2) * options.rank * data.n_rows
    n_blocks = data.rows.engine.blocks_for(max(data.n_values, state_values))
    cells = evenly = Cells.anywhere(n_blocks, n_blocks)
    if among_rows := mu.keys() & _AMONG_ROWS:
        cells = Cells.learn(data.rows, data.n_rows, sample.values, n_blocks, options)
    blocks = place(data.rows, evenly if cells.is_exact else cells)
    if not mu or not data.n_filled:
        return Graph(blocks, n_blocks)

    sources = []
    if among_rows:
        search = Search(cells, options.neighbours, lasso="sparse" in mu)
        sources.append(_among_rows(blocks, sample, search))
    if "lowrank" in mu:
        sources.append(_low_rank(blocks, sample, data, n_blocks))
    if "edges" in mu and edge_table is not None:
        sources.append(_Source(("edges",), read_edges(edge_table, blocks, n_blocks), _as_given))
    recall = min((source.recall for source in sources if source.recall is not None), default=None)
    _describe(recall)
    degrees = {name: options.alpha * weight * data.n_filled for name, weight in mu.items()}
    graphs = [_symmetric(source, degrees, n_blocks) for source in sources]
    return Graph(link(blocks, graphs, n_blocks), n_blocks, recall)


def _among_rows(blocks: Blocks[Block], sample: Rows, search: Search) -> _Source:
    points = blocks.map(_points, None)
    found = find_neighbours(points, search)
    total, count = found.reduce(_sum_distances, None)
    recall = measure_recall(points, found, _points(Block(0, sample), None), search)
    return _Source(_AMONG_ROWS, found, _row_edges, total / count if total else 1.0, recall)


def _low_rank(blocks: Blocks[Block], sample: Rows, data: Dataset, n_blocks: int) -> _Source:
    """Without noise the low-rank representation is Q Q', whose strongest edges are neighbours."""
    options = data.preparation.options
    _, sizes, axes = leading_svd(sample.values, options.rank, options.seed)
    points, probes = blocks.map(_points, axes.T / sizes), _points(Block(0, sample), axes.T / sizes)
    cells = Cells.learn(points, data.n_rows, probes.values, n_blocks, options)
    search = Search(cells, options.neighbours, lasso=False)
    found = find_neighbours(points, search)
    recall = measure_recall(points, found, probes, search)
    return _Source(("lowrank",), found, _cosine_edges, None, recall)


def _describe(recall: float | None) -> None:
    if recall is not None and recall < _GOOD_RECALL:
        log.warning(f"Found about {recall:.0%} of the true neighbours: raise overlap to find more")
    elif recall is not None:
        log.info(f"Found {recall:.1%} of the true neighbours")


def _hash_layout(block: Block, _: None) -> int:
    return int(mix(block.rows.keys.view(np.uint64) ^ block.addresses.view(np.uint64)).sum())


def _points(block: Block, projection: np.ndarray | None) -> Points:
    """The rows that can have neighbours. An empty row would be near to every sparse one.

    With a `projection`, the directions of the rows of Q in X = Q Sigma V'.
    """
    points = Points(block.rows.keys, block.addresses, block.rows.values)
    filled = block.rows.energies > 0
    if projection is not None:
        points = points._replace(values=unit_rows(points.values @ projection))
        filled = squared_lengths(points.values) > 0
    return points if filled.all() else records.take(points, np.flatnonzero(filled))


def _sum_distances(found: Found, _: None) -> tuple[float, int]:
    return float(found.nearest.weights.sum(dtype=np.float64)), len(found.nearest.weights)


def _row_edges(found: Found, mean_squared_distance: float) -> Edges:
    """With weights for the neighbour, the heat and the sparse graph."""
    edges, n_nearest = records.stack([found.nearest, found.lasso]), len(found.nearest.weights)
    weights = np.zeros((len(edges.weights), len(_AMONG_ROWS)), np.float32)
    weights[:n_nearest, 0] = 1
    weights[:n_nearest, 1] = np.exp(-found.nearest.weights / mean_squared_distance)
    weights[n_nearest:, 2] = found.lasso.weights
    return edges._replace(weights=weights)


def _cosine_edges(found: Found, _: None) -> Edges:
    return found.nearest._replace(weights=np.maximum(1 - found.nearest.weights[:, None] / 2, 0))


def _as_given(edges: Edges, _: None) -> Edges:
    return edges._replace(weights=edges.weights[:, None])


def _symmetric(source: _Source, degrees: dict[str, float], n_blocks: int) -> Blocks[Edges]:
    """Each edge at both ends, with the larger of its weights; each graph at its total degree."""
    edges = source.parts.regroup(_both_ways, _strongest, (source.edges, source.shared), n_blocks)
    wanted = np.array([degrees.get(name, 0.0) for name in source.names])
    totals = sum(edges.collect(_total_weights, None), np.zeros(len(wanted)))
    return edges.map(_mixed, wanted / np.where(totals > 0, totals, 1))


def _both_ways(part: Any, reader: tuple[Callable, Any]) -> Iterator[tuple[int, Edges]]:
    edges = reader[0](part, reader[1])
    edges = records.stack([edges, Edges(edges.targets, edges.sources, edges.weights)])
    return records.scatter(edges, block_of(edges.sources))


def _strongest(parts: list[Edges], _: object) -> Edges:
    edges = records.stack(parts)
    edges = records.take(edges, np.lexsort((edges.targets, edges.sources)))
    is_new = (np.diff(edges.sources, prepend=-1) != 0) | (np.diff(edges.targets, prepend=-1) != 0)
    firsts = np.flatnonzero(is_new)
    return records.take(edges, firsts)._replace(weights=np.maximum.reduceat(edges.weights, firsts))


def _total_weights(edges: Edges, _: None) -> np.ndarray:
    return edges.weights.sum(axis=0, dtype=np.float64)


def _mixed(edges: Edges, factors: np.ndarray) -> Edges:
    return edges._replace(weights=edges.weights @ factors)
