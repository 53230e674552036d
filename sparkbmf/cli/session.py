"""Choosing the engine for a command, and starting Spark where it is needed."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sparkbmf.cli.command import Call, RunOptions
from sparkbmf.engine.base import Engine
from sparkbmf.engine.files import is_remote
from sparkbmf.engine.local import LocalEngine
from sparkbmf.errors import InputError, JobError
from sparkbmf.progress import log

# For a session of our own, and only where the user has set nothing.
_TUNING = {
    "spark.sql.legacy.parquet.nanosAsLong": "true",  # pandas' timestamps, in fields that we skip
    "spark.sql.execution.arrow.maxRecordsPerBatch": "200000",
    "spark.sql.inMemoryColumnarStorage.compressed": "false",
}


@contextmanager
def open_engine(call: Call) -> Iterator[Engine]:
    run = call.options(RunOptions)
    submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    locations = [*call.paths.values(), *map(call.given.get, ("init", "columns", "edges"))]
    remote = any(isinstance(path, str) and is_remote(path) for path in locations)
    if submitted or remote or run.master or call.given.get("table"):
        with _spark_engine(call, run, submitted) as engine:
            yield engine
    else:
        with LocalEngine(run.blocks) as engine:
            yield engine


@contextmanager
def _spark_engine(call: Call, run: RunOptions, submitted: bool) -> Iterator[Engine]:
    from pyspark.sql import SparkSession

    from sparkbmf.engine.spark import SparkEngine

    if running := SparkSession.getActiveSession():
        with SparkEngine(running, run.blocks) as engine:
            yield engine
        return

    is_local = not submitted and re.fullmatch(r"local(\[.*\])?", run.master or "")
    builder = SparkSession.builder.config(
        map=(_local_defaults() if is_local else {}) | call.spark_conf
    )
    if submitted and run.master:
        log.warning("Ignoring master %s: spark-submit has chosen the master", run.master)
    elif not submitted:
        if run.master and run.master.startswith("sc:"):
            raise InputError("jobs need classic Spark: on Spark Connect, use sparkbmf.ml")
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        builder = builder.appName(f"sparkbmf {call.command}")
        builder = builder.config("spark.ui.showConsoleProgress", "false")
        builder = builder.master(run.master) if run.master else builder
    try:
        session = builder.getOrCreate()
    except Exception as error:
        cause = " ".join(str(error).splitlines()[:2])
        raise JobError(f"Spark did not start (it needs Java 17 or later): {cause}") from error
    try:
        given = session.sparkContext.getConf()
        if not given.contains("spark.log.level"):
            session.sparkContext.setLogLevel("WARN" if submitted else "OFF")
        for key, value in _TUNING.items():
            if not given.contains(key):
                session.conf.set(key, value)
        with SparkEngine(session, run.blocks) as engine:
            yield engine
    finally:
        session.stop()


def _local_defaults() -> dict[str, Any]:
    """Nobody else sized this JVM, and nobody else needs to reach it."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return {
        "spark.driver.memory": f"{max(memory // 4 >> 20, 1024)}m",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
    }
