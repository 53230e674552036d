"""Small inputs, and ways to run the solver on them."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

from sparkbmf.nmf.model import as_lists
from sparkbmf.nmf.options import NmfOptions
from sparkbmf.nmf.rows import Dataset, Raw

SETTINGS = {
    "NMF": {"loss": "squared", "graphs": "none", "scaling": "none"},
    "GNMF": {"loss": "squared", "graphs": "neighbour"},
    "L21-NMF": {"graphs": "none"},
    "SGNMF": {"loss": "squared", "graphs": "neighbour", "l1": 0.05},
    "LGNMF": {"loss": "squared", "graphs": "lowrank"},
    "L21-MGNMF": {},
    "weighted": {"graphs": "heat:3,sparse:1", "l1": 0.05, "alpha": 20, "scaling": "none"},
}


def classed_rows(n_rows=60, n_features=12, n_classes=4, seed=0, noise=0.1):
    """Each class leans on a source of its own."""
    random = np.random.default_rng(seed)
    classes = np.arange(n_rows) % n_classes
    amounts = np.eye(n_classes)[classes] + 0.3 * random.random((n_rows, n_classes))
    X = amounts @ random.random((n_classes, n_features)) ** 3
    return (X + noise * random.random(X.shape)).astype(np.float32), classes


def sparse_rows(n_rows=80, n_features=200, seed=0):
    """Too sparse to be made dense, and with a feature in common, so that no distances tie."""
    random = np.random.default_rng(seed)
    X = random.random((n_rows, n_features)) * (random.random((n_rows, n_features)) < 0.08)
    X[:, 0] = 0.5 + random.random(n_rows)
    return sparse.csr_array(X.astype(np.float32))


def dataset(engine, X, blocks=2, **options):
    engine.fixed_blocks = blocks
    parts = np.array_split(np.arange(X.shape[0]), 2)
    raw = engine.distribute([Raw(pa.array(part), X[part]) for part in parts])
    return Dataset.of(raw, NmfOptions(**options).checked())


def codes_of(table):
    return np.array(table.sort_by("row")["codes"].to_pylist())


def write_rows(path, X, ids=None, **fields):
    ids = np.arange(len(X)) if ids is None else ids
    pq.write_table(pa.table({"row": ids, "features": as_lists(X), **fields}), path)
    return path
