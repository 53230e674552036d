"""Feature scaling. It is fitted with the model, so users pass raw features at every stage.

A feature is either a measurement, such as an age, which is standardised, or a term, such as a word
or a category, which stays sparse. Rows come out at about unit length, so the same settings suit any
data.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from sparkbmf.blocks.features import Matrix as Features
from sparkbmf.blocks.features import to_matrix
from sparkbmf.engine.matrix import Matrix
from sparkbmf.errors import InputError
from sparkbmf.multilabel.moments import Moments, as_dense, measure_spreads

_DENSE_FROM, _COMMON_FROM = 0.5, 0.25  # shares of non-zero values: of all features, and of one
_FLAG_FROM = 0.9  # share of ones among a feature's non-zeros
_FEWEST_WORDS = 64  # fewer features than this are no vocabulary
_MOST_DENSE_VALUES, _MOST_FILLING = 1 << 28, 10  # either is allowed of standard scaling
_SIZE_SPREAD = 3.2  # within this factor of the usual, the size of a term's values has meaning
_UNCLIPPED_DEVIATIONS = 5


class Scaler(NamedTuple):
    width: int  # of the raw features
    kept: np.ndarray  # the features that tell training rows apart: measurements, and then terms
    scale: np.ndarray
    center: np.ndarray  # of each measurement
    bound: np.ndarray  # on each scaled measurement, so that a wild value cannot drown its row
    term_length: float  # of each row's terms together

    def read(self, column: pa.ChunkedArray, ids: pa.Array) -> Features:
        """A checked and scaled feature column; `ids` name its rows in messages."""
        return self.apply(to_matrix(column, ids, width=self.width, dtype=np.float64))

    def apply(self, features: Features) -> Features:
        if len(self.center) == len(self.kept):
            return self._measurements(features)
        if len(self.center) == 0:
            return self._terms(features)
        parts = sparse.csr_array(self._measurements(features)), self._terms(features)
        return sparse.hstack(parts, "csr")

    def _measurements(self, features: Features) -> np.ndarray:
        own = slice(len(self.center))
        values = as_dense(_columns(features, self.kept[own])) - self.center
        values *= self.scale[own]
        return values.clip(-self.bound, self.bound, out=values).astype(np.float32, order="C")

    def _terms(self, features: Features) -> sparse.csr_array:
        own = slice(len(self.center), None)
        rows = sparse.csr_array(_columns(features, self.kept[own]))
        values, counts = rows.data * self.scale[own].take(rows.indices), np.diff(rows.indptr)
        squares = sparse.csr_array((np.square(values), rows.indices, rows.indptr), rows.shape)
        lengths = np.sqrt(squares.sum(axis=1)) / self.term_length
        values /= np.repeat(np.where(lengths > 0, lengths, 1), counts)
        return sparse.csr_array((values.astype(np.float32), rows.indices, rows.indptr), rows.shape)


def fit_scaler(matrix: Matrix, moments: Moments, scaling: str) -> tuple[Scaler, str]:
    """With the name of the scaling, which `auto` chooses."""
    varies, densities = moments.varies, moments.non_zeros / matrix.n_rows
    if not varies.any():
        raise InputError("every row has the same features, so there is nothing to learn from")
    is_measured = varies & (scaling == "standard")
    if scaling == "auto":
        is_measured = _find_measurements(moments, densities)
    measured, terms = np.flatnonzero(is_measured), np.flatnonzero(varies & ~is_measured)
    if scaling == "auto":
        scaling = "standard" if not len(terms) else "mixed" if len(measured) else "tfidf"
    elif scaling == "standard":
        _check_filling(matrix.n_rows, len(measured), moments)

    # Beside terms, a feature's share of a row's squared length is its share of the non-zeros.
    shares = varies * (densities if len(terms) else 1.0)
    shares /= shares.sum()
    mean, deviation, reach = measure_spreads(matrix, moments, measured)
    scale = np.sqrt(shares[measured]) / deviation
    weights = np.ones(len(terms))
    if scaling != "unit" and len(terms):
        weights = _tfidf(densities[terms], moments.sizes(terms))
    scaler = Scaler(
        width=len(varies),
        kept=np.concatenate([measured, terms]),
        scale=np.concatenate([scale, weights]),
        center=mean,
        bound=scale * np.maximum(reach, _UNCLIPPED_DEVIATIONS * deviation),
        term_length=float(np.sqrt(1 - shares[measured].sum())) if len(terms) else 0.0,
    )
    return scaler, scaling


def _find_measurements(moments: Moments, densities: np.ndarray) -> np.ndarray:
    varies = moments.varies
    if densities[varies].mean() > _DENSE_FROM:
        return varies
    is_graded = varies & (moments.ones < _FLAG_FROM * moments.non_zeros)
    is_common = varies & (densities > _COMMON_FROM)
    if varies.sum() < _FEWEST_WORDS:
        return is_graded | is_common
    return is_graded if is_graded.sum() < _FEWEST_WORDS else is_graded & is_common


def _tfidf(densities: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    usual = np.median(sizes)
    in_other_units = np.abs(np.log(sizes / usual)) > np.log(_SIZE_SPREAD)
    return np.sqrt(1 - np.log(densities)) / np.where(in_other_units, sizes, usual)


def _check_filling(n_rows: int, n_features: int, moments: Moments) -> None:
    if n_rows * n_features > max(_MOST_DENSE_VALUES, _MOST_FILLING * moments.non_zeros.sum()):
        raise InputError(
            f"standard scaling would make sparse features a dense {n_rows:,} x {n_features:,} "
            "matrix: use tfidf"
        )


def _columns(features: Features, which: np.ndarray) -> Features:
    return features if len(which) == features.shape[1] else features[:, which]
