import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sparkbmf
from sparkbmf import GraphNMF
from sparkbmf.blocks.features import VECTOR_TYPE, to_vectors
from sparkbmf.io.resume import FileCheckpoint
from sparkbmf.nmf import resume, solver
from tests.nmf.samples import classed_rows, codes_of, sparse_rows, write_rows

X, CLASSES = classed_rows()
NAMES = [f"r{row:03d}" for row in range(len(X))]


@pytest.fixture(autouse=True)
def in_a_folder_with_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rows("rows.parquet", X, NAMES, **{"class": [f"kind {c}" for c in CLASSES]})


def manifest(folder):
    return json.loads(Path(folder, "manifest.json").read_text())


def codes(folder):
    return codes_of(pq.read_table(f"{folder}/row_factors"))


def test_fit_transform_and_evaluate(cli):
    status, out, _ = cli("nmf", "rows.parquet", "model", "--rank", 4)
    assert (status, out[:17]) == (0, "Rank 4: converged")
    basis = np.array(pq.read_table("model/basis")["weights"].to_pylist())
    assert sorted(pq.read_table("model/row_factors")["row"].to_pylist()) == NAMES
    errors = (codes("model") @ basis - X) / np.linalg.norm(X, axis=1, keepdims=True)
    fitted = manifest("model")["metrics"]
    assert fitted["relative_error"] == pytest.approx(np.linalg.norm(errors) / 60**0.5, rel=1e-3)
    assert fitted["factor_share"] == sorted(fitted["factor_share"], reverse=True)

    assert cli("transform", "model", "rows.parquet", "new")[0] == 0
    np.testing.assert_allclose(codes("new"), sparkbmf.load("model").transform(X), atol=1e-5)
    scores = json.loads(cli("evaluate", "model", "rows.parquet", "--json")[1])
    assert scores["relative_error"] == pytest.approx(manifest("new")["metrics"]["relative_error"])
    assert scores["relative_error"] <= fitted["relative_error"]
    assert (scores["accuracy"], scores["sparsity"]) == (1, pytest.approx(fitted["sparsity"]))

    write_rows("plain.parquet", X)
    assert "accuracy" not in cli("evaluate", "model", "plain.parquet")[1]
    assert "no field 'kind'" in cli("evaluate", "model", "rows.parquet", "--class-field", "kind")[2]


def test_the_command_gives_what_the_estimator_gives_for_mixed_vectors_in_any_order(cli):
    matrix = sparse_rows()
    mixed = pa.concat_arrays([to_vectors(matrix[:3].toarray()), to_vectors(matrix[3:])])
    table = pa.table({"row": np.arange(80), "features": mixed})
    pq.write_table(table.take(np.random.default_rng(0).permutation(80)), "mixed.parquet")
    assert cli("nmf", "mixed.parquet", "model", "--max-passes", 10, "--blocks", 7)[0] == 0
    expected = GraphNMF(max_passes=10).fit_transform(matrix)
    np.testing.assert_allclose(codes("model"), expected, atol=2e-3)


def test_the_example_config(cli):
    config = Path(sparkbmf.__file__).parents[1] / "conf" / "nmf.toml"
    assert cli("nmf", "rows.parquet", "model", "--config", config, "--rank", 3)[0] == 0
    assert manifest("model")["rank"] == 3


def test_a_rerun_changes_nothing_until_the_edges_change(cli):
    command = "nmf", "rows.parquet", "model", "--rank", 4, "--edges", "edges.parquet"
    pq.write_table(pa.table({"source": NAMES[:-4], "target": NAMES[4:]}), "edges.parquet")
    assert cli(*command)[0] == 0
    assert "already holds" in cli(*command)[2]
    assert json.loads(cli("evaluate", "model", "rows.parquet", "--json")[1])["accuracy"] == 1
    pq.write_table(pa.table({"source": NAMES[:-1], "target": NAMES[1:]}), "edges.parquet")
    assert "--overwrite" in cli(*command)[2]


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (pa.array([[1.0], [1.0, 2.0], [3.0, 4.0]]), "row 'a' has 1 features, but 2 are expected"),
        (pa.array([[1.0], [np.nan], [3.0]]), "row 'b' has a NaN"),
        (pa.array([[1.0], [2.0], [-3.0]]), "row 'c' has the negative value -3"),
        (pa.array([[1.0], None, [3.0]]), "row 'b' has no features"),
        (pa.array([1.0, 2.0, 3.0]), "lists of numbers, not double"),
        (pa.array([], VECTOR_TYPE), "no rows"),
    ],
)
def test_bad_rows_are_refused_and_nothing_is_written(cli, features, message):
    pq.write_table(pa.table({"row": ["a", "b", "c"][: len(features)], "features": features}), "bad")
    status, _, error = cli("nmf", "bad", "model", "--blocks", 3)
    assert (status, message in error) == (2, True), error
    assert sorted(path.name for path in Path().iterdir()) == ["bad", "rows.parquet"]


def test_another_width_is_refused_by_transform_and_evaluate(cli):
    cli("nmf", "rows.parquet", "model", "--rank", 2)
    write_rows("narrow.parquet", X[:, 1:].copy(), NAMES)
    for words in (
        ("transform", "model", "narrow.parquet", "new"),
        ("evaluate", "model", "narrow.parquet"),
    ):
        status, _, error = cli(*words)
        assert (status, "has 11 features, but 12 are expected" in error) == (2, True)


@pytest.mark.parametrize("graphs", ["none", "heat,sparse"])
@pytest.mark.parametrize(("blocks", "passes_left"), [(3, 4), (2, 11)])
def test_an_interrupted_run_resumes_to_the_same_result(
    cli, monkeypatch, graphs, blocks, passes_left
):
    options = "--rank", 6, "--graphs", graphs, "--max-passes", 12, "--tolerance", 0, "--blocks"
    cli("nmf", "rows.parquet", "unbroken", *options, blocks)
    passes, improve = [], solver._improve_codes

    def interrupted_once(*arguments):
        passes.append(1)
        if len(passes) == 8:
            raise KeyboardInterrupt
        return improve(*arguments)

    monkeypatch.setattr(solver, "_improve_codes", interrupted_once)
    monkeypatch.setattr(FileCheckpoint, "due", lambda self: True)
    monkeypatch.setattr(resume, "_TIME_PER_SAVE", 0)
    assert cli("nmf", "rows.parquet", "model", *options, 3)[0] == 1
    assert len(list(Path(".model.staging").rglob("codes-*"))) == 1
    assert cli("nmf", "rows.parquet", "model", *options, blocks)[0] == 0
    assert len(passes) == 8 + passes_left  # other blocks cannot use the saved codes
    np.testing.assert_array_equal(codes("model"), codes("unbroken"))
    assert manifest("model")["metrics"] == manifest("unbroken")["metrics"]
    assert not Path(".model.staging").exists()
