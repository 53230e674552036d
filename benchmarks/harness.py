"""What the benchmarks share: timing calls and whole processes, and printing tables."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy import sparse

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(sys.executable).parent


class Run(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the driver's Python
    spark_jobs: int
    output: str


def timed(call: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The median seconds, and the last answer."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        answer = call()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds), answer


def run_python(script: Path | str, *words: Any, spark: str | None = None, **settings: str) -> Run:
    """Run a script in a process of its own, under spark-submit if `spark` names a master."""
    with tempfile.TemporaryDirectory() as folder:
        launcher, peak, events = (Path(folder, name) for name in ("launch.py", "peak", "events"))
        launcher.write_text(_LAUNCHER.format(script=str(script), peak=str(peak)))
        events.mkdir()
        command = [sys.executable]
        if spark:
            confs = (*_SPARK_SETTINGS, f"spark.eventLog.dir={events}")
            command = [BIN / "spark-submit", "--master", spark, "--driver-memory", "6g"]
            command += [word for conf in confs for word in ("--conf", conf)]
        own = {"PATH": f"{BIN}:{os.environ['PATH']}", "SPARK_LOCAL_IP": "127.0.0.1", **settings}
        command = [str(word) for word in (*command, launcher, *words)]
        seconds, done = timed(
            lambda: subprocess.run(command, env=os.environ | own, capture_output=True, text=True)
        )
        if done.returncode:
            raise RuntimeError(f"{script} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        logs = "".join(log.read_text() for log in events.iterdir())
        jobs = logs.count('"Event":"SparkListenerJobStart"')
        return Run(seconds, int(peak.read_text()) / 1024, jobs, done.stdout)


def run_command(name: str, *words: Any, spark: str | None = None, **settings: str) -> Run:
    return run_python(ROOT / "jobs" / f"{name}.py", *words, spark=spark, **settings)


def run_peer(name: str, *words: Any, spark: str | None = None) -> Run:
    return run_python(ROOT / "benchmarks/peers" / f"{name}.py", *words, spark=spark)


def read_matrix(path: Path) -> sparse.csr_array:
    """A table in the cells or lists layout, with NaN for unknown cells, without sparkbmf."""
    table = pq.read_table(path)
    if "cols" in table.column_names:
        rows, cols = pc.list_parent_indices(table["cols"]), pc.list_flatten(table["cols"])
    else:
        rows, cols = table["row"], table["col"]
    places = [
        np.unique(ids.to_numpy(), return_inverse=True)[1].astype(np.int32) for ids in (rows, cols)
    ]
    values = table["value"].to_numpy() if "value" in table.column_names else np.ones(len(rows))
    return sparse.csr_array((values.astype(np.float64), places))


def print_header(*names: str) -> None:
    print_line(*names)
    print_line(*["---"] * len(names))


def print_line(*cells: Any) -> None:
    def text(cell: Any) -> str:
        if isinstance(cell, float):
            return f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}"
        return f"{cell:,}" if isinstance(cell, int | np.integer) else str(cell)

    print("| " + " | ".join(map(text, cells)) + " |", flush=True)


_SPARK_SETTINGS: Sequence[str] = (
    "spark.driver.bindAddress=127.0.0.1",
    "spark.ui.enabled=false",
    "spark.python.unix.domain.socket.enabled=true",
    "spark.eventLog.enabled=true",
    "spark.eventLog.compress=false",
    "spark.eventLog.rolling.enabled=false",
)
# VmHWM, because the peak that getrusage reports is inherited from the parent process.
_LAUNCHER = """
import pathlib, runpy
try:
    runpy.run_path({script!r}, run_name="__main__")
finally:
    status = pathlib.Path("/proc/self/status").read_text()
    pathlib.Path({peak!r}).write_text(status.split("VmHWM:")[1].split()[0])
"""
