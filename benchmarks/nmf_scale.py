"""The whole `sparkbmf nmf` command with its default graphs, on generated rows of 256 features.

python -m benchmarks.nmf_scale FOLDER [--rows N ...] [-- FLAGS OF THE COMMAND]

FOLDER keeps the generated input between runs.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.nmf_data import write_mixtures


def measure(source, flags):
    with TemporaryDirectory() as folder:
        output = Path(folder, "model")
        command = [sys.executable, "-m", "sparkbmf", "nmf", source, output, "--rank", "30", *flags]
        started = time.perf_counter()
        subprocess.run(command, check=True, env=os.environ | {"SPARK_LOCAL_IP": "127.0.0.1"})
        return time.perf_counter() - started, json.loads((output / "manifest.json").read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("flags", nargs="*")
    parser.add_argument("--rows", type=int, nargs="+", default=[50_000, 500_000])
    arguments = parser.parse_intermixed_args()
    print("| Engine | Rows | Seconds | Passes | Neighbour recall | Objective | Python's peak, GB |")
    for n_rows in arguments.rows:
        source = arguments.folder / f"mixtures-{n_rows}"
        if not source.exists():
            write_mixtures(source, n_rows)
        seconds, manifest = measure(source, arguments.flags)
        metrics = manifest["metrics"]
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6  # of any run so far
        print(
            f"| {manifest['engine']} | {n_rows:,} | {seconds:.1f} | {metrics['passes']} "
            f"| {metrics['neighbour_recall']:.3f} | {metrics['objective'][-1]:.7g} | {peak:.1f} |"
        )


if __name__ == "__main__":
    main()
