"""Test LRAP of both models beside the peers', and the ablations, as Markdown tables.

python benchmarks/multilabel_accuracy.py DATA [factors glocal variants laplacians] [--seeds N]
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from harness import print_header, print_line
from multilabel_data import Split, load, peers, settings

from sparkbmf import FactorClassifier, Glocal
from sparkbmf.blocks.features import to_vectors
from sparkbmf.blocks.rows import Csr
from sparkbmf.engine.local import LocalEngine
from sparkbmf.estimators.inputs import as_matrix
from sparkbmf.multilabel.factors import default_rank
from sparkbmf.multilabel.training import train

Fit = Callable[[Split, int], FactorClassifier | Glocal]


def fit(estimator: type, rows: Split, seed: int, **options: object) -> FactorClassifier | Glocal:
    return estimator(seed=seed, **options).fit(*rows)


def at_a_quarter(rows: Split, seed: int) -> FactorClassifier | Glocal:
    return fit(FactorClassifier, rows, seed, rank=rows.Y.shape[1] // 4)


def on_frequent_labels(rows: Split, seed: int, **options: object) -> FactorClassifier:
    """The control: one factor for each of the most frequent labels, and no factorization."""
    with LocalEngine() as engine:
        matrix = as_matrix(engine, rows.Y, extra=pa.table({"features": to_vectors(rows.X)}))
        frequent = np.argsort(-matrix.column_ones, kind="stable")[: default_rank(matrix.n_cols)]
        patterns = Csr.from_lengths(np.ones(len(frequent)), frequent)
        saved = train(matrix, FactorClassifier(seed=seed, **options), patterns=patterns)
    return FactorClassifier.from_saved(saved)


TABLES: dict[str, dict[str, Fit]] = {
    "factors": {"Default": partial(fit, FactorClassifier), "Rank L/4": at_a_quarter},
    "glocal": {"GLOCAL": partial(fit, Glocal)},
    "variants": {
        "Frequent labels": on_frequent_labels,
        "Linear": partial(fit, FactorClassifier, learner="linear"),
        "OR": partial(fit, FactorClassifier, decoder="or"),
        "OR, frequent labels": partial(on_frequent_labels, decoder="or"),
    },
    "laplacians": {
        "Off": partial(fit, Glocal, global_weight=0, local_weight=0),
        "On": partial(fit, Glocal),
        "Weights x 1000": partial(fit, Glocal, global_weight=1, local_weight=0.01),
    },
}


def print_table(data: Path, fits: dict[str, Fit], n_seeds: int, only: list[str] | None) -> None:
    print_header("Set", *fits, "Logistic", "GLOCAL authors", "Best peer")
    for name, setting in settings(data):
        if only and name not in only:
            continue
        training, test = load(data, name, setting)
        scores = [
            [f(training, seed).score(*test) for seed in range(n_seeds)] for f in fits.values()
        ]
        known = peers(data, name, setting)
        best = max(known, key=known.__getitem__)
        cells = [
            name + setting.removeprefix("train").replace("_", ", "),
            *(f"{np.mean(runs):.4f}" + f" ± {np.std(runs):.4f}" * (n_seeds > 1) for runs in scores),
            *(str(known.get(peer, "")) for peer in ("one-vs-rest logistic", "GLOCAL authors code")),
            f"{known[best]} ({best})",
        ]
        print_line(*cells)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--sets", nargs="*")
    arguments = parser.parse_args()
    for table in arguments.tables:
        print_table(arguments.data, TABLES[table], arguments.seeds, arguments.sets)
