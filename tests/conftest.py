import os
import sys

import pytest
from hypothesis import HealthCheck, settings

from sparkbmf.cli.main import run
from sparkbmf.engine.local import LocalEngine

os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
os.environ["PYSPARK_PYTHON"] = sys.executable

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        parameters = getattr(item, "callspec", None)
        if "spark" in item.fixturenames or (
            parameters and parameters.params.get("engine") == "spark"
        ):
            item.add_marker(pytest.mark.spark)


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    session = (
        SparkSession.builder.master("local[2]")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.sql.shuffle.partitions", "2")
        .config("spark.sql.warehouse.dir", str(tmp_path_factory.mktemp("warehouse")))
        .config("spark.python.unix.domain.socket.enabled", "true")
        .getOrCreate()
    )
    session.sparkContext.setLogLevel("OFF")
    yield session
    session.stop()


@pytest.fixture(params=["in-process", "spark"])
def engine(request):
    """Each engine in turn. Set `engine.fixed_blocks` to choose the number of blocks."""
    if request.param == "in-process":
        chosen = LocalEngine()
    else:
        from sparkbmf.engine.spark import SparkEngine

        chosen = SparkEngine(request.getfixturevalue("spark"))
    with chosen:
        yield chosen


@pytest.fixture
def cli(capsys):
    """Run a command line in this process; gives (status, standard output, standard error).

    With the `spark` fixture, `--master` runs it in that session.
    """

    def call(*words):
        status = run([str(word) for word in words])
        return status, *capsys.readouterr()

    return call
