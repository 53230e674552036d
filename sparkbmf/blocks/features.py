"""Feature columns: Spark ML vectors or lists of numbers, to and from matrices."""

from typing import Any, NoReturn, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from sparkbmf.errors import InputError

Matrix: TypeAlias = NDArray[np.float32] | sparse.csr_array
Column: TypeAlias = pa.Array | pa.ChunkedArray

# How Spark stores its vectors in Arrow and in Parquet.
SPARSE, DENSE = 0, 1
VECTOR_TYPE = pa.struct(
    [
        pa.field("type", pa.int8(), nullable=False),
        pa.field("size", pa.int32()),
        pa.field("indices", pa.list_(pa.field("element", pa.int32(), nullable=False))),
        pa.field("values", pa.list_(pa.field("element", pa.float64(), nullable=False))),
    ]
)


def to_matrix(
    column: Column,
    ids: Column,
    *,
    width: int | None = None,
    non_negative: bool = False,
    dtype: type = np.float32,
) -> Matrix:
    """Read a feature column as a matrix: dense if every row is, and CSR otherwise.

    Every row must have `width` features, by default as many as the first. `ids` name the rows
    in error messages. A dense result may be a read-only view of the column.
    """
    if len(column) == 0:
        return np.zeros((0, width or 0), dtype)
    width = _common_width(row_widths(column, ids), width, ids)
    lists, is_sparse = _stored(column)
    kind = pa.from_numpy_dtype(dtype)
    values = _numpy(pc.list_flatten(lists).cast(kind, safe=False))  # A null becomes NaN.
    if is_sparse.any():
        indices = pc.struct_field(column, "indices")
        matrix = _to_csr(values, _lengths(lists), indices, is_sparse, width, ids)
    else:
        matrix = values.reshape(len(column), width)
    check_values(matrix, ids, non_negative=non_negative)
    return matrix


def row_widths(column: Column, ids: Column) -> NDArray[np.int64]:
    """Each row's number of features."""
    check_feature_type(column.type)
    lists, is_sparse = _stored(column)
    _refuse_any(_numpy(lists.is_null()), ids, "has no features (null)")
    if not is_sparse.any():
        return _lengths(lists)
    sizes = _numpy(pc.struct_field(column, "size").fill_null(0))
    return np.where(is_sparse, sizes, _lengths(lists))


def to_vectors(matrix: NDArray[Any] | sparse.sparray | sparse.spmatrix) -> pa.StructArray:
    """Write a matrix as Spark ML vectors: sparse ones for a sparse matrix, else dense ones."""
    n_rows, width = matrix.shape
    list_of = {field.name: field.type for field in VECTOR_TYPE}
    if sparse.issparse(matrix):
        rows = sparse.csr_array(matrix, dtype=np.float64, copy=True)
        rows.sum_duplicates()  # Spark wants strictly increasing indices.
        offsets, values = pa.array(rows.indptr, pa.int32()), rows.data
        kind, size = SPARSE, pa.array(np.full(n_rows, width, np.int32))
        columns = pa.array(rows.indices, pa.int32())
        indices = pa.ListArray.from_arrays(offsets, columns, list_of["indices"])
    else:
        offsets = pa.array(np.arange(n_rows + 1) * width, pa.int32())
        values = np.asarray(matrix, np.float64).ravel()
        kind, size = DENSE, pa.nulls(n_rows, pa.int32())
        indices = pa.nulls(n_rows, list_of["indices"])
    kinds = pa.array(np.full(n_rows, kind, np.int8))
    lists = pa.ListArray.from_arrays(offsets, pa.array(values), list_of["values"])
    return pa.StructArray.from_arrays([kinds, size, indices, lists], fields=list(VECTOR_TYPE))


def check_feature_type(kind: pa.DataType) -> None:
    """Refuse a column type that is neither a Spark ML vector nor a list of numbers."""
    types = pa.types
    if types.is_struct(kind) and {field.name for field in kind} == set(VECTOR_TYPE.names):
        return
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        numeric = (types.is_floating, types.is_integer, types.is_boolean, types.is_decimal)
        if any(test(kind.value_type) for test in numeric):
            return
    raise InputError(f"features must be Spark ML vectors or lists of numbers, not {kind}")


def check_values(
    matrix: Matrix, ids: Column, *, non_negative: bool = False, names: Column | None = None
) -> None:
    """Refuse NaN, infinite and, if asked, negative values, naming the first row that has one."""
    values = matrix if isinstance(matrix, np.ndarray) else matrix.data
    highest = np.finfo(np.float32).max
    lowest = 0 if non_negative else -highest
    if values.size == 0 or (values.min() >= lowest and values.max() <= highest):
        return
    first = int(np.argmax(np.isnan(values) | (values < lowest) | (values > highest)))
    if isinstance(matrix, np.ndarray):
        row, feature = divmod(first, matrix.shape[1])
    else:
        row, feature = _row_of(first, matrix.indptr), matrix.indices[first]
    value = values.flat[first]
    place = f"feature {feature}" + ("" if names is None else f" ({_name(names, feature)})")
    if np.isnan(value):
        _refuse(ids, row, f"has a NaN or null at {place}")
    if abs(value) > highest:
        _refuse(ids, row, f"has an infinite value (or one beyond float32) at {place}")
    cause = f"has the negative value {value:g} at {place}"
    _refuse(ids, row, cause, "shift or clip the values to 0 or more")


def _stored(column: Column) -> tuple[Column, NDArray[np.bool_]]:
    """Each row's list of stored values, and whether it is a sparse vector's."""
    if not pa.types.is_struct(column.type):
        return column, np.zeros(len(column), bool)
    return pc.struct_field(column, "values"), _numpy(pc.struct_field(column, "type")) == SPARSE


def _to_csr(
    values: NDArray[np.float32],
    counts: NDArray[np.int64],
    index_lists: Column,
    is_sparse: NDArray[np.bool_],
    width: int,
    ids: Column,
) -> sparse.csr_array:
    unpaired = _lengths(index_lists) != np.where(is_sparse, counts, 0)
    _refuse_any(unpaired, ids, "has a vector whose indices do not pair up with its values")
    indptr = np.concatenate([[0], np.cumsum(counts)])
    indices = _numpy(pc.list_flatten(index_lists).fill_null(-1))
    if not is_sparse.all():  # A dense row's indices are 0, 1, 2 and so on.
        stored, indices = indices, np.arange(len(values)) - np.repeat(indptr[:-1], counts)
        indices[np.repeat(is_sparse, counts)] = stored
    outside = np.flatnonzero((indices < 0) | (indices >= width))
    if len(outside):
        cause = f"has the index {indices[outside[0]]} in a vector of size {width}"
        _refuse(ids, _row_of(outside[0], indptr), cause)

    index_type = sparse.get_index_dtype(maxval=max(len(values), width))
    arrays = (values.copy(), indices.astype(index_type), indptr.astype(index_type))
    matrix = sparse.csr_array(arrays, shape=(len(counts), width))
    matrix.sum_duplicates()
    _refuse_any(np.diff(matrix.indptr) != counts, ids, "has a vector that repeats an index")
    return matrix


def _common_width(widths: NDArray[np.int64], expected: int | None, ids: Column) -> int:
    width = int(widths[0]) if expected is None else expected
    wrong = np.flatnonzero(widths != width)
    if len(wrong):
        source = f"row {_name(ids, 0)} has {width}"
        if expected is not None:
            source = f"{width} are expected"
        cause = f"has {widths[wrong[0]]} features, but {source}"
        _refuse(ids, wrong[0], cause, "give every row the same features")
    return width


def _numpy(column: Column) -> NDArray[Any]:
    return np.asarray(column.to_numpy(zero_copy_only=False))


def _lengths(lists: Column) -> NDArray[np.int64]:
    return _numpy(pc.list_value_length(lists).fill_null(0)).astype(np.int64)


def _row_of(position: int, indptr: NDArray[Any]) -> int:
    return int(np.searchsorted(indptr, position, side="right")) - 1


def _name(ids: Column, row: int) -> str:
    value = ids[int(row)].as_py()
    return repr(value) if isinstance(value, str) else str(value)


def _refuse_any(is_bad: NDArray[np.bool_], ids: Column, cause: str) -> None:
    if is_bad.any():
        _refuse(ids, int(is_bad.argmax()), cause)


def _refuse(ids: Column, row: int, cause: str, fix: str = "repair or drop that row") -> NoReturn:
    raise InputError(f"row {_name(ids, row)} {cause}: {fix}")
