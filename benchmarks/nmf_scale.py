"""The whole `sparkbmf nmf` command with its default graphs, on generated rows of 256 features.

python benchmarks/nmf_scale.py FOLDER [--master 'local[2]'] [--rows N ...]

FOLDER keeps the generated input between runs.
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import print_header, print_line, run_command
from nmf_data import write_mixtures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--master")
    parser.add_argument("--rows", type=int, nargs="+", default=[50_000, 500_000])
    arguments = parser.parse_args()
    print_header("rows", "seconds", "passes", "neighbour recall", "objective", "MB")
    for n_rows in arguments.rows:
        source = arguments.folder / f"mixtures-{n_rows}"
        if not source.exists():
            write_mixtures(source, n_rows)
        with TemporaryDirectory() as folder:
            model = Path(folder, "model")
            run = run_command("nmf", source, model, "--rank", 30, spark=arguments.master)
            metrics = json.loads((model / "manifest.json").read_text())["metrics"]
        figures = metrics["passes"], metrics["neighbour_recall"], f"{metrics['objective'][-1]:.7g}"
        print_line(n_rows, run.seconds, *figures, run.megabytes)


if __name__ == "__main__":
    main()
