"""What every reader returns, and the pieces from which they build it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sparkbmf.errors import InputError

# What the caller is after. A table of numbers can serve as either; with "auto" its values decide.
Need = Literal["ones", "features", "auto"]

MAX_FEATURES = 100_000_000
MAX_EMPTY = 10_000_000  # Rows or columns that a header may declare beyond those with data.


@dataclass(frozen=True)
class Reading:
    """A file as record batches in the cells, lists or examples layout, to be iterated once."""

    batches: Iterator[pa.RecordBatch]
    description: str
    columns: pa.Array | None = None  # All column ids, where the file declares them.
    feature_names: list[str] | None = None


def positions(start: int, count: int) -> pa.Array:
    return pa.array(np.arange(start, start + count, dtype=np.int64))


def to_lists(rows: NDArray[Any], items: pa.Array, n_rows: int) -> pa.ListArray:
    """Group items into a list per row. `rows` holds each item's row, in ascending order."""
    offsets = np.searchsorted(rows, np.arange(n_rows + 1))
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), items)


def mask_to_lists(mask: NDArray[np.bool_], columns: pa.Array) -> pa.ListArray:
    """For each row of the mask, the ids of the columns that are on."""
    rows, cols = np.nonzero(mask)
    return to_lists(rows, columns.take(cols), len(mask))


def check_declared(count: int, what: str, limit: int) -> None:
    """Refuse a size in a header before any memory is set aside for it."""
    if not 0 <= count <= limit:
        raise InputError(
            f"It declares {count:,} {what}, and the limit for this file is {limit:,}. "
            "Correct its header."
        )
