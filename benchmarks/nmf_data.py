"""The data of the NMF benchmarks."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sparkbmf.blocks.features import to_matrix
from sparkbmf.nmf.model import as_lists

CORRUPTED_ROWS, CORRUPTED_PIXELS = 0.2, 0.4


def features(path):
    """Scaled to a maximum of 1. On raw pixel values scikit-learn's NMF stops far too early."""
    table = pq.read_table(path)
    matrix = to_matrix(table["features"], table["row"])
    return matrix / matrix.max()


def images(folder, name):
    path = Path(folder, "images", f"{name}.parquet")
    return features(path), pq.read_table(path, columns=["class"])["class"].to_numpy()


def corrupted(X, seed):
    """Salt and pepper on some pixels of some rows."""
    random = np.random.default_rng(seed)
    rows = random.permutation(len(X)) < CORRUPTED_ROWS * len(X)
    hit = rows[:, None] & (random.random(X.shape) < CORRUPTED_PIXELS)
    return np.where(hit, random.integers(2, size=X.shape), X).astype(np.float32)


def mixtures(n_rows, part=0, n_features=256, n_sources=30, n_classes=100):
    """Noisy mixtures of sparse sources, in overlapping classes. Parts share the sources."""
    world, random = np.random.default_rng(0), np.random.default_rng([1, part])
    sources = world.random((n_sources, n_features), np.float32) ** 6
    recipes = world.random((n_classes, n_sources), np.float32) ** 4
    amounts = random.standard_exponential((n_rows, n_sources), np.float32)
    noise = random.random((n_rows, n_features), np.float32) / 2
    return (recipes[random.integers(n_classes, size=n_rows)] * amounts) @ sources + noise


def write_mixtures(folder, n_rows, rows_per_part=25_000):
    Path(folder).mkdir(parents=True)
    for part, start in enumerate(range(0, n_rows, rows_per_part)):
        ids = np.arange(start, min(start + rows_per_part, n_rows))
        table = pa.table({"row": ids, "features": as_lists(mixtures(len(ids), part))})
        pq.write_table(table, Path(folder, f"part-{part:05d}.parquet"), use_dictionary=False)
