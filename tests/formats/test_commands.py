"""Every command takes the other formats directly, and `convert` writes the same as Parquet."""

import json
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sparkbmf.engine import base
from sparkbmf.io.formats import files
from sparkbmf.io.loading import load_matrix
from sparkbmf.io.sources import InputOptions, open_input

TABLE = "Row;tea;milk;never\r\n007;yes;yes;no\r\n7;yes;yes;no\r\nNA;no;no;no\r\n"
ONE_FACTOR = ("--rank", 1, "--method", "asso")
XC = "3 5 4\n0,2 0:1 2:0.5\n 1:2\n1 0:1\n"


@pytest.fixture
def save(tmp_path):
    def save(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


@pytest.fixture(params=["in-process", "spark"])
def on_engine(request):
    """The flags that choose each engine in turn."""
    if request.param == "in-process":
        return []
    request.getfixturevalue("spark")
    return ["--master", "local[2]"]


def manifest(folder):
    return json.loads((folder / "manifest.json").read_text())


def test_a_csv_file_gives_what_its_conversion_gives(cli, save, tmp_path, on_engine):
    csv, converted = save("t.csv", TABLE), tmp_path / "converted"
    assert cli("convert", csv, converted, *on_engine)[0] == 0
    status, _, log = cli("factorize", csv, tmp_path / "direct", *ONE_FACTOR, *on_engine)
    assert status == 0
    assert log.count("Reading") == 1
    assert "as a table of 3 columns (semicolon-separated, with a header" in log
    assert cli("factorize", converted, tmp_path / "indirect", *ONE_FACTOR, *on_engine)[0] == 0

    direct, indirect = manifest(tmp_path / "direct"), manifest(tmp_path / "indirect")
    assert direct["input"] == indirect["input"]
    assert (direct["input"]["rows"], direct["input"]["columns"], direct["error"]) == (3, 3, 0)
    rows = pq.read_table(tmp_path / "direct/row_factors").to_pydict()
    assert dict(zip(rows["row"], rows["factors"], strict=True)) == {"007": [0], "7": [0], "NA": []}
    assert sorted(os.listdir(tmp_path)) == ["converted", "direct", "indirect", "t.csv"]


def test_a_file_is_held_in_memory_where_there_is_no_scratch_folder(engine, save):
    source = open_input(engine, str(save("x.txt", XC)), InputOptions(), ["features"])
    matrix = load_matrix(source.table, source.layout, all_columns=source.all_columns)
    assert (matrix.n_rows, matrix.column_ones.tolist()) == (3, [1, 1, 1, 0])


def test_the_declared_width_survives_parquet(cli, save, tmp_path, spark):
    assert cli("convert", save("x.txt", XC), tmp_path / "out")[0] == 0
    rows = spark.read.parquet(str(tmp_path / "out")).orderBy("row").collect()
    assert [row.labels for row in rows] == [[0, 2], [], [1]]
    assert rows[1].features.toArray().tolist() == [0, 2, 0, 0, 0]


def test_a_large_file_is_written_in_parts_and_in_order(cli, save, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "CHUNK_CHARS", 500)
    monkeypatch.setattr(base, "CHUNK_BYTES", 2000)
    text = "row,col\n" + "".join(f"r{i},c{i % 7}\n" for i in range(1000))
    assert cli("convert", save("p.csv", text), tmp_path / "out")[0] == 0
    assert len(list((tmp_path / "out").glob("part-*"))) > 5
    assert pq.read_table(tmp_path / "out")["row"].to_pylist() == [f"r{i}" for i in range(1000)]


def test_a_bad_line_leaves_nothing_behind(cli, save, tmp_path):
    csv = save("p.csv", "row,col\n" + "a,b\n" * 2000 + "c,\n")
    for command in (["convert"], ["factorize", "--rank", 1]):
        status, _, message = cli(*command, csv, tmp_path / "out")
        assert status == 2
        assert "p.csv: Line 2002, field 'col' is blank" in message
        assert os.listdir(tmp_path) == ["p.csv"]


def test_a_pipe_is_refused(cli, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    status, _, message = cli("convert", tmp_path / "pipe", tmp_path / "out")
    assert (status, "not a regular file" in message) == (2, True)


def test_converting_again_changes_nothing_unless_the_input_did(cli, save, tmp_path):
    command = ("convert", save("t.csv", TABLE), tmp_path / "out")
    assert cli(*command)[0] == 0
    assert "already holds the result" in cli(*command)[2]
    save("t.csv", TABLE.replace("never", "other"))
    assert cli(*command)[0] == 2
    assert cli(*command, "--overwrite")[0] == 0


def test_text_ids_match_a_models_integer_ids(cli, save, tmp_path):
    cells = pa.table({"row": [0, 0, 1, 1], "col": [2, 10, 2, 10]})
    pq.write_table(cells, tmp_path / "cells")
    assert cli("factorize", tmp_path / "cells", tmp_path / "model", "--rank", 1)[0] == 0
    new_rows = save("new.dat", "10 2 3\n3\n")
    assert cli("transform", tmp_path / "model", new_rows, tmp_path / "out")[0] == 0
    assert manifest(tmp_path / "out")["error"] == 0
    assert manifest(tmp_path / "out")["input"]["ones"] == 2


def test_a_libsvm_file_takes_the_models_width(cli, save, tmp_path):
    train, model = save("train.svm", "0 1:1\n1 2:1 3:1\n" * 20), tmp_path / "model"
    assert cli("train", train, model, "--model", "glocal")[0] == 0
    predict = ("predict", model, save("new.svm", " 1:1\n 2:1\n"), tmp_path / "out")
    assert "--first-index" in cli(*predict)[2]
    assert cli(*predict, "--first-index", 1)[0] == 0
    ranked = pq.read_table(tmp_path / "out").sort_by("row")["ranked"].to_pylist()
    assert ranked == [[0, 1], [1, 0]]


@pytest.mark.cluster
def test_files_on_another_file_system(cli, save, tmp_path, spark):
    attributes = "@attribute a {0,1}\n@attribute b {0,1}\n"
    save("toy-train.arff", f"@relation '-C 1'\n{attributes}@data\n0,1\n")
    save("toy.xml", '<labels><label name="b"/></labels>')
    mount, root = "fs.viewfs.mounttable.formats.link./data", "viewfs://formats/data"
    spark.conf.set(mount, tmp_path.as_uri())
    try:
        assert cli("convert", f"{root}/toy-train.arff", f"{root}/out")[0] == 0
        source = f"{root}/toy-train.arff"
        assert cli("factorize", source, f"{root}/model", *ONE_FACTOR)[0] == 0
        assert cli("report", f"{root}/model")[0] == 0
    finally:
        spark.conf.unset(mount)
    assert pq.read_table(tmp_path / "out")["labels"].to_pylist() == [["b"]]
    assert "<b>b</b>" in (tmp_path / "model/report.html").read_text("utf-8")


def test_field_options_choose_among_a_headers_names(cli, save, tmp_path):
    csv = save("p.csv", "when,was,wer\nmonday,tea,ann\n")
    fields = ("--row-field", "Wer", "--col-field", "was")
    assert cli("convert", csv, tmp_path / "out", *fields)[0] == 0
    assert pq.read_table(tmp_path / "out").to_pylist() == [{"row": "ann", "col": "tea"}]
    assert cli("factorize", csv, tmp_path / "model", "--rank", 1, *fields)[0] == 0
    status, _, message = cli("convert", csv, tmp_path / "other", *fields, "--value-field", "x")
    assert (status, "no field 'x'" in message) == (2, True)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["missing.csv"], "does not exist"),
        (["t.csv", "--delimiter", "::"], "one character"),
        (["t.csv", "--encoding", "klingon"], "no text encoding"),
        (["t.xlsx"], "Save it as CSV or Parquet"),
        (["t.parquet"], "is Parquet"),
    ],
)
def test_convert_refusals(cli, save, tmp_path, words, cause):
    for name in ("t.csv", "t.xlsx", "t.parquet"):
        save(name, TABLE)
    status, _, message = cli("convert", tmp_path / words[0], tmp_path / "out", *words[1:])
    assert (status, cause in message) == (2, True)


@pytest.mark.parametrize("name", ["target", "Label", "species"])
def test_evaluate_scores_the_classes_that_the_reader_found(cli, save, tmp_path, name):
    lines = (f"{9 + i / 10},0.5,cat\n0.5,{9 + i / 10},dog\n" for i in range(10))
    csv, model = save("t.csv", f"a,b,{name}\n" + "".join(lines)), tmp_path / "model"
    assert cli("nmf", csv, model, "--rank", 2)[0] == 0
    assert cli("convert", csv, tmp_path / "converted", "--values", "features")[0] == 0
    for rows in (csv, tmp_path / "converted"):
        assert json.loads(cli("evaluate", model, rows, "--json")[1])["accuracy"] == 1
    assert "accuracy" not in cli("evaluate", model, csv, "--class-field", "none")[1]
