"""Every feature through every interface, at two sizes, beside the floor of reading the input.

Each figure is a whole process, which reads Parquet and, where the feature has one, writes or
computes its output. The floor is a process that only reads: with pyarrow, or with Spark.
"""

import argparse
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import ROOT, print_header, print_line, run_command, run_python
from pyarrow import csv

from sparkbmf.blocks.features import to_vectors
from sparkbmf.blocks.rows import Csr
from sparkbmf.boolean.planted import Planted, PlantedOptions

RANK, SEED = 20, 11
# Rows at the larger size, and the other options of `generate`.
SHAPES = {
    "tall": (300_000, "--cols 2000 --rank 24"),
    "wide": (100_000, "--cols 2000000 --rank 60 --noise 8"),
    "dense": (50_000, "--cols 200 --rank 24 --pattern-size 30 --factors-per-row 4"),
    "skewed": (200_000, "--cols 50000 --rank 24 --factors-per-row 0.2 --noise 12"),
    "strings": (200_000, "--cols 5000 --rank 24 --names --layout lists"),
    "examples": (20_000, None),
}
# In an order in which each finds the model that it needs.
BOOLEAN = {
    "asso": f"factorize IN MODEL --rank {RANK} --method asso --tau 0.6",
    "mebf": f"factorize IN MODEL --rank {RANK} --method mebf",
    "search": f"factorize IN MODEL --rank {RANK}",
    "transform": "transform MODEL IN OUT",
    "report": "report MODEL",
    "convert": "convert CSV OUT",
}
LEARNING = {
    "nmf": f"nmf IN MODEL --rank {RANK}",
    "glocal": "train IN MODEL --model glocal",
    "factors": "train IN MODEL",
    "predict": "predict MODEL IN OUT",
    "evaluate": "evaluate MODEL IN",
}
INTERFACES = ("cli", "python", "spark-submit", "ml")


def make_input(path, shape, rows):
    if SHAPES[shape][1]:
        run_command("generate", path, "--rows", rows, *SHAPES[shape][1].split(), "--seed", SEED)
    elif not path.exists():
        # Features and labels are the two halves of one planted matrix.
        options = PlantedOptions(rows, 1200, 40, pattern_size=24, dropout=0.4, noise=10, seed=SEED)
        matrix = Planted.draw(options).matrices(range(rows))[1]
        features = to_vectors(matrix[:, 200:].astype(np.float32))
        labels = Csr.from_scipy(matrix[:, :200]).to_arrow()
        pq.write_table(
            pa.table({"row": np.arange(rows), "features": features, "labels": labels}), path
        )
    if shape == "tall":
        csv.write_csv(pq.read_table(path), f"{path}.csv")


def measure(feature, interface, path):
    """One run, or None where the interface does not have the feature."""
    spark = "local[2]" if interface in ("spark-submit", "ml") else None
    places = {
        "IN": path,
        "CSV": f"{path}.csv",
        "MODEL": f"{path}.{interface}",
        "OUT": f"{path}.out",
    }
    if feature == "convert" and not Path(places["CSV"]).exists():
        return None
    words = (BOOLEAN | LEARNING).get(feature, "").split()
    shutil.rmtree(places["MODEL" if words[1:3] == ["IN", "MODEL"] else "OUT"], ignore_errors=True)
    if feature in ("floor", "load") or interface in ("python", "ml"):
        if feature in ("report", "convert"):
            return None
        script = ROOT / "benchmarks/interfaces_call.py"
        return run_python(script, feature, bool(spark), path, places["MODEL"], RANK, spark=spark)
    return run_command(*(places.get(word, word) for word in words), spark=spark)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--features", nargs="+", choices=["load", *BOOLEAN, *LEARNING])
    options = parser.parse_args()
    options.scratch.mkdir(parents=True, exist_ok=True)
    print_header(
        "input", "interface", "feature", "seconds", "at 10x", "times the floor", "MB", "Spark jobs"
    )
    for shape, interface in product(options.shapes, options.interfaces):
        sizes = SHAPES[shape][0] // 10, SHAPES[shape][0]
        paths = [options.scratch / f"{shape}-{rows}" for rows in sizes]
        for path, rows in zip(paths, sizes, strict=True):
            make_input(path, shape, rows)
        floor = measure("floor", interface, paths[1]).seconds
        features = [
            *(["load"] * (interface in ("cli", "spark-submit"))),
            *(LEARNING if shape == "examples" else BOOLEAN),
        ]
        for feature in features:
            if feature in (options.features or features):
                small, large = (measure(feature, interface, path) for path in paths)
                if large:
                    times = small.seconds, large.seconds, large.seconds / floor
                    print_line(shape, interface, feature, *times, large.megabytes, large.spark_jobs)


if __name__ == "__main__":
    main()
