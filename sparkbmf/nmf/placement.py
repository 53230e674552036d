"""The solver's blocks, and how the codes of linked rows reach each other.

A row's address is its block's number and its position there. The graph is symmetric, so a block
that knows its own rows' links also knows what it owes to every other row: the weighted sum of its
rows' codes. It sends one such sum per linked row, however many links lead there.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparkbmf.engine.base import Blocks
from sparkbmf.nmf import records
from sparkbmf.nmf.cells import Cells
from sparkbmf.nmf.rows import Rows

_POSITION_BITS = 32


class Edges(NamedTuple):
    sources: np.ndarray  # addresses
    targets: np.ndarray
    weights: np.ndarray


NO_EDGES = Edges(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32))


class Pull(NamedTuple):
    """For some rows of one block, a part of the weighted sum of their neighbours' codes."""

    positions: np.ndarray
    sums: np.ndarray


class Links(NamedTuple):
    targets: np.ndarray  # the addresses of all rows that the block's are linked to, in order
    weights: sparse.csr_array  # targets x own rows, with alpha and the mu in them
    degrees: np.ndarray  # of the own rows

    @classmethod
    def of(cls, edges: Edges, n_rows: int) -> "Links":
        targets, lines = np.unique(edges.targets, return_inverse=True)
        cells = lines.astype(np.int32), position_of(edges.sources).astype(np.int32)
        weights = sparse.csr_array((edges.weights, cells), (len(targets), n_rows), np.float32)
        return cls(targets, weights, weights.sum(axis=0))

    def pulls(self, codes: np.ndarray) -> Iterator[tuple[int, Pull]]:
        sums = self.weights @ codes
        numbers, starts = np.unique(block_of(self.targets), return_index=True)
        positions = position_of(self.targets).astype(np.int32)
        parts = map(Pull, np.split(positions, starts[1:]), np.split(sums, starts[1:]))
        return zip(numbers.tolist(), parts, strict=False)


class Block(NamedTuple):
    number: int
    rows: Rows
    links: Links | None = None

    @property
    def addresses(self) -> np.ndarray:
        return addresses(self.number, len(self.rows.keys))


def addresses(number: int, n_rows: int) -> np.ndarray:
    return (number << _POSITION_BITS) + np.arange(n_rows)


def block_of(addresses: np.ndarray) -> np.ndarray:
    return addresses >> _POSITION_BITS


def position_of(addresses: np.ndarray) -> np.ndarray:
    return addresses & ((1 << _POSITION_BITS) - 1)


def place(rows: Blocks[Rows], cells: Cells) -> Blocks[Block]:
    """Move each row to the block of its home cell."""
    return rows.regroup(_go_home, _settle, cells, cells.n_blocks)


def _go_home(rows: Rows, cells: Cells) -> Iterator[tuple[int, Block]]:
    for number, part in records.scatter(rows, cells.home_blocks(rows)):
        yield number, Block(number, part)


def _settle(parts: list[Block], _: Cells) -> Block:
    return Block(parts[0].number, records.in_key_order([part.rows for part in parts]))


def link(blocks: Blocks[Block], graphs: list[Blocks[Edges]], n_blocks: int) -> Blocks[Block]:
    """Give each block its rows' links: the sum of the graphs."""
    mixed = blocks.regroup(_unlinked, records.stack, None, n_blocks)
    for graph in graphs:
        mixed = mixed.zip(graph).map(_with_edges, None)
    # Pinned, or Spark would plan the whole making of the graphs again in every pass.
    links = mixed.regroup(_as_links, records.stack, None, n_blocks).pin()
    return blocks.zip(links).map(_linked, None)


class _Mixture(NamedTuple):
    number: int
    n_rows: int
    edges: Edges


def _unlinked(block: Block, _: None) -> list[tuple[int, _Mixture]]:
    return [(block.number, _Mixture(block.number, len(block.rows.keys), NO_EDGES))]


def _with_edges(pair: tuple[_Mixture, Edges | None], _: None) -> _Mixture:
    mixture, edges = pair
    return mixture._replace(edges=records.stack([mixture.edges, edges or NO_EDGES]))


def _as_links(mixture: _Mixture, _: None) -> list[tuple[int, Links]]:
    return [(mixture.number, Links.of(mixture.edges, mixture.n_rows))]


def _linked(pair: tuple[Block, Links | None], _: None) -> Block:
    return pair[0]._replace(links=pair[1])
