"""Feature scaling. It is fitted with the model, so users pass raw features at every stage.

Every kind of scaling leaves rows of about unit length, so the same settings suit any data.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from sparkbmf.blocks.features import Matrix as Features
from sparkbmf.blocks.features import to_matrix
from sparkbmf.blocks.rows import RowBlock
from sparkbmf.engine.matrix import Matrix
from sparkbmf.errors import InputError

MOST_FEATURES = 1 << 22
_DENSE_FROM = 0.5  # share of non-zero values
_MOST_DENSE_VALUES, _MOST_FILLING = 1 << 28, 10  # either is allowed of standard scaling
_SIZE_SPREAD = 3  # within this factor of the usual, the size of a feature's values has meaning
_MOST_DEVIATIONS = 20  # so that one wild value cannot drown the rest of its row


class Scaler(NamedTuple):
    width: int  # of the raw features
    kept: np.ndarray  # the features that tell training rows apart
    scale: np.ndarray
    center: np.ndarray  # empty unless features are standardised

    def read(self, column: pa.ChunkedArray, ids: pa.Array) -> Features:
        """A checked and scaled feature column; `ids` name its rows in messages."""
        return self.apply(to_matrix(column, ids, width=self.width))

    def apply(self, features: Features) -> Features:
        if len(self.kept) < self.width:
            features = features[:, self.kept]
        if len(self.center):
            dense = features if isinstance(features, np.ndarray) else features.toarray()
            bound = _MOST_DEVIATIONS / np.sqrt(len(self.kept))
            return np.clip((dense - self.center) * self.scale, -bound, bound).astype(np.float32)
        rows = sparse.csr_array(features)
        values, counts = rows.data * self.scale.take(rows.indices), np.diff(rows.indptr)
        squares = sparse.csr_array((np.square(values), rows.indices, rows.indptr), rows.shape)
        lengths = np.sqrt(squares.sum(axis=1))
        values /= np.repeat(np.where(lengths > 0, lengths, 1), counts)
        return sparse.csr_array((values.astype(np.float32), rows.indices, rows.indptr), rows.shape)


class Moments(NamedTuple):
    """Of each raw feature."""

    first_row: object  # its id, for messages
    non_zeros: np.ndarray
    sums: np.ndarray
    squares: np.ndarray


def measure_features(matrix: Matrix) -> Moments:
    return matrix.blocks.reduce(_moments, None, _join)


def fit_scaler(moments: Moments, n_rows: int, scaling: str) -> Scaler:
    _, non_zeros, sums, squares = moments
    mean = sums / n_rows
    variance = squares / n_rows - mean**2
    varies = variance > 1e-13 * mean**2 + 1e-60  # less is rounding
    if not varies.any():
        raise InputError("every row has the same features, so there is nothing to learn from")
    if scaling == "auto":
        scaling = "standard" if non_zeros[varies].mean() > _DENSE_FROM * n_rows else "tfidf"

    kept = np.flatnonzero(varies)
    if scaling == "standard":
        if n_rows * len(kept) > max(_MOST_DENSE_VALUES, _MOST_FILLING * non_zeros.sum()):
            raise InputError(
                f"standard scaling would make sparse features a dense {n_rows:,} x {len(kept):,} "
                "matrix: use tfidf"
            )
        return Scaler(len(mean), kept, 1 / np.sqrt(variance[kept] * len(kept)), mean[kept])
    scale = np.ones(len(kept))
    if scaling == "tfidf":
        rarity = 1 + np.log(n_rows / non_zeros[kept])
        sizes = np.sqrt(squares[kept] / non_zeros[kept])
        usual = np.median(sizes)
        in_other_units = np.abs(np.log(sizes / usual)) > np.log(_SIZE_SPREAD)
        scale = np.sqrt(rarity) / np.where(in_other_units, sizes, usual)
    return Scaler(len(mean), kept, scale, np.empty(0))


def feature_column(block: RowBlock) -> pa.ChunkedArray:
    """The features are the one field that rides along with the labels."""
    assert block.extra is not None
    return block.extra.column(0)


def _moments(block: RowBlock, _: None) -> Moments:
    features = to_matrix(feature_column(block), block.ids)
    first_row, width = block.ids[0].as_py(), features.shape[1]
    if width > MOST_FEATURES:
        raise InputError(
            f"row {first_row!r} has {width:,} features, but at most {MOST_FEATURES:,} are "
            "supported: hash or select them"
        )
    if isinstance(features, np.ndarray):
        values = features.astype(np.float64)
        return Moments(first_row, (values != 0).sum(0), values.sum(0), np.square(values).sum(0))
    values = features.data.astype(np.float64)
    terms = (values != 0, values, np.square(values))
    return Moments(first_row, *(np.bincount(features.indices, term, width) for term in terms))


def _join(left: Moments, right: Moments) -> Moments:
    if len(left.sums) != len(right.sums):
        raise InputError(
            f"row {right.first_row!r} has {len(right.sums)} features, but row {left.first_row!r} "
            f"has {len(left.sums)}: give every row the same features"
        )
    non_zeros, sums = left.non_zeros + right.non_zeros, left.sums + right.sums
    return Moments(left.first_row, non_zeros, sums, left.squares + right.squares)
