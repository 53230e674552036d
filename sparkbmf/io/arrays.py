"""SciPy and NumPy matrices as their ones and their unknown cells."""

from typing import Any

import numpy as np
from scipy import sparse

from sparkbmf.blocks.layout import classify, not_boolean
from sparkbmf.blocks.rows import Csr
from sparkbmf.errors import InputError
from sparkbmf.io.loading import MOST_COLUMNS


def to_cells(X: Any, threshold: float | None) -> tuple[Csr, Csr]:
    """`X` is a SciPy sparse matrix or a NumPy array, with NaN for unknown cells."""
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise InputError(f"the cells must be a 2-D matrix of numbers, not {X.ndim}-D of {X.dtype}")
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
        return stored, Csr.empty(X.shape[0])
    return stored.keep(one), stored.keep(unknown)


def _repeated_cells(X: Any, threshold: float | None) -> tuple[Csr, Csr]:
    """A repeated cell counts once, where SciPy would add its values up, and overflow."""
    one, unknown, stray = classify(X.data, threshold)
    if stray is not None:
        raise not_boolean(int(X.row[stray]), int(X.col[stray]), X.data[stray])
    ones, unknowns = (
        sparse.csr_array((mask[mask], (X.row[mask], X.col[mask])), X.shape)
        for mask in (one, unknown)
    )
    return Csr.from_scipy(ones), Csr.from_scipy(unknowns > ones)
