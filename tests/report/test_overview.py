import numpy as np
import pyarrow as pa
import pytest

from sparkbmf.blocks.rows import Csr
from sparkbmf.boolean import BooleanOptions, factorize
from sparkbmf.boolean import overview as module
from sparkbmf.boolean.overview import KINDS, overview
from sparkbmf.engine.local import LocalEngine
from sparkbmf.engine.matrix import Matrix
from sparkbmf.io.arrays import to_cells


def planted(n_rows, n_cols):
    random = np.random.default_rng(0)
    clean = (random.random((n_rows, 4)) < 0.3) @ (random.random((4, n_cols)) < 0.2)
    X = (clean ^ (random.random(clean.shape) < 0.03)).astype(float)
    X[random.random(X.shape) < 0.05] = np.nan
    return X


def fit(engine, X, method="asso"):
    matrix = Matrix.from_rows(engine, *to_cells(X, None), X.shape[1])
    return factorize(matrix, BooleanOptions(rank=4, method=method, effort="low"))


@pytest.mark.parametrize("method", ["asso", "mebf", "search"])
def test_the_aggregates_match_a_dense_count(method):
    X = planted(90, 30)
    result = fit(LocalEngine(), X, method)
    factors = Csr.stack(result.matrix.blocks.collect(lambda b, _: result.rule.row_factors(b), None))
    claimed = (factors.to_scipy(result.rank) @ result.patterns.to_scipy(30)).toarray()
    cells = [(X == 1) & claimed, (X == 1) & ~claimed, (X == 0) & claimed]
    covered, missed, false = (kind.sum(axis=0) for kind in cells)

    tables = overview(result)
    shown = tables["heat_columns"]["col"].to_pylist()
    assert sorted(shown) == list(range(30))
    for kind, expected in zip(KINDS, (covered, missed, false), strict=True):
        assert np.sum(tables["heat_map"][kind].to_pylist(), axis=0).tolist() == list(
            expected[shown]
        )
    assert tables["heat_map"]["rows"].to_pylist() == [2] * 45

    worst = sorted(range(30), key=lambda col: -missed[col] - false[col])[:20]
    assert tables["worst_columns"].to_pylist() == [
        {"col": c, "ones": covered[c] + missed[c], "missed": missed[c], "false": false[c]}
        for c in worst
    ]


def test_rows_and_columns_are_in_the_order_of_the_factors():
    tables = overview(fit(LocalEngine(), planted(200, 60)))
    for name in ("heat_map", "heat_columns"):
        factors = [99 if f == module.NO_FACTOR else f for f in tables[name]["factor"].to_pylist()]
        assert factors == sorted(factors)
        assert set(factors) == {0, 1, 2, 3, 99}


def test_large_data_is_sampled_and_binned_alike_for_any_blocks(engine):
    X = planted(3000, 500)
    engine.fixed_blocks = 3
    tables, expected = overview(fit(engine, X)), overview(fit(LocalEngine(1), X))
    assert all(pa.Table.equals(tables[name], expected[name]) for name in expected)
    assert len(tables["heat_map"]) == module.ROW_BINS
    assert len(tables["heat_columns"]) == module.PATTERN_BINS + module.OTHER_COLUMNS
    assert 1000 < sum(tables["heat_map"]["rows"].to_pylist()) < 1400
