"""The paper's comparison: how well codes of rank 30 cluster COIL20 and ORL, clean and corrupted.

python benchmarks/nmf_accuracy.py DATA [--seeds 10] [--methods NAME ...]
"""

import argparse
import logging
import warnings

import numpy as np
from harness import print_header, print_line
from nmf_data import corrupted, images
from nmf_deep import deep_semi_nmf
from sklearn.decomposition import NMF
from sklearn.preprocessing import normalize

from sparkbmf import GraphNMF
from sparkbmf.nmf.metrics import clustering_scores, hoyer_sparsity

RANK = 30
LAYERS = (100, RANK)


def ours(**options):
    return lambda X, seed: with_basis(GraphNMF(RANK, **options, seed=seed), X)


def peer(prepare, **options):
    return lambda X, seed: with_basis(NMF(RANK, **options, random_state=seed), prepare(X))


def deep(alpha):
    return lambda X, seed: (deep_semi_nmf(X, LAYERS, seed, alpha), None)


def with_basis(model, X):
    return model.fit_transform(X), model.components_


METHODS = {
    "scikit-learn": peer(np.asarray),
    "scikit-learn, random start": peer(np.asarray, init="random"),
    "scikit-learn, unit rows": peer(normalize),
    "NMF": ours(loss="squared", graphs="none", scaling="none"),
    "L21-NMF": ours(graphs="none"),
    "GNMF": ours(loss="squared", graphs="neighbour"),
    "SGNMF": ours(loss="squared", graphs="neighbour", l1=0.01),
    "LGNMF": ours(loss="squared", graphs="lowrank"),
    "L21-MGNMF (defaults)": ours(),
    "L21, neighbour graph alone": ours(graphs="neighbour"),
    "L21, heat graph, alpha 1000": ours(graphs="heat", neighbours=3, alpha=1000),
    "L21-MGNMF, one pyramid level": ours(image_shape="32x32", pyramid=1),
    "L21-MGNMF as in the paper": ours(
        alpha=0.01,
        image_shape="32x32",
        pyramid=1,
        solver="multiplicative",
        max_passes=2000,
        tolerance=0,
    ),
    "Deep Semi-NMF": deep(0),
    "Deep Semi-GNMF": deep(GraphNMF.alpha),
}


def measure(method, X, classes, is_corrupted, seed):
    codes, basis = method(corrupted(X, seed) if is_corrupted else X, seed)
    scores = clustering_scores(codes, classes, seed)
    sparsity = np.nan if basis is None else hoyer_sparsity(basis).mean()
    return scores["accuracy"], scores["nmi"], sparsity


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS, metavar="NAME")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable()
    sets = [(*images(arguments.data, n), bad) for n in ("coil20", "orl") for bad in (False, True)]

    print("Accuracy ± its standard deviation (NMI), and the basis's sparsity on clean data, in %")
    print_header("Method", "COIL20", "corrupted", "ORL", "corrupted", "Sparsity")
    for name in arguments.methods:
        seeds = range(arguments.seeds)
        runs = 100 * np.array([[measure(METHODS[name], *s, seed) for seed in seeds] for s in sets])
        cells = [f"{r[:, 0].mean():.1f} ± {r[:, 0].std():.1f} ({r[:, 1].mean():.0f})" for r in runs]
        sparsity = f"{runs[::2, :, 2].mean():.0f}".replace("nan", "")
        print_line(name, *cells, sparsity)


if __name__ == "__main__":
    main()
