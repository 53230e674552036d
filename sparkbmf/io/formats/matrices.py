"""Matrix Market and SciPy .npz files, which SciPy reads whole."""

import io
import zipfile
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from sparkbmf.blocks.features import to_vectors
from sparkbmf.blocks.layout import classify
from sparkbmf.blocks.rows import Csr
from sparkbmf.errors import InputError
from sparkbmf.io.arrays import to_cells
from sparkbmf.io.formats.files import File
from sparkbmf.io.formats.options import FormatOptions
from sparkbmf.io.formats.reading import (
    MAX_EMPTY,
    MAX_FEATURES,
    Need,
    Reading,
    check_declared,
    positions,
)

BATCH_VALUES = 4_000_000
BEST_COMPRESSION = 1_000
LIST = pa.list_(pa.int64())


def read_matrix_market(file: File, options: FormatOptions, need: Need) -> Reading:
    from scipy.io import mminfo, mmread

    most_entries = file.path.stat().st_size * (BEST_COMPRESSION if file.is_compressed else 1)
    try:
        n_rows, n_cols, n_entries, *_ = mminfo(io.StringIO(file.head().text))
        check_declared(n_entries, "entries", most_entries)
        _check_shape((n_rows, n_cols), n_entries)
        matrix = mmread(_Text(file))
    except InputError:
        raise
    except (ValueError, OverflowError, UnicodeError) as error:
        raise InputError(f"It is not valid Matrix Market: {error}") from None
    return _read_matrix(sparse.coo_array(matrix), "Matrix Market", options, need)


class _Text:
    """The file's tidied text, for SciPy's parser, which needs a line feed after the last line."""

    def __init__(self, file: File) -> None:
        self._chunks, self._buffer = file.chunks(), io.BytesIO()

    def read(self, size: int = -1) -> bytes:
        if not (data := self._buffer.read(size)) and (chunk := next(self._chunks, None)):
            self._buffer = io.BytesIO(chunk.text.encode())
            return self._buffer.read(size)
        return data


def read_npz(file: File, options: FormatOptions, need: Need) -> Reading:
    try:
        with file.open() as stream:
            matrix = sparse.load_npz(stream)
        _check_shape(matrix.shape, matrix.data.size)
        if hasattr(matrix, "check_format"):
            matrix.check_format(full_check=True)  # SciPy's routines trust the indices.
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, MemoryError, EOFError, zipfile.BadZipFile):
        message = "It is not a whole sparse matrix. Save one with scipy.sparse.save_npz."
        raise InputError(message) from None
    return _read_matrix(sparse.coo_array(matrix), "SciPy .npz", options, need)


def _check_shape(shape: tuple[int, ...], n_entries: int) -> None:
    if len(shape) != 2:
        raise InputError(f"It has the shape {shape}, but a matrix has rows and columns.")
    check_declared(shape[0], "rows", n_entries + MAX_EMPTY)
    check_declared(shape[1], "columns", min(n_entries + MAX_EMPTY, MAX_FEATURES))


def _read_matrix(matrix: Any, kind: str, options: FormatOptions, need: Need) -> Reading:
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"It holds {matrix.dtype} values. Save real numbers.")
    n_rows, n_cols = matrix.shape
    shape = f"{n_rows:,} x {n_cols:,}, numbered from 0"
    is_boolean = classify(matrix.data, options.threshold)[2] is None
    if need == "features" or (need == "auto" and not is_boolean):
        description = f"{kind} ({shape}; a row's values are its features)"
        return Reading(_examples(sparse.csr_array(matrix)), description)
    batches = _lists(*to_cells(matrix, options.threshold))
    return Reading(batches, f"{kind} ({shape})", positions(0, n_cols))


def _lists(ones: Csr, unknown: Csr) -> Iterator[pa.RecordBatch]:
    for start, stop in _runs(ones.indptr + unknown.indptr):
        lists = [cells.slice(start, stop).to_arrow().cast(LIST) for cells in (ones, unknown)]
        yield pa.record_batch([positions(start, stop - start), *lists], ["row", "cols", "unknown"])


def _examples(matrix: sparse.csr_array) -> Iterator[pa.RecordBatch]:
    for start, stop in _runs(matrix.indptr):
        features = to_vectors(matrix[start:stop])
        yield pa.record_batch({"row": positions(start, stop - start), "features": features})


def _runs(indptr: np.ndarray) -> Iterator[tuple[int, int]]:
    """The bounds of runs of rows that hold about BATCH_VALUES values."""
    cuts = np.searchsorted(indptr, np.arange(0, indptr[-1], BATCH_VALUES))
    return pairwise(np.unique([0, *cuts, len(indptr) - 1]))
