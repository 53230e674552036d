"""The user's own graph: a table of `source`, `target` and, optionally, `weight`.

Ids become addresses in two shuffles, one per end, through a directory that is split by their hash.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sparkbmf.blocks.hashing import hash_values
from sparkbmf.blocks.ids import id_type, locate, plain, whole
from sparkbmf.engine.base import Blocks, Table
from sparkbmf.errors import InputError
from sparkbmf.nmf import records
from sparkbmf.nmf.placement import Block, Edges

_ENDS = ("source", "target")


class _Directory(NamedTuple):
    ids: pa.Array
    addresses: np.ndarray


class _Named(NamedTuple):
    """Edges whose `ids` are to be looked up next."""

    ids: pa.Array
    other_ends: Any  # ids at first, then addresses
    weights: np.ndarray


def read_edges(table: Table, blocks: Blocks[Block], n_blocks: int) -> Blocks[Edges]:
    if not set(_ENDS) <= set(table.names):
        raise InputError(
            "the edge table needs the fields 'source' and 'target' (and may have 'weight'); its "
            f"fields are {', '.join(map(repr, table.names))}"
        )
    table = table.select([name for name in (*_ENDS, "weight") if name in table.names])
    if not table.count_values():
        raise InputError("the edge table has no lines")
    directory = blocks.regroup(_list_rows, records.stack, n_blocks, n_blocks)
    by_source = table.regroup(_by_source, records.stack, n_blocks, n_blocks)
    by_target = by_source.zip(directory).regroup(_by_target, records.stack, n_blocks, n_blocks)
    return by_target.zip(directory).map(_as_edges, None)


def edge_fingerprint(table: Table) -> int:
    """Of the table's content, whatever its order and partitioning."""
    sums = table.map(_hash_lines, None, pa.schema({"hash": pa.int64()})).to_arrow()
    return sum(sums["hash"].to_pylist()) % 2**64


def _by_id(lines: Any, n_blocks: int) -> Iterator[tuple[int, Any]]:
    return records.scatter(lines, hash_values(lines.ids) % np.uint64(n_blocks))


def _list_rows(block: Block, n_blocks: int) -> Iterator[tuple[int, _Directory]]:
    return _by_id(_Directory(block.rows.ids, block.addresses), n_blocks)


def _by_source(chunk: pa.Table, n_blocks: int) -> Iterator[tuple[int, _Named]]:
    sources, targets = (whole(chunk[end].cast(id_type(chunk[end].type, end))) for end in _ENDS)
    if sources.null_count or targets.null_count:
        raise InputError("the edge table has a null id: drop those lines")
    weights = np.ones(len(chunk))
    if "weight" in chunk.column_names:
        try:
            weights = chunk["weight"].cast(pa.float64(), safe=False).to_numpy()
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise InputError(f"the edge table's weights must be numbers: {error}") from error
    if len(bad := np.flatnonzero(~np.isfinite(weights) | (weights < 0))):
        source, target = (plain(ids.take(bad[:1]))[0] for ids in (sources, targets))
        raise InputError(
            f"the edge from {source!r} to {target!r} has the weight {weights[bad[0]]:g}, but "
            "weights must be finite and 0 or more"
        )
    return _by_id(_Named(sources, targets, weights), n_blocks)


def _by_target(pair: tuple[_Named, _Directory | None], n: int) -> Iterator[tuple[int, _Named]]:
    edges = pair[0]
    return _by_id(_Named(edges.other_ends, _look_up(*pair), edges.weights), n)


def _as_edges(pair: tuple[_Named, _Directory | None], _: None) -> Edges:
    edges = Edges(pair[0].other_ends, _look_up(*pair), pair[0].weights)
    return records.take(edges, np.flatnonzero(edges.sources != edges.targets))


def _look_up(edges: _Named, directory: _Directory | None) -> np.ndarray:
    directory = directory or _Directory(edges.ids[:0], np.empty(0, np.int64))
    positions = locate(edges.ids, directory.ids)
    if len(missing := np.flatnonzero(positions < 0)):
        raise InputError(
            f"the edge table names the row {plain(edges.ids.take(missing[:1]))[0]!r}, which the "
            "input lacks: drop its edges, or give the ids of both tables the same type"
        )
    return directory.addresses[positions]


def _hash_lines(chunk: pa.Table, _: None) -> pa.Table:
    return pa.table({"hash": [hash_values(chunk.to_struct_array()).view(np.int64).sum()]})
