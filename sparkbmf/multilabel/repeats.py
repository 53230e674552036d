"""Rows with the same features, and which side of the hold-out they fall on.

Copies of a row stay on one side, or tuning would reward learning them by heart. A category is
different: new rows will repeat it too, so its rows are split like any others.
"""

import numpy as np
import pyarrow as pa
from scipy import sparse

from sparkbmf.blocks.features import Matrix as Features
from sparkbmf.blocks.hashing import mix, uniform
from sparkbmf.blocks.rows import RowBlock
from sparkbmf.engine.matrix import Matrix
from sparkbmf.multilabel.moments import Moments, raw_features

_SAMPLED_ROWS = 200_000
_MOST_COPIES, _MOST_COPIED_SHARE = 30, 0.01  # a row that is more frequent is a category
_SHORT_ROW = 5  # non-zero values
_STEPS = 2**26  # of a draw's coarse part, and of its fine part


def find_categories(matrix: Matrix, moments: Moments) -> np.ndarray:
    """The hashes of the feature rows that are categories."""
    share, varies = min(_SAMPLED_ROWS / matrix.n_rows, 1), moments.varies
    parts = matrix.blocks.collect(_sample_hashes, (share, len(varies)))
    hashes, counts = np.unique(np.concatenate(parts), return_counts=True)
    are_short = moments.non_zeros[varies].sum() <= _SHORT_ROW * matrix.n_rows
    if are_short and len(hashes) <= varies.sum():
        return hashes  # as of one one-hot field, where other rows say nothing of a held-out one
    most_copies = min(_MOST_COPIES, _MOST_COPIED_SHARE * matrix.n_rows)
    return hashes[counts > max(most_copies * share, 1)]


def draw(features: Features, ids: pa.Array, categories: np.ndarray, seed: int) -> np.ndarray:
    """A number in (0, 1] for each row. Copies share its coarse part; the fine part is the id's."""
    hashes, own = _hash_rows(features), uniform(ids, seed)
    shared = np.floor(uniform(pa.array(hashes), seed) * (_STEPS - 1))
    return np.where(np.isin(hashes, categories), own, (shared + own) / _STEPS)


def fine_part(draws: np.ndarray) -> np.ndarray:
    """A number in [0, 1) that copies do not share."""
    return draws * _STEPS % 1


def _hash_rows(features: Features) -> np.ndarray:
    """Zeros add nothing, so a row has the same hash whether it is sparse or dense."""

    def bits(values: np.ndarray) -> np.ndarray:
        return (values.astype(np.float32) + 0).view(np.uint32)  # adding 0 turns -0.0 into 0.0

    columns = mix(np.arange(features.shape[1], dtype=np.uint64))
    if isinstance(features, np.ndarray):
        return np.einsum("ij,j->i", bits(features), columns)
    arrays = bits(features.data), features.indices, features.indptr
    return sparse.csr_array(arrays, features.shape) @ columns


def _sample_hashes(block: RowBlock, task: tuple[float, int]) -> np.ndarray:
    return _hash_rows(raw_features(block, *task))
