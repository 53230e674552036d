"""Time `sparkbmf convert` on a CSV file of pairs, beside pyarrow's own read and write.

python benchmarks/convert.py [--pairs 20000000] [--repeats 3]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

PYARROW = """
import sys
from pyarrow import csv, parquet
parquet.write_table(csv.read_csv(sys.argv[1]), sys.argv[2])
"""


def write_pairs(path: str, n_pairs: int, named: bool) -> None:
    """Rows of 20 cells among 20,000 long-tailed columns. Named ids come shuffled and in quotes."""
    random = np.random.default_rng(0)
    schema = pa.schema(dict.fromkeys(["row", "col"], pa.string() if named else pa.int64()))
    with csv.CSVWriter(path, schema) as writer:
        for start in range(0, n_pairs, 1_000_000):
            size = min(1_000_000, n_pairs - start)
            rows = random.integers(0, n_pairs, size) if named else start + np.arange(size)
            ids = [pa.array(rows // 20), pa.array((20_000 * random.random(size) ** 3).astype(int))]
            if named:
                pairs = zip(["user", "item"], ids, strict=True)
                ids = [pc.binary_join_element_wise(p, i.cast("string"), "_") for p, i in pairs]
            writer.write_table(pa.table(ids, schema=schema))


def measure(command: list[str]) -> tuple[float, float]:
    """The seconds and the peak megabytes of a whole process."""
    started = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=20_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print("| Ids | File | pyarrow | `sparkbmf convert` | Ratio |\n|---|---|---|---|---|")
    for ids in ("numbers, in row order", "names, shuffled"):
        with tempfile.TemporaryDirectory() as folder:
            source = f"{folder}/pairs.csv"
            write_pairs(source, options.pairs, ids.startswith("names"))
            peer = [sys.executable, "-c", PYARROW, source]
            ours = [sys.executable, "-m", "sparkbmf", "convert", "--quiet", source]
            runs = [
                (measure([*peer, f"{folder}/peer{run}"]), measure([*ours, f"{folder}/ours{run}"]))
                for run in range(options.repeats)
            ]
            medians = np.median(runs, axis=0)
            cells = " | ".join(f"{seconds:.1f} s, {peak:,.0f} MB" for seconds, peak in medians)
            ratio = medians[1, 0] / medians[0, 0]
            print(f"| {ids} | {os.path.getsize(source) / 2**20:.0f} MB | {cells} | {ratio:.2f} |")


if __name__ == "__main__":
    main()
