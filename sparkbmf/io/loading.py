"""Table -> Matrix, the same way on both engines."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sparkbmf.blocks import packing
from sparkbmf.blocks.hashing import hash_values
from sparkbmf.blocks.ids import encode, locate
from sparkbmf.blocks.layout import NO_FIELD, PANDAS_INDEX, Fields, Layout
from sparkbmf.blocks.packing import PackedBlock, Plan
from sparkbmf.blocks.rows import RowBlock
from sparkbmf.engine.base import Table
from sparkbmf.engine.matrix import Matrix
from sparkbmf.errors import InputError
from sparkbmf.progress import log

MOST_COLUMNS = 50_000_000  # the driver holds each column's id and a few numbers


class _Census(NamedTuple):
    n_rows: int
    fingerprints: frozenset[int]
    columns: pa.Array
    counts: np.ndarray  # ones and unknown cells x columns


def load_matrix(
    table: Table,
    layout: Layout,
    *,
    extra: Sequence[str] = (),
    labelled: bool = True,
    all_columns: pa.Array | None = None,
    model_columns: pa.Array | None = None,
) -> Matrix:
    """Pack a table into row blocks, with one shuffle.

    `extra` fields ride along in `RowBlock.extra`; unless `labelled`, they are all that is read.
    `all_columns` adds columns that may never be on. With `model_columns`, which are sorted, the
    matrix has exactly those, and cells in any other column are counted and ignored.
    """
    fields = Fields.find(table.names, layout, extra, labelled)
    refuse_unnamed_values(table, fields, layout)
    if fields.row not in table.names:
        table = _with_row_numbers(table, fields)
    table = table.select(fields.names)
    n_values = table.count_values()
    if n_values == 0 and not table.select([fields.row]).to_arrow().num_rows:
        raise InputError("the input has no rows")

    plan = Plan.of(table.schema, fields, table.engine.blocks_for(n_values))
    packed = table.regroup(packing.split, packing.merge, plan, plan.n_blocks)
    census = packed.reduce(_census, None, _join)
    columns = census.columns if model_columns is None else model_columns
    if model_columns is None and all_columns is not None:
        columns = _united(columns, all_columns)

    numbers = locate(census.columns, columns)
    counts = np.zeros((2, len(columns)), np.int64)
    counts[:, numbers[numbers >= 0]] = census.counts[:, numbers >= 0]
    matrix = Matrix(
        packed.map(_numbered, (columns, census.fingerprints)),
        columns,
        plan.row_type,
        census.n_rows,
        column_ones=counts[0],
        column_unknown=counts[1],
        fingerprint=f"{(sum(census.fingerprints) + int(hash_values(columns).sum())) % 2**64:016x}",
        ignored_columns=int((numbers < 0).sum()),
        ignored_ones=int(census.counts[0, numbers < 0].sum()),
    )
    _describe(matrix, labelled)
    return matrix


def refuse_unnamed_values(table: Table, fields: Fields, layout: Layout) -> None:
    """A spare field of 0 and 1 may hold the cells' values, their opposite, or neither."""
    if fields.col is None or fields.value or layout.value_field == NO_FIELD:
        return
    spare = [n for n in table.names if n not in fields.names and not n.startswith(PANDAS_INDEX)]
    for name, bounds in table.select(spare).bounds().items():
        if bounds == (0, 1):
            raise InputError(
                f"field '{name}' holds 0 and 1. If those are the cells' values, name it 'value' or "
                f"give --value-field {name}; if every line is a one, drop it or give "
                f"--value-field {NO_FIELD}"
            )


def _with_row_numbers(table: Table, fields: Fields) -> Table:
    if fields.row in table.lost_indexes():
        raise InputError(
            f"pandas left the index '{fields.row}' out of the file's fields, as it does with a "
            "range: write the table again with to_parquet(index=True)"
        )
    if unused := [name for name in table.names if name not in fields.names]:
        log.info(f"Numbering the rows from 0. If one of {unused[:5]} has ids, give --row-field")
    return table.select(fields.names[1:]).numbered(fields.row)


def _united(columns: pa.Array, listed: pa.Array) -> pa.Array:
    kind = columns.type if len(columns) else listed.type
    try:
        return encode(pa.chunked_array([columns.cast(kind), listed.cast(kind)]))[0]
    except pa.ArrowInvalid as error:
        raise InputError(
            f"the list of columns does not suit the ids, of {kind}: {error}"
        ) from error


def _describe(matrix: Matrix, labelled: bool) -> None:
    cells = f", {matrix.n_cols:,} columns, {matrix.n_ones:,} ones" if labelled else ""
    where = f"{matrix.blocks.n_blocks} block(s), {matrix.engine.name} engine"
    log.info(f"Loaded {matrix.n_rows:,} rows{cells} ({where})")
    if matrix.ignored_columns:
        log.warning(
            f"Ignored {matrix.ignored_columns:,} column(s) that the model does not know, "
            f"with {matrix.ignored_ones:,} one(s)"
        )


def _census(block: PackedBlock, _: None) -> _Census:
    rows = block.rows
    counts = [np.bincount(c.indices, minlength=rows.n_cols) for c in (rows.ones, rows.unknown)]
    return _Census(rows.n_rows, frozenset([block.fingerprint]), block.columns, np.array(counts))


def _join(left: _Census, right: _Census) -> _Census:
    columns, numbers = encode(pa.chunked_array([left.columns, right.columns]))
    if len(columns) > MOST_COLUMNS:
        raise InputError(
            f"the input has more than {MOST_COLUMNS:,} columns: drop the rarest, or swap the "
            "row and column fields"
        )
    counts = np.zeros((2, len(columns)), np.int64)
    counts[:, numbers[: len(left.columns)]] = left.counts
    counts[:, numbers[len(left.columns) :]] += right.counts
    fingerprints = left.fingerprints | right.fingerprints
    return _Census(left.n_rows + right.n_rows, fingerprints, columns, counts)


def _numbered(block: PackedBlock, snapshot: tuple[pa.Array, frozenset[int]]) -> RowBlock:
    columns, fingerprints = snapshot
    if block.fingerprint not in fingerprints:
        raise InputError(
            "the input changed during the run: a lost block was read again and came out "
            "different. Write a sampled or changing table to Parquet first, and read that"
        )
    return block.numbered(columns)
