"""What training measures of the raw features: counts over all rows, and spreads on a sample."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sparkbmf.blocks.features import Matrix as Features
from sparkbmf.blocks.features import to_matrix
from sparkbmf.blocks.hashing import uniform
from sparkbmf.blocks.rows import RowBlock
from sparkbmf.engine.matrix import Matrix
from sparkbmf.errors import InputError

MOST_FEATURES = 1 << 22
TINY = 1e-30  # the least that a feature is divided by, so that its scale fits float32
_ROUNDING = 1e-13  # of a feature's size
_FEWEST_SAMPLED, _MOST_SAMPLED, _SAMPLE_VALUES = 200, 20_000, 1_000_000
_TAME_SHARE, _WILD_FROM = 0.9, 10  # together, 16 deviations of a normal distribution


class Moments(NamedTuple):
    """Of each raw feature."""

    first_row: object  # its id, for messages
    lowest: np.ndarray
    highest: np.ndarray
    non_zeros: np.ndarray
    ones: np.ndarray  # values that are exactly 1
    logs: np.ndarray  # the sum of log |value| over the non-zeros

    @property
    def varies(self) -> np.ndarray:
        return self.highest - self.lowest > _ROUNDING * np.abs(self.highest) + TINY

    def sizes(self, which: np.ndarray) -> np.ndarray:
        """Geometric means of the non-zeros, which a wild value hardly moves."""
        return np.exp(self.logs[which] / self.non_zeros[which]).clip(TINY)


class Spreads(NamedTuple):
    """Of some features, without their wild values."""

    mean: np.ndarray
    deviation: np.ndarray
    reach: np.ndarray  # from the mean to the furthest value


def feature_column(block: RowBlock) -> pa.ChunkedArray:
    """The features are the one field that rides along with the labels."""
    assert block.extra is not None
    return block.extra.column(0)


def raw_features(block: RowBlock, share: float = 1, width: int | None = None) -> Features:
    """Of a share of the rows, which their ids pick. Float32 would round a date before centring."""
    column, ids = feature_column(block), block.ids
    if share < 1:
        rows = np.flatnonzero(uniform(ids) <= share)
        column, ids = column.take(rows), ids.take(rows)
    return to_matrix(column, ids, width=width, dtype=np.float64)


def as_dense(features: Features) -> np.ndarray:
    return features if isinstance(features, np.ndarray) else features.toarray()


def measure_features(matrix: Matrix) -> Moments:
    return matrix.blocks.reduce(_moments, None, _join)


def measure_spreads(matrix: Matrix, moments: Moments, which: np.ndarray) -> Spreads:
    if not len(which):
        return Spreads(*np.empty((3, 0)))
    share = np.clip(_SAMPLE_VALUES / len(which), _FEWEST_SAMPLED, _MOST_SAMPLED) / matrix.n_rows
    parts = matrix.blocks.collect(_sample, (share, len(moments.lowest), which))
    values = np.sort(np.vstack(parts), axis=0)  # so that the blocks do not affect the rounding
    median = values[len(values) // 2]
    values = values - median
    is_tame = _is_tame(np.abs(values))
    shift, deviation = values.mean(axis=0, where=is_tame), values.std(axis=0, where=is_tame)
    reach = np.abs(values - shift).max(axis=0, where=is_tame, initial=0)
    # A feature that varies too rarely for the sample counts as if one sampled row had differed.
    missed = (moments.highest - moments.lowest)[which] / np.sqrt(len(values))
    return Spreads(median + shift, np.where(deviation > TINY, deviation, missed), reach)


def _is_tame(distances: np.ndarray) -> np.ndarray:
    """By distance from the median. Values at it, such as a sparse feature's 0, set no scale."""
    n_rows, n_apart = len(distances), np.count_nonzero(distances, axis=0)
    places = n_rows - n_apart + np.floor(_TAME_SHARE * (n_apart - 1)).astype(int)
    usual = np.take_along_axis(np.sort(distances, axis=0), places[None], axis=0)
    return distances <= _WILD_FROM * usual


def _sample(block: RowBlock, task: tuple[float, int, np.ndarray]) -> np.ndarray:
    share, width, which = task
    return as_dense(raw_features(block, share, width)[:, which])


def _moments(block: RowBlock, _: None) -> Moments:
    features = raw_features(block)
    first_row, width = block.ids[0].as_py(), features.shape[1]
    if width > MOST_FEATURES:
        raise InputError(
            f"row {first_row!r} has {width:,} features, but at most {MOST_FEATURES:,} are "
            "supported: hash or select them"
        )
    values = features if isinstance(features, np.ndarray) else features.data
    terms = values != 0, values == 1, np.log(np.where(values != 0, np.abs(values), 1))
    if isinstance(features, np.ndarray):
        return Moments(first_row, values.min(0), values.max(0), *(term.sum(0) for term in terms))
    sums = [np.bincount(features.indices, term, width) for term in terms]
    has_zeros = sums[0] < block.n_rows
    lowest, highest = np.where(has_zeros, 0, np.inf), np.where(has_zeros, 0, -np.inf)
    np.minimum.at(lowest, features.indices, values)
    np.maximum.at(highest, features.indices, values)
    return Moments(first_row, lowest, highest, *sums)


def _join(left: Moments, right: Moments) -> Moments:
    if len(left.ones) != len(right.ones):
        raise InputError(
            f"row {right.first_row!r} has {len(right.ones)} features, but row {left.first_row!r} "
            f"has {len(left.ones)}: give every row the same features"
        )
    ends = np.minimum(left.lowest, right.lowest), np.maximum(left.highest, right.highest)
    return Moments(left.first_row, *ends, *map(np.add, left[3:], right[3:]))
