"""Small labelled data with structure that the models can learn."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

from sparkbmf.blocks.features import to_vectors
from sparkbmf.blocks.rows import Csr
from sparkbmf.engine.matrix import Matrix


def planted(n_rows=400, n_features=40, n_labels=12, seed=0):
    """Four topics, each with its own features and labels. X is sparse, and Y dense."""
    rng = np.random.default_rng(seed)
    topics = rng.random((n_rows, 4)) < 0.25
    X = rng.random((n_rows, n_features)) < 0.05 + 0.5 * topics[:, np.arange(n_features) % 4]
    Y = rng.random((n_rows, n_labels)) < 0.02 + 0.85 * topics[:, np.arange(n_labels) % 4]
    return sparse.csr_array(X.astype(np.float32)), Y.astype(float)


def hide(Y, share, seed=0):
    return np.where(np.random.default_rng(seed).random(Y.shape) < share, np.nan, Y)


def cells(mask):
    return Csr.from_scipy(sparse.csr_array(mask))


def as_blocks(engine, X, Y):
    extra = pa.table({"features": to_vectors(X)})
    return Matrix.from_rows(engine, cells(Y == 1), cells(np.isnan(Y)), Y.shape[1], extra)


def label_names(n_labels):
    return pa.array([f"label{label:02d}" for label in range(n_labels)])


def as_table(X, Y):
    """The examples layout, with the features as lists."""
    names = label_names(Y.shape[1])
    return pa.table(
        {
            "row": np.arange(len(Y)),
            "features": list(X.toarray() if sparse.issparse(X) else X),
            "labels": cells(Y == 1).to_arrow(names),
            "unknown": cells(np.isnan(Y)).to_arrow(names),
        }
    )


def write(path, X, Y):
    pq.write_table(as_table(X, Y), path)
    return path
