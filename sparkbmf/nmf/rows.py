"""The input as the solver sees it: checked, shrunk by the pyramid, and scaled."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from sparkbmf.blocks.features import Matrix, row_widths, to_matrix
from sparkbmf.blocks.hashing import uniform
from sparkbmf.blocks.rows import RowBlock
from sparkbmf.engine.base import Blocks
from sparkbmf.errors import InputError
from sparkbmf.nmf import pyramid, records
from sparkbmf.nmf.options import NmfOptions

MOST_BASIS_VALUES = 100_000_000  # every block returns an array of this size in every pass
_DENSE_FROM = 0.2  # share of non-zero values from which BLAS beats sparse products
_NARROWED_FROM = 4096  # features; with fewer, looking for unused ones costs more than it saves
_SAMPLE_ROWS = 16_384
_SAMPLE_VALUES = 4_000_000
_SAMPLE_ROWS_PER_FACTOR = 20


class Raw(NamedTuple):
    ids: pa.Array
    values: Matrix


class Rows(NamedTuple):
    ids: pa.Array
    keys: np.ndarray  # a seeded hash of each id, in (0, 1]
    values: Matrix
    scales: np.ndarray  # what each row was divided by
    energies: np.ndarray  # each row's squared length after that


class Preparation(NamedTuple):
    """What is done to every row, in the fit and after it."""

    options: NmfOptions
    n_inputs: int
    typical_length: float  # so that alpha and l1 do not depend on the data's units

    def apply(self, raw: Raw) -> Rows:
        values = _shrunk(raw.values, self.options)
        energies = squared_lengths(values)
        scales = np.full(len(energies), self.typical_length)
        if self.options.scaling == "unit":
            scales = np.where(energies > 0, np.sqrt(energies), 1.0)
        values = divide_rows(values, scales)
        if sparse.issparse(values) and not is_mostly_zero(values):
            values = values.toarray()  # type: ignore[union-attr]
        keys = uniform(raw.ids, self.options.seed)
        return Rows(raw.ids, keys, values, scales, (energies / scales**2).astype(np.float32))


@dataclass(eq=False)
class Dataset:
    rows: Blocks[Rows]
    preparation: Preparation
    id_type: pa.DataType
    n_rows: int
    n_filled: int  # rows that are not all zero
    n_features: int
    n_values: int  # stored ones

    @classmethod
    def read(cls, blocks: Blocks[RowBlock], field: str, how: NmfOptions | Preparation) -> "Dataset":
        """The feature field of loaded blocks. Rows must have a model's width, or the commonest."""
        if isinstance(how, Preparation):
            width = how.n_inputs
        else:
            counts = blocks.reduce(_count_widths, field)
            width = max(sorted(counts), key=counts.__getitem__)
        return cls.of(blocks.map(_raw, (field, width)), how)

    @classmethod
    def of(cls, raw: Blocks[Raw], how: NmfOptions | Preparation) -> "Dataset":
        """Prepare rows of one width: for a fit with these options, or as a model's were."""
        options = how.options if isinstance(how, Preparation) else how
        shapes, n_rows, n_filled, n_values, energy = raw.reduce(_census, options)
        id_type, n_inputs, n_features = shapes[0]
        if n_features == 0:
            raise InputError("the rows have no features")
        if n_features * options.rank > MOST_BASIS_VALUES:
            raise InputError(
                f"{n_features:,} features at rank {options.rank} make a basis of more than "
                f"{MOST_BASIS_VALUES:,} values: lower the rank, or drop rare features"
            )
        if not isinstance(how, Preparation):
            how = Preparation(options, n_inputs, np.sqrt(energy / n_rows) or 1.0)
        return cls(raw.map(_prepare, how), how, id_type, n_rows, n_filled, n_features, n_values)

    def with_graphs(self, graphs: str) -> "Dataset":
        options = replace(self.preparation.options, graphs=graphs)
        return replace(self, preparation=self.preparation._replace(options=options))

    def narrowed(self) -> tuple["Dataset", np.ndarray]:
        """The data without features that no row has, as in hashed vectors, and those kept."""
        if self.n_features >= _NARROWED_FROM:
            used = self.rows.reduce(_used_features, None, np.union1d)
            if 0 < len(used) <= self.n_features // 2:
                rows = self.rows.map(_with_features, used)
                return replace(self, rows=rows, n_features=len(used)), used
        return self, np.arange(self.n_features)

    def sample(self) -> Rows:
        """A bounded sample of the rows that are not empty, on the driver: all, if they are few."""
        n_wanted = min(_SAMPLE_ROWS, _SAMPLE_VALUES * self.n_filled / max(self.n_values, 1))
        n_wanted = max(n_wanted, _SAMPLE_ROWS_PER_FACTOR * self.preparation.options.rank, 256)
        filled = self.rows if self.n_filled == self.n_rows else self.rows.map(_filled, None)
        share = n_wanted / max(self.n_filled, 1)
        return records.draw(filled, share, 8 * self.n_values + 64 * self.n_filled)


def is_mostly_zero(values: Any) -> bool:
    """By the values and not their storage, so that sparse and dense input are treated alike."""
    stored = values.data if sparse.issparse(values) else values
    return bool(np.count_nonzero(stored) <= _DENSE_FROM * np.prod(values.shape))


def squared_lengths(values: Any) -> np.ndarray:
    """In float64, which holds the square of any float32."""
    if sparse.issparse(values):
        return values.astype(np.float64).power(2).sum(axis=1)
    return np.einsum("ij,ij->i", values, values, dtype=np.float64)


def divide_rows(values: Any, divisors: np.ndarray) -> Matrix:
    if sparse.issparse(values):
        data = (values.data / np.repeat(divisors, np.diff(values.indptr))).astype(np.float32)
        return sparse.csr_array((data, values.indices, values.indptr), values.shape)
    return np.divide(values, divisors[:, None], out=np.empty(values.shape, np.float32))


def unit_rows(values: Any) -> Any:
    """Each row at length 1. Empty rows stay empty."""
    lengths = np.sqrt(squared_lengths(values))
    return divide_rows(values, np.where(lengths > 0, lengths, 1.0))


def _shrunk(values: Matrix, options: NmfOptions) -> Matrix:
    size = options.image_size()
    return values if size is None else pyramid.shrink(values, size, options.pyramid)


def _census(raw: Raw, options: NmfOptions) -> tuple[list[Any], int, int, int, float]:
    values = _shrunk(raw.values, options)
    shape = raw.ids.type, raw.values.shape[1], values.shape[1]
    energies = squared_lengths(values)
    return [shape], len(raw.ids), int(np.count_nonzero(energies)), values.size, energies.sum()


def _prepare(raw: Raw, preparation: Preparation) -> Rows:
    return preparation.apply(raw)


def _used_features(rows: Rows, _: None) -> np.ndarray:
    return np.flatnonzero(rows.values.sum(axis=0))


def _with_features(rows: Rows, features: np.ndarray) -> Rows:
    return rows._replace(values=rows.values[:, features])


def _filled(rows: Rows, _: None) -> Rows:
    return records.take(rows, np.flatnonzero(rows.energies))


def _count_widths(block: RowBlock, field: str) -> dict[int, int]:
    assert block.extra is not None
    widths, counts = np.unique(row_widths(block.extra[field], block.ids), return_counts=True)
    return dict(zip(widths.tolist(), counts.tolist(), strict=True))


def _raw(block: RowBlock, wanted: tuple[str, int]) -> Raw:
    assert block.extra is not None
    field, width = wanted
    return Raw(block.ids, to_matrix(block.extra[field], block.ids, width=width, non_negative=True))
