"""What callers pass as a Boolean matrix -> Matrix."""

import sys
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from sparkbmf.blocks.ids import encode, is_list, is_text, locate
from sparkbmf.blocks.layout import PANDAS_INDEX, Fields, Layout, classify, is_numeric, not_boolean
from sparkbmf.blocks.packing import pack_one
from sparkbmf.blocks.rows import Csr
from sparkbmf.engine.local import LocalEngine
from sparkbmf.engine.matrix import Matrix
from sparkbmf.errors import InputError
from sparkbmf.io.arrays import to_cells
from sparkbmf.io.loading import refuse_unnamed_values
from sparkbmf.progress import log

_LONG_FIELDS = {"row", "col", "value", "cols", "labels", "unknown"}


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
    n_given, n_ignored = len(ones.indices), 0
    if model_columns is not None and names is not None:
        numbers = locate(names, model_columns)
        if n_ignored := int((numbers < 0).sum()):
            log.warning(f"Ignored {n_ignored:,} column(s) that the model does not know")
        ones, unknown = ones.renumbered(numbers), unknown.renumbered(numbers)
        n_cols = len(model_columns)
    elif model_columns is not None:
        _check_unnamed(n_cols, model_columns)
    matrix = Matrix.from_rows(engine, ones, unknown, n_cols, extra)
    matrix.columns = next(ids for ids in (model_columns, names, matrix.columns) if ids is not None)
    matrix.ignored_columns, matrix.ignored_ones = n_ignored, n_given - len(ones.indices)
    return matrix


def _check_unnamed(n_cols: int, model_columns: pa.Array) -> None:
    if n_cols != len(model_columns):
        raise InputError(f"X has {n_cols} columns, but the model has {len(model_columns)}")
    if is_text(model_columns.type):
        first = ", ".join(model_columns[:3].to_pylist())
        log.warning(f"The columns have no names: taking them in the model's order ({first}, ...)")


def _read(X: Any, threshold: float | None) -> _Cells:
    pandas = sys.modules.get("pandas")  # If it was never imported, X is none of its kinds.
    if pandas and isinstance(X, pandas.Series):
        if not X.dropna().head(1).map(pandas.api.types.is_list_like).all():
            raise InputError(
                "a Series must hold a list of ids for each row: for one id a row, pass "
                "pandas.get_dummies(series)"
            )
        X = X.to_frame("cols")
    if pandas and isinstance(X, pandas.DataFrame):
        return _read_frame(X, threshold)
    if isinstance(X, pa.Table | pa.RecordBatch):
        return _read_table(pa.table(X), threshold)
    X = X if sparse.issparse(X) else _as_array(X)
    return _Cells(*to_cells(X, threshold), X.shape[1])


def _as_array(X: Any) -> np.ndarray:
    if np.ma.is_masked(X):
        return X.astype(np.float64).filled(np.nan)
    try:
        return np.asarray(X)
    except ValueError as error:
        raise InputError(
            "the rows have different lengths: if they are lists of ids, pass pandas.Series(lists)"
        ) from error


def _read_frame(frame: Any, threshold: float | None) -> _Cells:
    if "col" in (*frame.columns, *frame.index.names) and "row" in frame.index.names:
        frame = frame.reset_index()
    names = _names(list(frame.columns))
    if len(names) and all(getattr(kind, "fill_value", None) == 0 for kind in frame.dtypes):
        return _Cells(*to_cells(frame.sparse.to_coo(), threshold), len(names), names)
    lowered = {str(name).lower() for name in frame.columns}
    is_long = {"row", "col"} <= lowered or {"cols", "labels"} & lowered
    fields = {}
    for name, values in frame.items():
        try:
            fields[str(name)] = pa.array(
                np.asarray(values) if hasattr(values, "sparse") else values, from_pandas=True
            )
        except pa.ArrowException as error:
            if str(name).lower() in _LONG_FIELDS or not is_long:
                raise InputError(f"field {name!r} holds values of mixed types: {error}") from None
    return _read_table(pa.table(fields), threshold, names)


def _read_table(table: pa.Table, threshold: float | None, names: pa.Array | None = None) -> _Cells:
    if table.num_rows == 0:
        raise InputError("the input has no rows")
    lowered = [name.lower() for name in table.column_names]
    if any(f.name.lower() in ("cols", "labels") and is_list(f.type) for f in table.schema):
        kept = [at for at, name in enumerate(lowered) if name in ("cols", "labels", "unknown")]
        # A row for each line, whatever its id.
        return _pack(table.select(kept).append_column("row", [np.arange(len(table))]), None)
    if {"row", "col"} <= set(lowered):
        return _pack(table, threshold)
    return _read_wide(table, _names(table.column_names) if names is None else names, threshold)


def _pack(table: pa.Table, threshold: float | None) -> _Cells:
    layout = Layout(threshold=threshold)
    fields = Fields.find(table.column_names, layout)
    with LocalEngine() as engine:
        refuse_unnamed_values(engine.from_arrow(table), fields, layout)
    packed = pack_one(table, fields)
    block = packed.numbered(packed.columns)
    return _Cells(block.ones, block.unknown, block.n_cols, packed.columns)


def _read_wide(table: pa.Table, names: pa.Array, threshold: float | None) -> _Cells:
    """A field for each column, taken one at a time so that no dense copy is made."""
    kept = [at for at, name in enumerate(table.column_names) if not _are_row_ids(name, table[at])]
    ones, unknown = [], []
    for index in kept:
        column, name = table.column(index), names[index].as_py()
        if not is_numeric(column.type):
            raise InputError(
                f"field {name!r} holds {column.type}, not 0 and 1: drop it, name it 'row' if it "
                "holds the row ids or 'labels' if it lists column ids, or name two fields 'row' "
                "and 'col' if each line is a cell"
            )
        values = column.cast(pa.float64(), safe=False).to_numpy()
        is_one, is_unknown, stray = classify(values, threshold)
        if stray is not None:
            raise not_boolean(stray, name, values[stray])
        ones.append(np.flatnonzero(is_one))
        unknown.append(np.flatnonzero(is_unknown))
    by_row = (Csr.from_sets(rows).transposed(len(table)) for rows in (ones, unknown))
    return _Cells(next(by_row), next(by_row), len(kept), names.take(pa.array(kept, pa.int64())))


def _are_row_ids(name: str, values: pa.ChunkedArray) -> bool:
    """A field `row` that has only 0 and 1, and repeats them, is a column like any other."""
    if name != "row":
        return name.startswith(PANDAS_INDEX)
    distinct = values.unique()
    return len(distinct) == len(values) or not set(distinct[:4].to_pylist()) <= {0, 1, None}


def _names(labels: list[Any]) -> pa.Array:
    if all(isinstance(label, int | np.integer) and not isinstance(label, bool) for label in labels):
        names = pa.array(labels, pa.uint64() if max(labels, default=0) >= 2**63 else pa.int64())
    else:
        names = pa.array(map(str, labels), pa.string())
    distinct, positions = encode(names)
    if len(distinct) < len(names):
        repeated = distinct[int(np.bincount(positions).argmax())].as_py()
        raise InputError(f"more than one field is named {repeated!r}: give each its own name")
    return names
