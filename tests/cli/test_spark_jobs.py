import pytest

from sparkbmf.io import resume
from tests.matrices import cells_table, planted, read_result, write
from tests.processes import ROOT, submit


@pytest.fixture
def expected(cli, tmp_path):
    write(tmp_path / "in", cells_table(planted(200, 30, 4)))
    cli("factorize", tmp_path / "in", tmp_path / "local", "--rank", 3, "--method", "asso")
    return read_result(tmp_path / "local")


@pytest.mark.spark
def test_spark_submit_gives_the_in_process_result(tmp_path, expected):
    (tmp_path / "job.toml").write_text(
        'rank = 3\nmethod = "asso"\n[spark]\nsql.ansi.enabled = true'
    )
    log = submit(tmp_path, ROOT / "jobs/factorize.py", "in", "out", "--config", "job.toml")
    assert "spark engine" in log
    assert read_result(tmp_path / "out") == expected


def test_input_output_and_saved_state_on_another_file_system(
    cli, spark, tmp_path, expected, monkeypatch
):
    mount = "fs.viewfs.mounttable.jobs.link./data"
    spark.conf.set(mount, tmp_path.as_uri())
    spark.sparkContext._jsc.hadoopConfiguration().set(mount, tmp_path.as_uri())
    folder = "viewfs://jobs/data"
    job = "factorize", f"{folder}/in", f"{folder}/out", "--method", "asso", "--overwrite", "--rank"
    assert cli(*job, 1)[0] == 0

    with monkeypatch.context() as patch:
        save = resume.FileCheckpoint.save

        def save_and_stop(*arguments):
            save(*arguments)
            raise KeyboardInterrupt

        patch.setattr(resume.FileCheckpoint, "due", lambda self: True)
        patch.setattr(resume.FileCheckpoint, "save", save_and_stop)
        assert cli(*job, 3)[0] == 1
    assert len(read_result(tmp_path / "out")[0]) == 1

    status, _, log = cli(*job, 3)
    assert (status, "Resuming" in log) == (0, True)
    assert read_result(tmp_path / "out") == expected
    assert cli("transform", f"{folder}/out", f"{folder}/in", f"{folder}/rows")[0] == 0
    assert not list(tmp_path.glob(".*staging"))
    spark.conf.unset(mount)


def test_local_uris_stay_local_where_another_file_system_is_the_default(
    cli, spark, tmp_path, expected
):
    settings = {
        "fs.defaultFS": "viewfs://other/",
        "fs.viewfs.mounttable.other.link./x": tmp_path.as_uri(),
    }
    for key, value in settings.items():
        spark.conf.set(key, value)
    try:
        paths = (tmp_path / "in").as_uri(), (tmp_path / "out").as_uri()
        assert (
            cli("factorize", *paths, "--master", "local", "--rank", 3, "--method", "asso")[0] == 0
        )
    finally:
        for key in settings:
            spark.conf.unset(key)
    assert read_result(tmp_path / "out") == expected
