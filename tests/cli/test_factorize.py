import errno
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import sparkbmf
from sparkbmf.engine.local import LocalTable
from tests.matrices import read_result, write

LISTS = {"row": range(40), "cols": [["a", "b", "c"]] * 20 + [["x", "y"]] * 19 + [["z"]]}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "in.parquet", LISTS)


def manifest(folder):
    return json.loads(Path(folder, "manifest.json").read_text())


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_writes_the_result_and_a_summary(cli):
    status, summary, _ = cli("factorize", "in.parquet", "out", "--rank", 2)
    assert status == 0
    patterns, rows = read_result(Path("out"))
    assert patterns == [["a", "b", "c"], ["x", "y"]]
    assert (rows[0], rows[20], rows[39]) == ([0], [1], [])
    found = manifest("out")
    assert [found[key] for key in ("error", "ones", "rank", "errors")] == [1, 99, 2, [99, 39, 1]]
    for part in ("Error 1 on 99", "precision 1.000", "recall 0.990", "error 59", "a, b, c"):
        assert part in summary
    assert sparkbmf.load("out").columns_.tolist() == list("abcxyz")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("factorize in.parquet new/out", "give a rank"),
        ("factorize in.parquet new/out --rank ten", "rank must be a whole number or 'auto'"),
        ("factorize in.parquet new/out --rank 2 --rnak 3", "--rnak"),
        ("factorize in.parquet --rank 2", "OUTPUT is missing"),
        ("factorize missing.parquet new/out --rank 2", "missing.parquet does not exist"),
        ("factorize in.parquet new/out --rank 2 --row-field id", "no field 'id'"),
        ("factorize in.parquet new/out --rank 2 --init nothing", "nothing does not exist"),
        ("factorize in.parquet in.parquet --rank 2 --overwrite", "overlaps the input"),
        ("factorize in.parquet . --rank 2 --overwrite", "overlaps the input"),
        ("factorize in.parquet typo.toml/out --rank 2", "cannot write"),
        ("factorize in.parquet out --config typo.toml", "unknown key 'rnak': did you mean 'rank'"),
        ("factorize in.parquet out --config none.toml", "cannot read the config"),
        ("factorise in.parquet out", "no command 'factorise'"),
    ],
)
def test_bad_calls_get_one_message_and_write_nothing(cli, words, message):
    Path("typo.toml").write_text("rnak = 2")
    before = snapshot()
    status, _, error = cli(*words.split())
    assert (status, error.count("\n")) == (2, 1)
    assert message in error
    assert snapshot() == before


def test_flags_override_the_config(cli):
    Path("job.toml").write_text('input = "in.parquet"\noutput = "out"\nrank = 1\nmethod = "asso"')
    assert cli("factorize", "--config", "job.toml", "--rank", 2, "--quiet") == (0, "", "")
    assert (manifest("out")["rank"], manifest("out")["options"]["method"]) == (2, "asso")


def test_a_retry_changes_nothing_and_another_job_needs_overwrite(cli):
    job = "factorize", "in.parquet", "out", "--rank", 2
    cli(*job)
    before = snapshot()
    assert cli(*job)[0] == cli(*job, "--overwrite", "--blocks", 3)[0] == 0
    status, _, error = cli(*job[:-1], 1)
    assert (status, "other options" in error) == (2, True)
    assert snapshot() == before

    write(Path("in.parquet"), {"row": [1], "cols": [["q"]]})
    status, _, error = cli(*job)
    assert (status, "another input" in error) == (2, True)
    assert cli(*job, "--overwrite")[0] == 0
    assert read_result(Path("out")) == ([["q"]], {1: [0]})


def test_a_poor_fit_or_a_full_disk_publishes_nothing(cli, monkeypatch):
    cli("factorize", "in.parquet", "out", "--rank", 2)
    before = snapshot()
    job = "factorize", "in.parquet", "out", "--rank", 1, "--overwrite"
    status, _, error = cli(*job, "--max-relative-error", 0.1)
    assert (status, "0.3939, above the limit" in error) == (1, True)

    def full(table, path):
        raise OSError(errno.ENOSPC, "No space left on device", path)

    monkeypatch.setattr(LocalTable, "write", full)
    status, _, error = cli(*job)
    assert (status, "No space left" in error) == (1, True)
    assert snapshot() == before


def test_an_input_without_ones_does_not_pass_the_quality_gate(cli):
    write(Path("empty.parquet"), {"cols": [[], []]})
    status, _, error = cli(
        "factorize", "empty.parquet", "out", "--rank", 1, "--max-relative-error", 1
    )
    assert (status, "no ones" in error, Path("out").exists()) == (1, True, False)


@pytest.mark.parametrize(
    "damage",
    [lambda part: shutil.rmtree(part.parent), Path.unlink, lambda part: part.write_bytes(b"")],
    ids=["table", "part", "bytes"],
)
def test_a_retry_repairs_a_damaged_result(cli, damage):
    words = "factorize", "in.parquet", "out", "--rank", 2, "--blocks", 3
    assert cli(*words)[0] == 0
    whole = read_result(Path("out"))
    damage(Path("out/row_factors/part-00001.parquet"))
    assert cli(*words)[0] == 0
    assert read_result(Path("out")) == whole


def test_a_warm_start_from_its_own_output_keeps_numbers_and_reports_changes(cli):
    cli("factorize", "in.parquet", "out", "--rank", 2)
    today = [["a", "b", "d"]] * 5 + [["x", "y"]] * 50 + [["p", "q"]] * 99
    write(Path("in.parquet"), {"cols": today})
    job = "factorize", "in.parquet", "out", "--rank", 3, "--init", "out", "--overwrite"
    assert "1 unchanged; changed [0]; new [2]" in cli(*job)[1]
    assert read_result(Path("out"))[0] == [["a", "b", "d"], ["x", "y"], ["p", "q"]]
    assert manifest("out")["changes"]["changed"] == [
        {"factor": 0, "added": ["d"], "removed": ["c"]}
    ]
    assert "already holds" in cli(*job)[2]


def test_transform_ignores_and_counts_new_columns(cli):
    cli("factorize", "in.parquet", "model", "--rank", 2)
    write(Path("new.parquet"), {"row": ["r", "r", "r", "s"], "col": ["x", "y", "new", "new"]})
    status, _, log = cli("transform", "model", "new.parquet", "out")
    assert (status, "Ignored 1 column(s)" in log) == (0, True)
    assert pq.read_table("out/row_factors").to_pydict() == {"row": ["r", "s"], "factors": [[1], []]}
    assert [manifest("out")["input"][key] for key in ("ignored_columns", "ignored_ones")] == [1, 2]
    assert cli("transform", "model", "new.parquet", "model", "--overwrite")[0] == 2


@pytest.mark.parametrize("layout", ["cells", "lists"])
def test_generated_patterns_are_found(cli, layout):
    cli(
        "generate",
        "data",
        "--rows",
        3000,
        "--cols",
        400,
        "--rank",
        4,
        "--names",
        "--layout",
        layout,
    )
    planted = json.loads(Path("data/_manifest.json").read_text())
    cli("factorize", "data", "out", "--rank", 4)
    assert manifest("out")["ones"] == planted["ones"]
    assert manifest("out")["error"] <= planted["planted_error"]
    assert sorted(read_result(Path("out"))[0]) == sorted(map(sorted, planted["planted_patterns"]))


def test_a_catalog_table_gives_the_result_of_its_file(cli, spark):
    spark.read.parquet(str(Path("in.parquet").resolve())).createOrReplaceTempView("labels")
    assert cli("factorize", "labels", "from-table", "--table", "--rank", 2)[0] == 0
    cli("factorize", "in.parquet", "from-file", "--rank", 2)
    assert read_result(Path("from-table")) == read_result(Path("from-file"))
    assert "there is no table" in cli("factorize", "absent", "out", "--table", "--rank", 2)[2]


def test_a_local_job_imports_neither_spark_nor_scikit_learn():
    program = (
        "import sys; from sparkbmf.cli.main import run; "
        "status = run('factorize in.parquet out --rank 2'.split()); "
        "sys.exit(status or bool({'pyspark', 'sklearn'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
