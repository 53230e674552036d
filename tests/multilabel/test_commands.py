import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sparkbmf
from sparkbmf.cli.main import run
from sparkbmf.io.resume import FileCheckpoint
from sparkbmf.multilabel import classifier
from sparkbmf.multilabel.tuning import Stages
from tests.multilabel.examples import as_table, hide, planted, write

X, Y = planted()
X_NEW, Y_NEW = planted(seed=1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labels")
    write(folder / "train.parquet", X, hide(Y, 0.2))
    write(folder / "new.parquet", X_NEW, Y_NEW)
    for model in ("factors", "glocal"):
        words = "train", folder / "train.parquet", folder / model, "--model", model, "--quiet"
        assert run([str(word) for word in words]) == 0
    return folder


def read(path):
    return pq.read_table(path).sort_by("row").to_pydict()


@pytest.mark.parametrize("kind", ["factors", "glocal"])
def test_predict_and_evaluate_give_what_the_estimator_gives(cli, folder, tmp_path, kind):
    model, unlabelled = sparkbmf.load(folder / kind), tmp_path / "features.parquet"
    pq.write_table(as_table(X_NEW, Y_NEW).select(["features"]), unlabelled)
    assert cli("predict", folder / kind, unlabelled, tmp_path / "out", "--top", 3)[0] == 0
    found, (ranked, scores) = read(tmp_path / "out"), model.predict_top(X_NEW, 3)
    assert list(found) == ["row", "labels", "ranked", "scores"]
    assert found["labels"] == [model.classes_[on].tolist() for on in model.predict(X_NEW).toarray()]
    assert found["ranked"] == model.classes_[ranked].tolist()
    np.testing.assert_allclose(found["scores"], scores, atol=1e-6)

    status, output, _ = cli("evaluate", folder / kind, folder / "new.parquet", "--json")
    assert (status, json.loads(output)) == (0, pytest.approx(model.evaluate(X_NEW, Y_NEW)))
    assert json.loads(output)["lrap"] > 0.83


def test_a_large_top_lists_all_labels(cli, folder, tmp_path):
    cli("predict", folder / "factors", folder / "new.parquet", tmp_path / "out", "--top", 10**9)
    assert {len(set(ranked)) for ranked in read(tmp_path / "out")["ranked"]} == {12}


def test_glocal_completes_the_training_labels(folder):
    completed, given = read(folder / "glocal" / "completed"), read(folder / "train.parquet")
    rows = list(zip(completed["labels"], given["labels"], given["unknown"], strict=True))
    assert all(set(ones) <= set(labels) <= {*ones, *unknown} for labels, ones, unknown in rows)
    assert sum(len(labels) - len(ones) for labels, ones, _ in rows) > 100


def test_training_again_changes_nothing_and_other_options_are_refused(cli, folder):
    before = (folder / "factors" / "manifest.json").read_bytes()
    assert cli("train", folder / "train.parquet", folder / "factors")[0] == 0
    status, _, error = cli(
        "train", folder / "train.parquet", folder / "factors", "--model", "glocal"
    )
    assert (status, "--overwrite" in error) == (2, True)
    assert (folder / "factors" / "manifest.json").read_bytes() == before


@pytest.mark.parametrize("kind", ["factors", "glocal"])
def test_an_interrupted_run_resumes(cli, folder, tmp_path, monkeypatch, kind):
    def interrupt(*_):
        raise KeyboardInterrupt

    words = "train", folder / "train.parquet", tmp_path / "model", "--model", kind
    with monkeypatch.context() as patch:
        patch.setattr(FileCheckpoint, "due", lambda self: True)
        patch.setattr(Stages, "repeat", interrupt)
        assert cli(*words)[0] == 1
    assert not (tmp_path / "model").exists()
    assert "Resuming from the saved state 'training'" in cli(*words)[2]
    assert pq.read_table(tmp_path / "model/weights") == pq.read_table(folder / kind / "weights")


def test_row_order_does_not_matter(cli, folder, tmp_path):
    table = pq.read_table(folder / "train.parquet")
    pq.write_table(table.take(np.arange(len(table))[::-1]), tmp_path / "reversed.parquet")
    _, summary, _ = cli("train", tmp_path / "reversed.parquet", tmp_path / "model", "--blocks", 3)
    assert "held-out rows" in summary
    assert pq.read_table(tmp_path / "model/weights") == pq.read_table(folder / "factors/weights")


def test_evaluate_counts_the_labels_that_the_model_never_saw(cli, folder, tmp_path):
    wider = write(tmp_path / "wider.parquet", X_NEW, np.c_[Y_NEW, np.arange(len(Y_NEW)) < 7])
    _, output, error = cli("evaluate", folder / "factors", wider)
    assert output.splitlines()[-1].split() == ["ignored_ones", "7"]
    assert "Ignored 1 column" in error


def test_a_boolean_model_is_evaluated_but_does_not_predict(cli, folder, tmp_path):
    data, model = folder / "new.parquet", tmp_path / "boolean"
    cli("factorize", data, model, "--rank", 4)
    assert (
        json.loads(cli("evaluate", model, data, "--json")[1])["error"]
        == sparkbmf.load(model).error_
    )
    status, _, error = cli("predict", model, data, tmp_path / "out")
    assert (status, "needs a model that `train` made" in error) == (2, True)


@pytest.mark.parametrize("command", ["train", "predict", "evaluate"])
@pytest.mark.parametrize(
    ("features", "message"),
    [([1.0] * 39, "39"), ([np.nan] * 40, "NaN"), (None, "has no features")],
)
def test_a_bad_row_is_named(cli, folder, tmp_path, command, features, message):
    table = as_table(X, Y)
    rows = table["features"].to_pylist()
    rows[123] = features
    pq.write_table(table.set_column(1, "features", pa.array(rows)), tmp_path / "bad.parquet")
    paths = [folder / "factors", tmp_path / "bad.parquet", tmp_path / "out"]
    paths = {"train": paths[1:], "predict": paths, "evaluate": paths[:2]}[command]
    status, _, error = cli(command, *paths, "--blocks", 2)
    assert (status, "ow 123 has" in error, message in error) == (2, True, True)
    assert not (tmp_path / "out").exists()


def test_blocks_of_different_widths_are_refused(cli, tmp_path):
    table = pa.table({"row": range(2), "features": [[1.0], [1.0, 2.0]], "labels": [[1], [2]]})
    pq.write_table(table, tmp_path / "in.parquet")
    status, _, error = cli("train", tmp_path / "in.parquet", tmp_path / "out", "--blocks", 64)
    assert (status, "give every row the same features" in error) == (2, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--n-groups 2", "add --model glocal"),
        ("--learner linear --hidden 9", "drop hidden"),
        ("--threshold 0.5", "give min_score"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(cli, folder, tmp_path, options, message):
    status, _, error = cli("train", folder / "train.parquet", tmp_path / "out", *options.split())
    assert (status, message in error) == (2, True)


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_named_features_must_keep_their_order(cli, tmp_path, command):
    for name, header in (("train.csv", "height,width"), ("swapped.csv", "width,height")):
        (tmp_path / name).write_text(f"row,labels,{header}\n1,tall,9.5,1.5\n2,wide,1.5,9.5\n")
    assert cli("train", tmp_path / "train.csv", tmp_path / "model")[0] == 0
    output = [tmp_path / "out"] * (command == "predict")
    status, _, error = cli(command, tmp_path / "model", tmp_path / "swapped.csv", *output)
    assert (status, "feature 0 is 'width', but in training it was 'height'" in error) == (2, True)


@pytest.mark.cluster
def test_the_commands_on_spark_give_the_same_results(cli, spark, folder, tmp_path):
    new, on_spark = folder / "new.parquet", ("--master", "local[2]")
    cli("train", folder / "train.parquet", tmp_path / "model", "--model", "glocal", *on_spark)
    assert read(tmp_path / "model" / "completed") == read(folder / "glocal" / "completed")
    cli("predict", tmp_path / "model", new, tmp_path / "theirs", *on_spark)
    cli("predict", folder / "glocal", new, tmp_path / "ours")
    assert read(tmp_path / "theirs")["ranked"] == read(tmp_path / "ours")["ranked"]


def test_the_example_configs_run(cli, tmp_path, monkeypatch):
    conf = Path(__file__).parents[2] / "conf"
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    table = as_table(X, hide(Y, 0.1)).rename_columns(["row", "word_counts", "tags", "unknown"])
    for name in ("articles", "new-articles", "reviewed-articles"):
        pq.write_table(table, f"data/{name}")
    for name in ("train", "train-glocal", "predict", "evaluate"):
        status, output, _ = cli(name.split("-")[0], "--config", conf / f"{name}.toml")
        assert status == 0
    assert json.loads(output)["rows"] == pq.read_table("results/predicted-tags").num_rows == 400


def test_an_output_too_large_for_its_blocks_is_refused(cli, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(classifier, "MOST_LISTED", 3000)
    words = "predict", folder / "factors", folder / "new.parquet", tmp_path / "out"
    assert "lower top, or raise blocks" in cli(*words)[2]
    assert cli(*words, "--blocks", 2)[0] == 0
