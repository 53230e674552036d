"""Time `sparkbmf convert` on a CSV file of pairs, beside pyarrow's own read and write.

python benchmarks/convert.py [--pairs 20000000] [--repeats 3]
"""

import argparse
import os
import tempfile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from harness import print_header, print_line, run_command, run_peer
from pyarrow import csv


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=20_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print_header("ids", "file, MB", "pyarrow, seconds", "MB", "ours, seconds", "MB", "ratio")
    for ids in ("numbers, in row order", "names, shuffled"):
        with tempfile.TemporaryDirectory() as folder:
            source = f"{folder}/pairs.csv"
            write_pairs(source, options.pairs, ids.startswith("names"))
            runs = [
                (
                    *run_peer("csv_to_parquet", source, f"{folder}/peer{run}")[:2],
                    *run_command("convert", source, f"{folder}/ours{run}")[:2],
                )
                for run in range(options.repeats)
            ]
            medians = np.median(runs, axis=0)
            print_line(ids, os.path.getsize(source) >> 20, *medians, medians[2] / medians[0])


if __name__ == "__main__":
    main()
