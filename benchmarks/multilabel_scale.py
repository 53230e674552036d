"""Train and predict on generated rows with long-tailed features and labels.

python benchmarks/multilabel_scale.py FOLDER [--model glocal] [--master 'local[2]'] [--rows N]

Each command runs as its own process. The memory shown is that Python process's peak, so with
--master it is the driver's, without the JVM and the workers.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import print_header, print_line, run_command
from scipy import sparse

from sparkbmf.blocks.features import to_vectors
from sparkbmf.blocks.rows import Csr

FEATURES, LABELS, TOPICS = 20_000, 5_000, 200
ROWS_PER_PART, TEST_ROWS = 50_000, 20_000


def generate(folder: Path, first_row: int, n_rows: int) -> None:
    """A row has two topics. Each has its own favourite features and labels; the rest is noise."""
    plan = np.random.default_rng(0)
    vocabularies = plan.integers(FEATURES, size=(TOPICS, 400))
    label_sets = plan.permutation(LABELS).reshape(TOPICS, -1)
    folder.mkdir(parents=True)
    for start in range(first_row, first_row + n_rows, ROWS_PER_PART):
        rng, size = np.random.default_rng(start), min(ROWS_PER_PART, first_row + n_rows - start)
        topics = _long_tailed(rng, TOPICS, (size, 2, 1))
        words = vocabularies[topics, _long_tailed(rng, 400, (size, 2, 8))].reshape(size, -1)
        noise = _long_tailed(rng, FEATURES, (size, 24))
        labels = label_sets[topics, _long_tailed(rng, LABELS // TOPICS, (size, 2, 3))]
        fields = {
            "row": np.arange(start, start + size),
            "features": to_vectors(_counts(np.hstack([words, noise]), FEATURES)),
            "labels": Csr.from_scipy(_counts(labels.reshape(size, -1), LABELS)).to_arrow(),
        }
        pq.write_table(pa.table(fields), folder / f"part-{start:09d}.parquet")


def _long_tailed(rng: np.random.Generator, n: int, shape: tuple[int, ...]) -> np.ndarray:
    """Numbers below n, with i about as frequent as 1 / (i + 1)."""
    return ((n + 1) ** rng.random(shape)).astype(np.int64) - 1


def _counts(draws: np.ndarray, width: int) -> sparse.csr_array:
    rows = np.repeat(np.arange(len(draws)), draws.shape[1])
    return sparse.csr_array((np.ones(draws.size), (rows, draws.ravel())), (len(draws), width))


def measure(master: str | None, name: str, *words: object) -> None:
    run = run_command(name, *words, spark=master)
    print_line(name, run.seconds, run.megabytes, run.spark_jobs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="factors")
    parser.add_argument("--master")
    parser.add_argument("--rows", type=int, default=1_000_000)
    arguments = parser.parse_args()
    folder = arguments.folder / str(arguments.rows)
    if not folder.exists():
        generate(folder / "train", 0, arguments.rows)
        generate(folder / "test", arguments.rows, TEST_ROWS)
    model = folder / f"{arguments.model}-{time.time_ns()}"
    print_header("command", "seconds", "MB", "Spark jobs")
    measure(arguments.master, "train", folder / "train", model, "--model", arguments.model)
    measure(arguments.master, "predict", model, folder / "train", f"{model}-predictions")
    scores = run_command("evaluate", model, folder / "test", "--json").output
    print("test LRAP:", json.loads(scores)["lrap"])
