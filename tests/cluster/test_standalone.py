import os
import signal
import subprocess
import time

import pytest

from tests.matrices import read_result
from tests.processes import finish, outside_environment


@pytest.fixture
def data(cli, tmp_path):
    cli("generate", tmp_path / "in", "--rows", 20_000, "--cols", 500, "--rank", 25, "--names")
    return tmp_path / "in"


def test_the_packed_environment_gives_the_in_process_result(cluster, cli, data, tmp_path):
    cli("factorize", data, tmp_path / "local", "--rank", 10)
    # The job's own --master must not win over spark-submit's.
    log = finish(
        cluster.command(data, tmp_path / "spark", "--rank", 10, "--master", "local"), tmp_path
    )
    assert "Ignoring master" in log
    assert read_result(tmp_path / "spark") == read_result(tmp_path / "local")
    assert list(cluster.folder.glob("*/app-*/*/env/lib/sparkbmf"))
    assert not (cluster.folder / "env/lib/pyspark").exists()


def test_killing_an_executor_changes_nothing(cluster, cli, data, tmp_path):
    options = "--rank", 25, "--method", "mebf", "--blocks", 4
    cli("factorize", data, tmp_path / "local", *options)
    log = tmp_path / "log"
    with log.open("w") as output:
        command = cluster.command(data, tmp_path / "spark", *options)
        job = subprocess.Popen(
            command, stdout=output, stderr=output, env=outside_environment(), cwd=tmp_path
        )
    try:
        while not list(tmp_path.glob(".spark.staging/state/*/*.npz")):  # the fit is under way
            assert job.poll() is None, log.read_text()
            time.sleep(0.05)
        os.kill(cluster.newest_executor(), signal.SIGKILL)
        assert job.wait(600) == 0, log.read_text()
    finally:
        job.kill()
    assert "Lost executor" in log.read_text()
    assert read_result(tmp_path / "spark") == read_result(tmp_path / "local")
