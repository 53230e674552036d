"""What callers pass as a Boolean matrix -> Matrix."""

import sys
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from sparkbmf.blocks.ids import encode, is_list, locate
from sparkbmf.blocks.layout import Fields, Layout, classify, is_numeric, not_boolean
from sparkbmf.blocks.packing import pack_one
from sparkbmf.blocks.rows import Csr
from sparkbmf.engine.local import LocalEngine
from sparkbmf.engine.matrix import Matrix
from sparkbmf.errors import InputError
from sparkbmf.io.arrays import to_cells
from sparkbmf.progress import log


class _Cells(NamedTuple):
    ones: Csr
    unknown: Csr
    n_cols: int
    names: pa.Array | None = None


def as_matrix(
    engine: LocalEngine,
    X: Any,
    *,
    threshold: float | None = None,
    model_columns: pa.Array | None = None,
    extra: pa.Table | None = None,
) -> Matrix:
    """`X` is SciPy sparse, array-like, a pandas DataFrame or an Arrow table.

    A table has a field for each column, or is in the cells or lists layout. Its column ids are
    kept, and matched to the model's by name. Rows keep their order, except that those of the cells
    layout are sorted by id. Blocks collect in row order.
    """
    ones, unknown, n_cols, names = _read(X, threshold)
    if model_columns is not None and names is not None:
        numbers = locate(names, model_columns)
        if n_ignored := int((numbers < 0).sum()):
            log.warning(f"Ignored {n_ignored:,} column(s) that the model does not know")
        ones, unknown = ones.renumbered(numbers), unknown.renumbered(numbers)
        n_cols = len(model_columns)
    if model_columns is not None and n_cols != len(model_columns):
        raise InputError(f"X has {n_cols} columns, but the model has {len(model_columns)}")
    matrix = Matrix.from_rows(engine, ones, unknown, n_cols, extra)
    matrix.columns = next(ids for ids in (model_columns, names, matrix.columns) if ids is not None)
    return matrix


def _read(X: Any, threshold: float | None) -> _Cells:
    pandas = sys.modules.get("pandas")  # If it was never imported, X is none of its kinds.
    if pandas and isinstance(X, pandas.Series):
        X = X.to_frame("cols")
    if pandas and isinstance(X, pandas.DataFrame):
        return _read_frame(X, threshold)
    if isinstance(X, pa.Table | pa.RecordBatch):
        return _read_table(pa.table(X), threshold)
    X = X if sparse.issparse(X) else np.asarray(X)
    return _Cells(*to_cells(X, threshold), X.shape[1])


def _read_frame(frame: Any, threshold: float | None) -> _Cells:
    names = _names(list(frame.columns))
    if len(names) and all(getattr(kind, "fill_value", None) == 0 for kind in frame.dtypes):
        return _Cells(*to_cells(frame.sparse.to_coo(), threshold), len(names), names)
    wanted = {"row", "col", "value", "cols", "labels", "unknown"}
    is_long = {"row", "col"} <= set(frame.columns) or {"cols", "labels"} & set(frame.columns)
    fields = {}
    for name, values in frame.items():
        try:
            fields[str(name)] = pa.array(
                np.asarray(values) if hasattr(values, "sparse") else values, from_pandas=True
            )
        except pa.ArrowException as error:
            if name in wanted or not is_long:
                raise InputError(f"field {name!r} holds values of mixed types: {error}") from None
    return _read_table(pa.table(fields), threshold, names)


def _read_table(table: pa.Table, threshold: float | None, names: pa.Array | None = None) -> _Cells:
    if table.num_rows == 0:
        raise InputError("the input has no rows")
    has_lists = any(f.name in ("cols", "labels") and is_list(f.type) for f in table.schema)
    if has_lists:  # A row for each line, whatever its id.
        kept = [name for name in ("cols", "labels", "unknown") if name in table.column_names]
        return _pack(table.select(kept).append_column("row", [np.arange(len(table))]), None)
    if {"row", "col"} <= set(table.column_names):
        return _pack(table, threshold)
    return _read_wide(table, _names(table.column_names) if names is None else names, threshold)


def _pack(table: pa.Table, threshold: float | None) -> _Cells:
    packed = pack_one(table, Fields.find(table.column_names, Layout(threshold=threshold)))
    block = packed.numbered(packed.columns)
    return _Cells(block.ones, block.unknown, block.n_cols, packed.columns)


def _read_wide(table: pa.Table, names: pa.Array, threshold: float | None) -> _Cells:
    """A field for each column, taken one at a time so that no dense copy is made."""
    kept = [index for index, name in enumerate(table.column_names) if name != "row"]
    ones, unknown = [], []
    for index in kept:
        column, name = table.column(index), names[index].as_py()
        if not is_numeric(column.type):
            raise InputError(
                f"field {name!r} holds {column.type}, not 0 and 1: drop it, name it 'row' if it "
                "holds the row ids, or name two fields 'row' and 'col' if each line is a cell"
            )
        values = column.cast(pa.float64(), safe=False).to_numpy()
        is_one, is_unknown, stray = classify(values, threshold)
        if stray is not None:
            raise not_boolean(stray, name, values[stray])
        ones.append(np.flatnonzero(is_one))
        unknown.append(np.flatnonzero(is_unknown))
    by_row = (Csr.from_sets(rows).transposed(len(table)) for rows in (ones, unknown))
    return _Cells(next(by_row), next(by_row), len(kept), names.take(pa.array(kept, pa.int64())))


def _names(labels: list[Any]) -> pa.Array:
    are_numbers = all(isinstance(label, int | np.integer) for label in labels)
    names = pa.array(labels, pa.int64()) if are_numbers else pa.array(map(str, labels), pa.string())
    distinct, positions = encode(names)
    if len(distinct) < len(names):
        repeated = distinct[int(np.bincount(positions).argmax())].as_py()
        raise InputError(f"more than one field is named {repeated!r}: give each its own name")
    return names
