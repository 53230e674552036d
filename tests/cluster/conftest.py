"""Real processes: spark-submit, and a standalone cluster on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import tarfile
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.processes import ROOT, SPARK_HOME, outside_environment, submit_command


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.cluster)


@dataclass
class Cluster:
    url: str
    workers: list
    folder: Path

    def command(self, *arguments):
        """spark-submit as the cluster guide has it, with nothing from the checkout."""
        archive = "--archives", f"{self.folder}/sparkbmf-env.tar.gz#env"
        python = "spark.pyspark.python=./env/python"
        driver = f"spark.pyspark.driver.python={self.folder}/env/python"
        settings = python, driver, "spark.executor.memory=600m"
        return submit_command(
            self.url, settings, *archive, self.folder / "factorize.py", *arguments
        )

    def newest_executor(self):
        """Its process id. A worker's other children may be dead shells, or an earlier job's."""
        parents = ",".join(str(worker.pid) for worker in self.workers)
        return int(subprocess.check_output(["pgrep", "-P", parents, "-nf", "ExecutorBackend"]))


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _start(role, log, ready, *arguments):
    command = [SPARK_HOME / "bin/spark-class", f"org.apache.spark.deploy.{role}", *arguments]
    command += ["--host", "127.0.0.1", "--webui-port", str(_free_port())]
    settings = outside_environment() | {
        "SPARK_DAEMON_MEMORY": "300m",
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
    }
    with log.open("w") as output:
        process = subprocess.Popen(
            command, stdout=output, stderr=output, env=settings, cwd=log.parent
        )
    deadline = time.monotonic() + 120
    while ready not in log.read_text():
        if process.poll() is not None or time.monotonic() > deadline:
            process.kill()
            pytest.fail(log.read_text())
        time.sleep(0.2)
    return process


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    archive = folder / "sparkbmf-env.tar.gz"
    subprocess.run([sys.executable, ROOT / "scripts/pack_env.py", archive], check=True)
    with tarfile.open(archive) as packed:
        packed.extractall(folder / "env", filter="tar")
    shutil.copy(ROOT / "jobs/factorize.py", folder)

    port = _free_port()
    url, started = f"spark://127.0.0.1:{port}", []
    try:
        started.append(_start("master.Master", folder / "master.log", "ALIVE", "--port", str(port)))
        for name in ("one", "two"):
            options = url, "--cores", "1", "--memory", "1g", "--work-dir", os.fspath(folder / name)
            started.append(_start("worker.Worker", folder / f"{name}.log", "registered", *options))
        yield Cluster(url, started[1:], folder)
    finally:
        for process in reversed(started):
            process.terminate()
            process.wait()
        shutil.rmtree(folder, ignore_errors=True)
