"""Running the product in processes of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pyspark

ROOT = Path(__file__).resolve().parent.parent
SPARK_HOME = Path(pyspark.__file__).parent


def outside_environment():
    """Knows Spark and a bare Python, but neither the checkout nor its venv."""
    settings = {k: v for k, v in os.environ.items() if not k.startswith(("PYSPARK", "PYTHON"))}
    path = f"{sys.base_prefix}/bin{os.pathsep}{os.environ['PATH']}"
    return settings | {"SPARK_HOME": str(SPARK_HOME), "PATH": path, "SPARK_LOCAL_IP": "127.0.0.1"}


def submit_command(master, settings, *arguments):
    loopback = "spark.driver.bindAddress=127.0.0.1", "spark.ui.enabled=false"
    confs = [word for setting in (*loopback, *settings) for word in ("--conf", setting)]
    return [
        str(word)
        for word in (SPARK_HOME / "bin/spark-submit", "--master", master, *confs, *arguments)
    ]


def finish(command, folder, status=0, **settings):
    """Run to the end and return all that it printed."""
    done = subprocess.run(
        [str(word) for word in command],
        cwd=folder,
        env=outside_environment() | settings,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )
    assert done.returncode == status, done.stdout[-5000:]
    return done.stdout


def submit(folder, *arguments, master="local[2]", settings=(), status=0):
    settings = f"spark.pyspark.python={sys.executable}", *settings
    return finish(submit_command(master, settings, *arguments), folder, status)
