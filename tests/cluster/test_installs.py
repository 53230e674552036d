import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests.matrices import read_result, write
from tests.processes import ROOT, finish, submit

LISTS = {"cols": [["a", "b"], ["a", "b", "c"], ["x"], ["x"]]}
RESULT = [["a", "b"], ["x"]], {0: [0], 1: [0], 2: [1], 3: [1]}

CONNECT = """
import sys
from pyspark.sql import SparkSession
from sparkbmf.ml import BooleanMF

spark = (
    SparkSession.builder.remote("local[2]")
    .config("spark.connect.grpc.binding.address", "127.0.0.1")
    .config("spark.driver.bindAddress", "127.0.0.1")
    .config("spark.ui.enabled", "false")
    .getOrCreate()
)
lists = spark.read.parquet("in")
model = BooleanMF(rank=2).fit(lists)
print("patterns", [row.cols for row in model.patterns.collect()])
print("factors", [row.factors for row in model.transform(lists).collect()])
spark.stop()
"""


@pytest.fixture
def python(tmp_path):
    """An interpreter that has our dependencies, but not the checkout."""
    write(tmp_path / "in", LISTS)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    packages = next((tmp_path / "venv").glob("lib/*/site-packages"))
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return tmp_path / "venv/bin/python"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_on_both_engines(python, tmp_path, source):
    package = f"git+file://{ROOT}"
    if source == "wheel":
        finish([sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT], tmp_path)
        package = next(tmp_path.glob("sparkbmf-*.whl"))
    finish([python, "-m", "pip", "install", "--no-deps", "--ignore-installed", package], tmp_path)
    assert str(tmp_path) in finish([python, "-c", "import sparkbmf; print(sparkbmf)"], tmp_path)
    for output, engine in (("local", []), ("spark", ["--master", "local[2]"])):
        finish(
            [python.with_name("sparkbmf"), "factorize", "in", output, "--rank", 2, *engine],
            tmp_path,
        )
        assert read_result(tmp_path / output) == RESULT
    finish([python.with_name("sparkbmf"), "report", "local"], tmp_path)
    assert (tmp_path / "local/report.html").exists()


def test_the_package_runs_from_a_zip(python, tmp_path):
    package = shutil.make_archive(tmp_path / "package", "zip", ROOT, "sparkbmf")
    nowhere = "spark.executorEnv.XDG_CACHE_HOME=/dev/null/cache"
    job = ROOT / "jobs/factorize.py", "in", "out", "--rank", 2, "--method", "asso", "--tau", 0.6
    submit(
        tmp_path, "--py-files", package, *job, settings=[f"spark.pyspark.python={python}", nowhere]
    )
    assert read_result(tmp_path / "out") == RESULT


def test_the_estimator_works_on_spark_connect(tmp_path):
    write(tmp_path / "in", LISTS)
    log = finish([sys.executable, "-c", CONNECT], tmp_path, PYSPARK_PYTHON=sys.executable)
    assert f"patterns {RESULT[0]}" in log
    assert f"factors {list(RESULT[1].values())}" in log
