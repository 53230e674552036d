"""ASSO and MEBF beside PyBMF at rank 20: boolean_speed.py DATA PYTHON_WITH_PYBMF [CUTOFF]

PyBMF is stopped after CUTOFF seconds (120), and that counts as its time. It also checks ASSO's
error against that of the author's C program, on every line of reference.csv that has one.
"""

import csv
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from harness import ROOT, print_header, print_line, read_matrix, run_command, timed
from scipy import sparse

from sparkbmf import BooleanMF

RANK, MEBF_T = 20, 0.85


def theirs(python, X, *settings):
    with tempfile.TemporaryDirectory() as folder:
        sparse.save_npz(f"{folder}/X.npz", X)
        command = [python, ROOT / "benchmarks/peers/pybmf.py", "X.npz", *map(str, settings)]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return float(done.stdout.split()[-1])


def ours(X, method, tau):
    fit = partial(BooleanMF(RANK, method, tau).fit_transform, X)
    fit()
    return timed(fit, 5)[0]


def first_and_second_run(path):
    print_header("method", "first run, seconds", "second run")
    for method in ("search", "asso", "mebf"):
        with tempfile.TemporaryDirectory() as folder:
            options = "--rank", 5, "--method", method
            runs = [
                run_command("factorize", path, f"{folder}/{n}", *options, NUMBA_CACHE_DIR=folder)
                for n in range(2)
            ]
        print_line(method, *(run.seconds for run in runs))


def main(folder, python, cutoff=120):
    with Path(folder, "reference.csv").open() as file:
        lines = [line for line in csv.DictReader(file) if line["asso_error"]]
    matrices = {
        line["dataset"]: read_matrix(Path(folder, f"{line['dataset']}.parquet")) for line in lines
    }
    exact = 0
    for line in lines:
        model = BooleanMF(int(line["rank"]), "asso", float(line["asso_tau"]))
        exact += model.fit(matrices[line["dataset"]]).error_ == int(line["asso_error"])
    print(f"ASSO has the C program's error on {exact} of {len(lines)} lines")

    for method in ("mebf", "asso"):
        print_header(method, "PyBMF, seconds", "ours, ms", "times faster")
        ratios = []
        for line in (line for line in lines if int(line["rank"]) == RANK):
            X, tau = (
                matrices[line["dataset"]],
                float(line["asso_tau"] if method == "asso" else MEBF_T),
            )
            their_seconds, our_seconds = (
                theirs(python, X, method, RANK, tau, cutoff),
                ours(X, method, tau),
            )
            ratios.append(their_seconds / our_seconds)
            print_line(line["dataset"], their_seconds, 1000 * our_seconds, ratios[-1])
        print_line("geometric mean", "", "", geometric_mean(ratios))
    first_and_second_run(Path(folder, "zoo.parquet"))


if __name__ == "__main__":
    main(*sys.argv[1:])
