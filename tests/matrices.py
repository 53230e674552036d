"""Small matrices, as dense arrays with NaN for unknown cells, and the ways into the package."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import strategies as st

from sparkbmf.blocks.layout import Layout
from sparkbmf.boolean import BooleanOptions, factorize
from sparkbmf.boolean.model import row_factors_table
from sparkbmf.io.loading import load_matrix


def planted(n_rows, n_cols, rank, seed=0, density=0.25, noise=0.03, unknown=0.0):
    rng = np.random.default_rng(seed)
    X = (rng.random((n_rows, rank)) < density) @ (rng.random((rank, n_cols)) < density)
    X = (X ^ (rng.random(X.shape) < noise)).astype(float)
    X[rng.random(X.shape) < unknown] = np.nan
    return X


@st.composite
def matrices(draw, most_rows=40, most_cols=80):
    shape = draw(st.integers(1, most_rows)), draw(st.integers(1, most_cols))
    return planted(
        *shape,
        rank=draw(st.integers(1, 6)),
        seed=draw(st.integers(0, 10**6)),
        density=draw(st.sampled_from([0.1, 0.3, 0.6])),
        noise=draw(st.sampled_from([0.0, 0.05, 0.3])),
        unknown=draw(st.sampled_from([0.0, 0.0, 0.15])),
    )


def cost(X, U, V, one=1, zero=1):
    covered = U.astype(bool) @ V.astype(bool)
    return one * ((X == 1) & ~covered).sum() + zero * ((X == 0) & covered).sum()


def cells_table(X, shuffle=None):
    """Every cell of the first column is stated, so that empty rows are there too."""
    rows, cols = np.nonzero((X != 0) | (np.arange(X.shape[1]) == 0))
    table = pa.table({"row": rows, "col": cols, "value": X[rows, cols]})
    return (
        table
        if shuffle is None
        else table.take(np.random.default_rng(shuffle).permutation(len(rows)))
    )


def write(path, *tables):
    """One file, or a folder of parts."""
    tables = [pa.table(table) for table in tables]
    if len(tables) == 1:
        pq.write_table(tables[0], path)
    else:
        path.mkdir()
        for index, table in enumerate(tables):
            pq.write_table(table, path / f"part-{index}.parquet")
    return str(path)


def load(engine, path, **layout):
    return load_matrix(engine.read(str(path)), Layout(**layout))


def fit(engine, path, **options):
    """The error, the patterns by id, and each row's factors."""
    result = factorize(load(engine, path), BooleanOptions(**options))
    rows = row_factors_table(result).to_arrow().to_pydict()
    patterns = result.patterns.to_arrow(result.matrix.columns).to_pylist()
    return result.error, patterns, dict(zip(rows["row"], rows["factors"], strict=True))


def read_result(folder):
    """The patterns and the row factors that a command wrote."""
    rows = pq.read_table(folder / "row_factors").to_pydict()
    patterns = pq.read_table(folder / "patterns")["cols"].to_pylist()
    return patterns, dict(zip(rows["row"], rows["factors"], strict=True))


def content(matrix, kind="ones"):
    """Each row's ones (or unknown cells), by id."""

    def of_block(block, columns):
        lists = getattr(block, kind).to_arrow(columns)
        return dict(zip(block.ids.to_pylist(), lists.to_pylist(), strict=True))

    return matrix.blocks.reduce(of_block, matrix.columns)
