import shutil
import subprocess
import sys
import time

import numpy as np
import pyarrow.parquet as pq

import sparkbmf
from sparkbmf.io.results import aside_of
from tests.matrices import read_result, write
from tests.processes import ROOT, submit

EAGER_JOB = """
from sparkbmf.cli.main import main
from sparkbmf.io import resume

resume._FEWEST_SECONDS_BETWEEN_SAVES = 0.05
main()
"""

FAILING_TASKS = """
import sys
from pyspark import TaskContext
from pyspark.sql import SparkSession
from sparkbmf.cli.main import run
from sparkbmf.engine.spark import SparkBlocks

plain_round = SparkBlocks._round

def failing_round(self, fn, value, combine):
    def fail_after_the_work(block, value):
        answer, task = fn(block, value), TaskContext.get()
        if task.attemptNumber() == 0 and task.partitionId() == 0:
            raise RuntimeError("planned failure")
        return answer

    return plain_round(self, fail_after_the_work, value, combine)

SparkBlocks._round = failing_round
SparkSession.builder.getOrCreate()
for method in sys.argv[1:]:
    assert run(["factorize", "in", method, "--rank", "2", "--method", method, "--blocks", "2"]) == 0
"""


def test_killing_the_driver_loses_nothing(cli, tmp_path):
    data, out, old = tmp_path / "in", tmp_path / "out", tmp_path / "old"
    cli("generate", data, "--rows", 3000, "--cols", 150, "--rank", 12, "--dropout", 0.3)
    cli("factorize", data, old, "--rank", 2)
    job = [sys.executable, "-c", EAGER_JOB, "factorize", data, out, "--rank", "8", "--overwrite"]
    started = time.monotonic()
    subprocess.run(job, check=True)
    seconds = time.monotonic() - started
    results = {2: read_result(old), 8: read_result(out)}

    rng, resumed = np.random.default_rng(0), 0
    for moment in range(20):
        shutil.rmtree(out)
        shutil.copytree(old, out)
        running = subprocess.Popen(job)
        awaited = ("lock", "state/*/*.npz", "new-*", "new-*/manifest.json")[moment % 4]
        while running.poll() is None and not list(tmp_path.glob(f".out.staging/{awaited}")):
            time.sleep(0.0005)
        time.sleep(rng.random() * (seconds / 2, 0.05, 0.02, 0.003)[moment % 4])
        running.kill()
        running.wait()

        folder = out if out.exists() else tmp_path / aside_of(str(out))
        assert read_result(folder) == results[sparkbmf.load(out).rank_]
        status, _, log = cli(*job[3:])
        assert (status, read_result(out)) == (0, results[8])
        assert not (tmp_path / ".out.staging").exists()
        resumed += "Resuming" in log
    assert resumed >= 5


def test_tasks_that_fail_once_change_nothing(cli, tmp_path):
    cli("generate", tmp_path / "in", "--rows", 2000, "--cols", 100)
    (tmp_path / "job.py").write_text(FAILING_TASKS)
    methods = "search", "asso", "mebf"
    assert "planned failure" in submit(tmp_path, "job.py", *methods, master="local[2,2]")
    for method in methods:
        cli(
            "factorize",
            tmp_path / "in",
            tmp_path / f"local-{method}",
            "--rank",
            2,
            "--method",
            method,
        )
        assert read_result(tmp_path / method) == read_result(tmp_path / f"local-{method}")


def test_a_million_rows_under_a_small_result_limit(cli, tmp_path):
    cli("generate", tmp_path / "in", "--rows", 1_000_000, "--cols", 100, "--pattern-size", 3)
    job = ROOT / "jobs/factorize.py", "in", "out", "--rank", 10
    submit(tmp_path, *job, settings=["spark.driver.maxResultSize=512k"])
    assert pq.read_table(tmp_path / "out/row_factors").nbytes > 10 * 2**20
    cli("factorize", tmp_path / "in", tmp_path / "local", "--rank", 10)
    assert read_result(tmp_path / "out") == read_result(tmp_path / "local")


def test_three_hundred_rounds_need_no_checkpoint_folder(tmp_path):
    write(tmp_path / "in", {"row": range(300), "col": range(300)})
    submit(
        tmp_path,
        ROOT / "jobs/factorize.py",
        "in",
        "out",
        "--rank",
        300,
        "--method",
        "asso",
        "--tau",
        0.5,
    )
    assert sparkbmf.load(tmp_path / "out").errors_.tolist() == list(range(300, -1, -1))


def test_executors_without_the_package_are_named(tmp_path):
    write(tmp_path / "in", {"row": [1], "col": [2]})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    settings = (
        f"spark.pyspark.python={tmp_path}/bare/bin/python",
        f"spark.pyspark.driver.python={sys.executable}",
    )
    log = submit(
        tmp_path, ROOT / "jobs/factorize.py", "in", "out", "--rank", 1, settings=settings, status=1
    )
    assert "sparkbmf: error: the executors' Python lacks the package" in log
