"""Whole commands on large matrices: boolean_scale.py SCRATCH PART [DATA]

PART is svd, als, wide, methods (needs go_human and retail in DATA), auto, warm, cores, billion or
pieces. Generated inputs stay in SCRATCH for the next run.
"""

import json
import os
import shutil
import sys
from contextlib import contextmanager
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from harness import print_header, print_line, run_command, run_peer, timed

from sparkbmf.blocks import packing
from sparkbmf.blocks.layout import Fields
from sparkbmf.engine import wire

SCRATCH = Path(sys.argv[1])
OUT = SCRATCH / "out"
SPARK = "local[2]"
STEPS = "load", "fit", "write"
METHODS = "search", "asso --tau 0.6", "asso", "mebf"


def generated(rows, *options):
    path = SCRATCH / "".join(map(str, ("rows", rows, *options)))
    run_command("generate", path, "--rows", rows, "--cols", 20_000, "--rank", 32, *options)
    return path


def planted(path):
    return json.loads((path / "_manifest.json").read_text())


def factorize(name, path, rank, *options, spark=None):
    shutil.rmtree(OUT, ignore_errors=True)
    run = run_command("factorize", path, OUT, "--rank", rank, *options, spark=spark)
    manifest = json.loads((OUT / "manifest.json").read_text())
    floor = planted(path)["planted_error"] if (path / "_manifest.json").exists() else ""
    steps = (manifest["timings"][step] for step in STEPS)
    figures = run.seconds, *steps, run.megabytes, run.spark_jobs
    print_line(name, spark or "in process", manifest["ones"], *figures, manifest["error"], floor)
    return manifest


def peer(name, *words, spark=None):
    shutil.rmtree(OUT, ignore_errors=True)
    run = run_peer(name, *words, spark=spark)
    figures = run.seconds, *[""] * len(STEPS), run.megabytes, run.spark_jobs
    print_line(name, spark or "in process", "", *figures, "", "")


def svd():
    for path in map(generated, (1_000_000, 5_000_000)):
        peer("svd", path, 32)
        factorize("search", path, 32)


def als():
    factorize("search", generated(1_000_000), 32, spark=SPARK)
    peer("als", generated(1_000_000), OUT, 32, spark=SPARK)


def wide():
    shape = "--cols", 500_000, "--rank", 100, "--factors-per-row", 0.5, "--noise", 5.5
    path = generated(500_000, *shape)
    for method in METHODS:
        factorize(method, path, 100, "--method", *method.split())
    rng = np.random.default_rng(0)
    cols = np.concatenate([rng.choice(500_000, 50_000, replace=False) for _ in range(5)])
    long_rows = pa.table({"row": -1 - np.arange(len(cols)) // 50_000, "col": cols})
    pq.write_table(pa.concat_tables([pq.read_table(path), long_rows]), SCRATCH / "long.parquet")
    factorize("search, 5 rows of 50,000", SCRATCH / "long.parquet", 100)


def methods():
    inputs = [(name, Path(sys.argv[3], f"{name}.parquet"), 50) for name in ("go_human", "retail")]
    for name, path, rank in (*inputs, ("generated", generated(1_000_000), 32)):
        for method, spark in product(METHODS, (None, SPARK)):
            factorize(f"{name}, {method}", path, rank, "--method", *method.split(), spark=spark)


def auto():
    path = generated(1_000_000)
    factorize("rank auto", path, "auto")
    found = {tuple(cols) for cols in pq.read_table(OUT / "patterns")["cols"].to_pylist()}
    known = set(map(tuple, planted(path)["planted_patterns"]))
    print(
        f"{len(found)} patterns, of which {len(found & known)} are among the {len(known)} planted"
    )


def warm():
    """Today, every hundredth row is another row."""
    real = [(Path(sys.argv[3], "delicious.parquet"), 20)] if sys.argv[3:] else []
    today, yesterday = SCRATCH / "today.parquet", SCRATCH / "yesterday"
    for path, rank in (*real, (generated(1_000_000), 32)):
        cells = pq.read_table(path)
        rows, others = cells["row"].to_numpy(), pc.add(cells["row"], 50)
        copies = cells.set_column(0, "row", others).filter(rows % 100 == 50)
        pq.write_table(pa.concat_tables([cells.filter(rows % 100 != 0), copies]), today)
        run_command("factorize", path, yesterday, "--rank", rank, "--overwrite")
        factorize("cold", today, rank)
        changes = factorize("warm", today, rank, "--init", yesterday)["changes"]
        print({kind: len(factors) for kind, factors in changes.items()})


@contextmanager
def one_core():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    yield
    os.sched_setaffinity(0, allowed)


def cores():
    path = generated(5_000_000)
    for _ in range(5):
        factorize("2 cores", path, 32)
        with one_core():
            factorize("1 core", path, 32)


def billion():
    for path in map(generated, (5_000_000, 50_000_000)):
        factorize("search", path, 32, spark=SPARK)
    with one_core():
        factorize("1 core", path, 32, spark="local[1]")


def pieces():
    """Loading cuts each chunk of the input into a piece for every block. What one piece costs."""
    chunk, n_blocks = pq.read_table(generated(1_000_000)).slice(0, 2_000_000), 10_000
    plan = packing.Plan.of(chunk.schema, Fields("row", "col"), n_blocks)

    def there_and_back():
        lines = wire.lines_of(wire.encode(packing.split(chunk, plan), 0))
        return packing.merge([piece.load() for piece in wire.decode(lines)], plan)

    print(f"{timed(there_and_back, 3)[0] / n_blocks * 1e6:.0f} microseconds a piece")


if __name__ == "__main__":
    for method in ("search", "asso", "mebf"):  # warms the kernels
        warm_up = partial(run_command, "factorize", generated(200_000), SCRATCH / f"warm-{method}")
        warm_up("--rank", 2, "--method", method, "--overwrite", "--seed", os.getpid())
    print_header("run", "engine", "ones", "seconds", *STEPS, "MB", "Spark jobs", "error", "planted")
    parts = svd, als, wide, methods, auto, warm, cores, billion, pieces
    {part.__name__: part for part in parts}[sys.argv[2]]()
