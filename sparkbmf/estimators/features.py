"""What callers pass as real-valued rows -> a checked matrix."""

from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from sparkbmf.blocks.features import Matrix, check_values
from sparkbmf.errors import InputError


def as_features(
    X: Any, *, width: int | None = None, non_negative: bool = False, exact: bool = False
) -> Matrix:
    """`X` is SciPy sparse or array-like. A dense result may share its memory.

    The result is float32, or if `exact`, float64 where float32 could round the values.
    """
    try:
        features = _as_floats(X, exact)
        if features.ndim != 2:
            raise ValueError(f"it is {features.ndim}-D")
    except (TypeError, ValueError) as error:
        raise InputError(f"X must be a 2-D matrix of numbers: {_bad_field(X) or error}") from error
    if width is not None and features.shape[1] != width:
        raise InputError(f"X has {features.shape[1]} features, but the model has {width}")
    if sparse.issparse(features):
        features = sparse.csr_array(features)
        features.sum_duplicates()
    ids = pa.array(np.arange(features.shape[0]))
    check_values(features, ids, non_negative=non_negative, names=names_of(X))
    return features


def names_of(X: Any) -> pa.Array | None:
    """A table's field names, unless they are only positions."""
    names = _fields(X)
    return pa.array(names) if names and all(isinstance(name, str) for name in names) else None


def _fields(X: Any) -> list[Any]:
    return list(getattr(X, "column_names", getattr(X, "columns", ())))


def _as_floats(X: Any, exact: bool) -> Any:
    X = X if sparse.issparse(X) else np.asarray(X)
    if X.dtype.kind not in "biufO":
        raise ValueError(f"it is of {X.dtype}")
    dtype = np.float64 if exact and not np.can_cast(X.dtype, np.float32) else np.float32
    with np.errstate(over="ignore"):  # check_values names the row
        return X.astype(dtype, copy=sparse.issparse(X))


def _bad_field(X: Any) -> str | None:
    """What is wrong with the first field of a table that is not all numbers."""
    for name in _fields(X):
        try:
            if np.isnan(_as_floats(X[name], exact=False)).any():
                return f"field {name!r} has missing values: fill them in, or drop it"
        except (TypeError, ValueError) as error:
            return f"field {name!r} holds something else ({error}): encode it, or drop it"
    return None
