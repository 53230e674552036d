"""A matrix as methods see it: row blocks on an engine, and per-column facts on the driver."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from sparkbmf.blocks.rows import Csr, RowBlock, places_among
from sparkbmf.engine.base import Blocks, Engine
from sparkbmf.errors import InputError


@dataclass(eq=False)
class Matrix:
    blocks: Blocks[RowBlock]
    columns: pa.Array  # the ids, in order
    row_type: pa.DataType
    n_rows: int
    column_ones: np.ndarray
    column_unknown: np.ndarray
    fingerprint: str = ""  # of a table's content, whatever its order and partitioning
    ignored_columns: int = 0  # columns outside a model's, and their ones
    ignored_ones: int = 0

    @classmethod
    def from_rows(
        cls, engine: Engine, ones: Csr, unknown: Csr, n_cols: int, extra: pa.Table | None = None
    ) -> "Matrix":
        """A matrix whose ids are positions. Its blocks are runs of rows, in order."""
        size = len(ones.indices) + ones.n_sets + (0 if extra is None else extra.nbytes // 8)
        n_blocks = max(1, min(engine.blocks_for(size), ones.n_sets))
        load = ones.indptr + np.arange(ones.n_sets + 1)
        bounds = np.unique(np.searchsorted(load, np.linspace(0, load[-1], n_blocks + 1)))
        blocks = [
            RowBlock(
                pa.array(np.arange(start, stop)),
                ones.slice(start, stop),
                unknown.slice(start, stop),
                n_cols,
                None if extra is None else extra.slice(start, stop - start),
            )
            for start, stop in pairwise(bounds)
        ]
        n_ones, n_unknown = (
            np.bincount(cells.indices, minlength=n_cols) for cells in (ones, unknown)
        )
        columns = pa.array(np.arange(n_cols))
        return cls(engine.distribute(blocks), columns, pa.int64(), ones.n_sets, n_ones, n_unknown)

    @property
    def engine(self) -> Engine:
        return self.blocks.engine

    @property
    def n_cols(self) -> int:
        return len(self.columns)

    @property
    def n_ones(self) -> int:
        return int(self.column_ones.sum())

    def narrowed(self, kept: np.ndarray) -> "Matrix":
        """Only the columns at these ascending positions."""
        return replace(
            self,
            blocks=self.blocks.map(_narrowed, kept),
            columns=self.columns.take(kept),
            column_ones=self.column_ones[kept],
            column_unknown=self.column_unknown[kept],
        )

    def require_known_ones(self) -> None:
        if self.ignored_ones and not self.n_ones:
            raise InputError("the model knows none of the input's columns: check their ids")

    def summary(self) -> dict[str, Any]:
        """For manifests."""
        return {
            "rows": self.n_rows,
            "columns": self.n_cols,
            "ones": self.n_ones,
            "unknown": int(self.column_unknown.sum()),
            "ignored_columns": self.ignored_columns,
            "ignored_ones": self.ignored_ones,
            "fingerprint": self.fingerprint,
        }


def _narrowed(block: RowBlock, kept: np.ndarray) -> RowBlock:
    places = places_among(kept, block.n_cols)
    ones, unknown = block.ones.renumbered(places), block.unknown.renumbered(places)
    return RowBlock(block.ids, ones, unknown, len(kept))
