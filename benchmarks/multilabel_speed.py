"""Training time, tuning included, and prediction speed, side by side with the peers.

python benchmarks/multilabel_speed.py DATA [--set delicious]

Each peer gets all cores and unit-length rows, tunes C on 20% of the training rows, and is then
trained on all of them. napkinXC runs if it is installed (pip install napkinxc).
"""

import argparse
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from harness import print_header, print_line, timed
from multilabel_data import Split, load
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import normalize

from sparkbmf import FactorClassifier, Glocal
from sparkbmf.blocks.rows import Csr
from sparkbmf.multilabel.metrics import tally

GRID, TOP = (0.3, 1.0, 3.0, 10.0), 5


class Logistic:
    def __init__(self, C: float) -> None:
        # The default solver is faster on these rows than liblinear and newton-cg.
        self.model = OneVsRestClassifier(LogisticRegression(C=C), n_jobs=-1)

    def fit(self, X: Any, Y: np.ndarray) -> "Logistic":
        with warnings.catch_warnings(action="ignore"):  # about labels that are never on
            self.model.fit(_unit_rows(X), Y)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.model.predict_proba(_unit_rows(X))

    def predict_top(self, X: Any, top: int) -> np.ndarray:
        return np.argpartition(-self.predict_proba(X), top)[:, :top]


class NapkinXC:
    """Its probabilistic label tree, which is what it offers by default."""

    def __init__(self, C: float) -> None:
        from napkinxc.models import PLT

        self.folder = tempfile.TemporaryDirectory()
        self.model = PLT(self.folder.name, liblinear_c=C, seed=0)

    def fit(self, X: Any, Y: np.ndarray) -> "NapkinXC":
        self.n_labels = Y.shape[1]
        self.model.fit(_unit_rows(X), [np.flatnonzero(row).tolist() for row in Y])
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        scores = np.zeros((X.shape[0], self.n_labels))
        listed = self.model.predict_proba(_unit_rows(X), top_k=self.n_labels)
        for row, pairs in zip(scores, listed, strict=True):
            labels, values = zip(*pairs, strict=True)
            row[list(labels)] = values
        return scores

    def predict_top(self, X: Any, top: int) -> list:
        return self.model.predict(_unit_rows(X), top_k=top)


def tuned(peer: type) -> Callable[[Split], Any]:
    def fit(rows: Split) -> Any:
        X, X_held, Y, Y_held = train_test_split(*rows, test_size=0.2, random_state=0)
        best = max(GRID, key=lambda C: lrap(peer(C).fit(X, Y).predict_proba(X_held), Y_held))
        return peer(best).fit(*rows)

    return fit


def lrap(scores: np.ndarray, Y: np.ndarray) -> float:
    """Ours equals scikit-learn's, whose slowness would count against the peers' tuning."""
    ones = Csr.from_scipy(sparse.csr_array(Y))
    return tally(scores.astype(np.float32), ones, Csr.empty(len(Y)), 0).metrics()["lrap"]


def _unit_rows(X: Any) -> sparse.csr_matrix:
    return sparse.csr_matrix(normalize(X), dtype=np.float64)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--set", default="delicious")
    arguments = parser.parse_args()
    training, test = load(arguments.data, arguments.set)
    methods: dict[str, Callable[[Split], Any]] = {
        "FactorClassifier": lambda rows: FactorClassifier().fit(*rows),
        "FactorClassifier, max_rounds=3": lambda rows: FactorClassifier(max_rounds=3).fit(*rows),
        "Glocal": lambda rows: Glocal().fit(*rows),
        "One-vs-rest logistic": tuned(Logistic),
    }
    if find_spec("napkinxc"):
        methods["napkinXC"] = tuned(NapkinXC)
    for warm_up in (FactorClassifier(max_rounds=1), Glocal(max_rounds=1), Logistic(1)):
        warm_up.fit(training.X[:500], training.Y[:500, :20]).predict_top(test.X, TOP)

    print_header("method", "training, seconds", "test LRAP", "top 5, rows/s")
    for name, fit in methods.items():
        seconds, model = timed(partial(fit, training))
        fastest = min(timed(partial(model.predict_top, test.X, TOP))[0] for _ in range(3))
        scores = getattr(model, "decision_function", model.predict_proba)(test.X)
        print_line(name, seconds, lrap(scores, test.Y), len(test.Y) / fastest)
