"""What callers pass as a Boolean matrix -> Matrix."""

from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from sparkbmf.blocks.layout import classify, not_boolean
from sparkbmf.blocks.rows import Csr
from sparkbmf.engine.local import LocalEngine
from sparkbmf.engine.matrix import Matrix
from sparkbmf.errors import InputError
from sparkbmf.io.loading import MOST_COLUMNS


def as_matrix(
    engine: LocalEngine,
    X: Any,
    *,
    threshold: float | None = None,
    model_columns: pa.Array | None = None,
    extra: pa.Table | None = None,
) -> Matrix:
    """`X` is SciPy sparse or array-like, with NaN for unknown cells. Blocks collect in row order."""
    ones, unknown, n_cols = _cells(X, threshold)
    if model_columns is not None and n_cols != len(model_columns):
        raise InputError(f"X has {n_cols} columns, but the model has {len(model_columns)}")
    matrix = Matrix.from_rows(engine, ones, unknown, n_cols, extra)
    if model_columns is not None:
        matrix.columns = model_columns
    return matrix


def _cells(X: Any, threshold: float | None) -> tuple[Csr, Csr, int]:
    X = X if sparse.issparse(X) else np.asarray(X)
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise InputError(f"X must be a 2-D matrix of numbers, not {X.ndim}-D of {X.dtype}")
    if X.shape[0] == 0:
        raise InputError("the input has no rows")
    if X.shape[1] > MOST_COLUMNS:
        raise InputError(f"the input has more than {MOST_COLUMNS:,} columns: drop the empty ones")
    if threshold is not None and threshold <= 0:
        raise InputError("threshold must be above 0: absent cells are zeros")
    if not sparse.issparse(X):
        X = sparse.csr_array(X.astype(np.float32) if X.dtype == np.float16 else X)
    elif not (X.format == "csr" and X.has_canonical_format):
        return _repeated_cells(X.tocoo(), threshold)
    one, unknown, stray = classify(X.data, threshold)
    if stray is not None:
        row = int(np.searchsorted(X.indptr, stray, side="right")) - 1
        raise not_boolean(row, int(X.indices[stray]), X.data[stray])
    stored = Csr.from_scipy(X)
    if one.all():
        return stored, Csr.empty(X.shape[0]), X.shape[1]
    return stored.keep(one), stored.keep(unknown), X.shape[1]


def _repeated_cells(X: Any, threshold: float | None) -> tuple[Csr, Csr, int]:
    """A repeated cell counts once, where SciPy would add its values up, and overflow."""
    one, unknown, stray = classify(X.data, threshold)
    if stray is not None:
        raise not_boolean(int(X.row[stray]), int(X.col[stray]), X.data[stray])
    ones, unknowns = (
        sparse.csr_array((mask[mask], (X.row[mask], X.col[mask])), X.shape)
        for mask in (one, unknown)
    )
    return Csr.from_scipy(ones), Csr.from_scipy(unknowns > ones), X.shape[1]
