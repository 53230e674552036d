"""Time to the same objective: plain NMF beside scikit-learn's, and HALS beside multiplicative.

python benchmarks/nmf_speed.py DATA [--only peer|solvers]
"""

import argparse
import logging
import time
import warnings
from pathlib import Path

import numpy as np
from harness import print_header, print_line, timed
from nmf_data import features, images, mixtures
from scipy import sparse
from sklearn.base import clone
from sklearn.decomposition import NMF

from sparkbmf import GraphNMF

RANK = 30
PLAIN = {"loss": "squared", "graphs": "none", "scaling": "none"}


def timed_fit(model, X):
    time.sleep(0.15)  # until the last fit's BLAS threads have stopped spinning
    return timed(lambda: model.fit_transform(X))


def squared_error(X, codes, basis):
    """Recounted in float64 from the factors, in the same way for both tools."""
    X, codes, basis = (part.astype(np.float64) for part in (X, codes, basis))
    product = ((codes.T @ codes) * (basis @ basis.T)).sum()
    return (X * X).sum() - 2 * (codes * (X @ basis.T)).sum() + product


def time_to_reach(model, X, share_of_goal):
    """The whole time of a fit that stops at the first pass that reaches the goal."""
    reached = np.flatnonzero(share_of_goal <= 1)
    if not len(reached):
        return np.inf
    return timed_fit(clone(model).set_params(max_passes=int(reached[0]) + 1), X)[0]


def beside_scikit_learn(name, X, n_seeds):
    """Both end in local minima that vary with the seed, so the goal is the peer's median."""
    theirs = []
    for seed in range(n_seeds):
        seconds, codes = timed_fit(peer := NMF(RANK, random_state=seed), X)
        theirs.append((seconds, squared_error(X, codes, peer.components_)))
    their_seconds, goal = np.median(theirs, axis=0)
    ours = []
    for seed in range(n_seeds):
        model = GraphNMF(RANK, **PLAIN, seed=seed)
        final = squared_error(X, model.fit_transform(X), model.components_) / goal
        ours.append(
            (time_to_reach(model, X, model.objectives_ / model.objectives_[-1] * final), final)
        )
    seconds, final = np.median(ours, axis=0)
    n_reached = np.isfinite(ours)[:, 0].sum()
    kind = "sparse" if sparse.issparse(X) else "dense"
    size, times = f"{X.shape[0]:,} x {X.shape[1]:,}", (their_seconds, seconds)
    print_line(name, kind, size, *times, their_seconds / seconds, n_reached, f"{final - 1:+.2%}")


def beside_multiplicative(name, X, setting, options):
    slow = GraphNMF(RANK, **options, solver="multiplicative", max_passes=2000, tolerance=0)
    slow_seconds = timed_fit(slow, X)[0]
    fast = GraphNMF(RANK, **options, max_passes=300, tolerance=0).fit(X)
    shares = fast.objectives_ / slow.objectives_[-1]
    seconds = time_to_reach(fast, X, shares)
    passes = (shares > 1).sum() + 1
    print_line(name, setting, slow.n_iter_, slow_seconds, passes, seconds, slow_seconds / seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=["peer", "solvers"])
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable()
    pictures = {name: images(arguments.data, name)[0] for name in ("coil20", "orl")}
    GraphNMF(RANK, max_passes=2).fit(pictures["orl"])  # loads the kernels

    if arguments.only != "solvers":
        print_header("Data", "Kind", "Size", "Theirs, s", "Ours, s", "Ratio", "Reached", "Final")
        sets = pictures | {"mixtures": mixtures(20_000)}
        for name in ("arts", "enron", "corel5k", "bibtex", "delicious"):
            sets[name] = features(arguments.data / "multilabel" / name / "train.parquet")
        for name, X in sets.items():
            beside_scikit_learn(name, X, arguments.seeds)
    if arguments.only != "peer":
        print_header("Data", "Setting", "Steps", "Seconds", "HALS passes", "Seconds", "Ratio")
        for name, X in pictures.items():
            beside_multiplicative(name, X, "NMF", PLAIN)
            beside_multiplicative(name, X, "defaults", {})


if __name__ == "__main__":
    main()
