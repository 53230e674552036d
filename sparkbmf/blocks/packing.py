"""Table -> blocks: split each chunk by a hash of the row id, then merge each block's pieces.

Lines are packed before they are shuffled, so the shuffle moves a few bytes per cell.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkbmf.blocks.hashing import hash_sets, hash_values, mix
from sparkbmf.blocks.ids import encode, id_type, locate, whole
from sparkbmf.blocks.layout import Fields, as_lists
from sparkbmf.blocks.rows import Csr, RowBlock
from sparkbmf.errors import InputError


class Plan(NamedTuple):
    fields: Fields
    row_type: pa.DataType
    col_type: pa.DataType
    n_blocks: int

    @classmethod
    def of(cls, schema: pa.Schema, fields: Fields, n_blocks: int) -> "Plan":
        row_type = id_type(schema.field(fields.row).type, fields.row)
        return cls(fields, row_type, fields.col_type(schema), n_blocks)


class Piece(NamedTuple):
    """The lines of one chunk that belong to one block."""

    rows: pa.Array
    lists: dict[str, pa.ListArray]
    extra: pa.Table


@dataclass(eq=False)
class PackedBlock:
    """A block whose columns are numbered among its own column ids, in as few bytes as will do."""

    rows: RowBlock
    columns: pa.Array
    fingerprint: int

    def numbered(self, columns: pa.Array) -> RowBlock:
        """The block under the sorted ids `columns`, without the cells of any other column."""
        numbers, rows = locate(self.columns, columns), self.rows
        ones, unknown = rows.ones.renumbered(numbers), rows.unknown.renumbered(numbers)
        return RowBlock(rows.ids, ones, unknown, len(columns), rows.extra)


def split(chunk: pa.Table, plan: Plan) -> Iterator[tuple[int, Piece]]:
    rows, lists = as_lists(chunk, plan.fields)
    homes = hash_values(rows) % np.uint64(plan.n_blocks)
    homes = homes.astype(np.min_scalar_type(plan.n_blocks))
    order = np.argsort(homes, kind="stable")
    rows, extra = _narrow(rows), chunk.select(plan.fields.extra)
    lists = {k: pa.ListArray.from_arrays(v.offsets, _narrow(v.values)) for k, v in lists.items()}
    for home, lines in enumerate(np.split(order, np.cumsum(np.bincount(homes))[:-1])):
        if len(lines):
            picked = {kind: cols.take(lines) for kind, cols in lists.items()}
            carried = extra.take(lines) if plan.fields.extra else extra
            yield home, Piece(rows.take(lines), picked, carried)


def merge(pieces: Sequence[Piece], plan: Plan) -> PackedBlock:
    row_ids, line_rows = encode(_join([piece.rows for piece in pieces], plan.row_type))
    row_ids = row_ids.cast(plan.row_type)
    order = np.argsort(line_rows, kind="stable")
    first_lines = np.concatenate([[0], np.cumsum(np.bincount(line_rows))])

    by_kind = {kind: [piece.lists[kind] for piece in pieces] for kind in pieces[0].lists}
    values = [lists.flatten() for parts in by_kind.values() for lists in parts]
    col_ids, codes = encode(_join(values, plan.col_type))
    col_ids = col_ids.cast(plan.col_type)
    cells = {}
    for kind, parts in by_kind.items():
        lengths = np.concatenate([lists.value_lengths().to_numpy() for lists in parts])
        own, codes = np.split(codes, [lengths.sum()])
        cells[kind] = _merge_lines(Csr.from_lengths(lengths, own), order, first_lines, len(col_ids))
    _refuse_conflicts(cells, row_ids, col_ids)

    extra = None
    if plan.fields.extra:
        if len(row_ids) < len(line_rows):
            repeated = row_ids[int(np.diff(first_lines).argmax())].as_py()
            raise InputError(f"row {repeated!r} is on more than one line: make the ids unique")
        extra = pa.concat_tables([piece.extra for piece in pieces]).take(order)
    ones, unknown = (cells.get(kind, Csr.empty(len(row_ids))) for kind in ("one", "unknown"))
    small = np.uint16 if len(col_ids) <= 2**16 else np.int32
    ones, unknown = (Csr(c.indptr, c.indices.astype(small)) for c in (ones, unknown))
    rows = RowBlock(row_ids, ones, unknown, len(col_ids), extra)
    return PackedBlock(rows, col_ids, fingerprint(rows, col_ids))


def pack_one(table: pa.Table, fields: Fields) -> PackedBlock:
    """A table that is in memory, and not empty, as one block."""
    plan = Plan.of(table.schema, fields, 1)
    return merge([piece for _, piece in split(table, plan)], plan)


def fingerprint(block: RowBlock, columns: pa.Array) -> int:
    """A sum over rows, so that the blocks' fingerprints add up to one for any partitioning."""
    column_hashes = hash_values(columns)
    parts = [hash_sets(*cells, column_hashes) for cells in (block.ones, block.unknown)]
    if block.extra is not None:
        parts += [hash_values(column) for column in block.extra.columns]
    hashes = hash_values(block.ids)
    for part in parts:
        hashes = mix(hashes ^ part)
    return int(hashes.sum())


def _narrow(ids: pa.Array) -> pa.Array:
    if pa.types.is_integer(ids.type) and len(ids):
        bounds = pc.min_max(ids).as_py()
        for kind in (np.uint16, np.uint32):
            if bounds["min"] >= 0 and bounds["max"] <= np.iinfo(kind).max:
                return ids.cast(pa.from_numpy_dtype(kind), safe=False)
    return ids


def _join(parts: list[pa.Array], kind: pa.DataType) -> pa.Array:
    """Undo `_narrow` only where the parts disagree."""
    kinds = {part.type for part in parts}
    kind = kinds.pop() if len(kinds) == 1 else kind
    if kind == pa.string():
        kind = pa.large_string()  # together they may pass 2 GB
    return whole(pa.chunked_array([part.cast(kind) for part in parts], kind))


def _merge_lines(lines: Csr, order: np.ndarray, first_lines: np.ndarray, width: int) -> Csr:
    """One sorted set per row, from lines that may repeat rows and cells."""
    in_order = lines.to_scipy(width)[order]
    rows = Csr.of(in_order.indptr[first_lines], in_order.indices).to_scipy(width)
    rows.sum_duplicates()
    return Csr.from_scipy(rows)


def _refuse_conflicts(cells: dict[str, Csr], row_ids: pa.Array, col_ids: pa.Array) -> None:
    present = [(kind, sets) for kind, sets in cells.items() if len(sets.indices)]
    for (kind, sets), (other_kind, other) in combinations(present, 2):
        both = sets.to_scipy(len(col_ids)).multiply(other.to_scipy(len(col_ids))).tocoo()
        if both.nnz:
            row, col = row_ids[int(both.row[0])].as_py(), col_ids[int(both.col[0])].as_py()
            raise InputError(
                f"cell (row {row!r}, column {col!r}) is given both as {kind} and as {other_kind}: "
                "keep one of its values"
            )
