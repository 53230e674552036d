"""The search's error beside the peers': boolean_accuracy.py DATA default|high|records|nmf [SET...]

DATA holds SET.parquet, reference.csv (the peers' errors) and best_known.csv (published records).
Every error is recounted here from the factors, with SciPy.
"""

import csv
import sys
import warnings
from itertools import product
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from harness import print_header, print_line, read_matrix, timed
from scipy import sparse
from sklearn.decomposition import NMF

from sparkbmf import BooleanMF

THRESHOLDS = (0.2, 0.35, 0.5, 0.65, 0.8)


def recount(X, U, V):
    covered = sparse.csr_array(U, dtype=bool) @ sparse.csr_array(V, dtype=bool)
    wrong, unknown = covered != (X == 1), X != X
    return wrong.nnz - wrong.multiply(unknown).nnz


def search(X, rank, effort):
    model = BooleanMF(rank, effort=effort)
    seconds, U = timed(lambda: model.fit_transform(X))
    return recount(X, U, model.components_), seconds


def thresholded_nmf(X, rank):
    """Its best error over 25 pairs of thresholds, and the time of the fit alone."""
    model = NMF(rank, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        seconds, W = timed(lambda: model.fit_transform(X))
    scale = np.maximum(model.components_.max(axis=1), 1e-12)
    W, H = W * scale, model.components_ / scale[:, None]
    return min(recount(X, a < W, b < H) for a, b in product(THRESHOLDS, repeat=2)), seconds


def against_targets(lines, effort, *targets):
    print_header("set", "rank", *targets, "ours", "seconds", "")
    for line, X in lines:
        error, seconds = search(X, int(line["rank"]), effort)
        values = [int(line[target]) for target in targets]
        verdict = ("better", "equal", "WORSE")[int(np.sign(error - min(values))) + 1]
        print_line(line["dataset"], line["rank"], *values, error, seconds, verdict)


def against_nmf(lines):
    """We raise the effort until we reach its error, and pay for every try."""
    print_header("set", "rank", "NMF", "seconds", "ours", "seconds", "effort")
    ratios = []
    for line, X in lines:
        target, their_seconds = thresholded_nmf(X, int(line["rank"]))
        our_seconds = 0.0
        for effort in ("low", "normal", "high"):
            error, seconds = search(X, int(line["rank"]), effort)
            our_seconds += seconds
            if error <= target:
                break
        ratios.append(our_seconds / their_seconds)
        print_line(line["dataset"], line["rank"], target, their_seconds, error, our_seconds, effort)
    print(f"Our time over NMF's, geometric mean: {geometric_mean(ratios):.2f}")


def main(folder, mode, *names):
    with Path(folder, "best_known.csv" if mode == "records" else "reference.csv").open() as file:
        wanted = [line for line in csv.DictReader(file) if not names or line["dataset"] in names]
    lines = ((line, read_matrix(Path(folder, f"{line['dataset']}.parquet"))) for line in wanted)
    BooleanMF(3).fit(np.random.default_rng(0).random((3000, 50)) < 0.5)  # warms the kernels
    if mode == "nmf":
        against_nmf(lines)
    elif mode == "default":
        against_targets(lines, "normal", "top_columns", "best_peer")
    else:
        against_targets(lines, "high", "best_known" if mode == "records" else "lowest_seen")


if __name__ == "__main__":
    main(*sys.argv[1:])
