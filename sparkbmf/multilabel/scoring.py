"""What every model offers: scores for a run of rows. Scores are never held for all rows."""

from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import expit, logit

from sparkbmf.blocks.features import Matrix as Features
from sparkbmf.blocks.rows import Csr
from sparkbmf.jit import kernel

_SCORES_AT_ONCE = 1 << 20
_FEW_BEST = 64  # up to here, keeping the best by insertion beats sorting the row


class Scorer(Protocol):
    @property
    def n_labels(self) -> int: ...

    def scores(self, features: Features) -> np.ndarray:
        """Rows x labels in float32, from scaled features; the higher, the likelier."""

    def to_probability(self, scores: np.ndarray) -> np.ndarray: ...

    def from_probability(self, probability: float) -> float: ...


class Frequencies(NamedTuple):
    """The trivial model: every row gets the most frequent labels."""

    rates: np.ndarray

    @property
    def n_labels(self) -> int:
        return len(self.rates)

    def scores(self, features: Features) -> np.ndarray:
        return np.tile(logit(self.rates).astype(np.float32), (features.shape[0], 1))

    def to_probability(self, scores: np.ndarray) -> np.ndarray:
        return expit(scores)

    def from_probability(self, probability: float) -> float:
        return float(logit(probability))


def rows_at_once(n_labels: int) -> int:
    return min(max(_SCORES_AT_ONCE // n_labels, 16), 2048)


def cells_of(sets: Csr) -> tuple[np.ndarray, np.ndarray]:
    """Row and column numbers, to index a dense matrix with."""
    return np.repeat(np.arange(sets.n_sets), sets.lengths), sets.indices


def at_least(scores: np.ndarray, threshold: float) -> Csr:
    """Each row's labels that reach the threshold."""
    rows, labels = np.divmod(np.flatnonzero(scores >= np.float32(threshold)), scores.shape[1])
    return Csr.from_lengths(np.bincount(rows, minlength=len(scores)), labels)


def best_labels(scores: np.ndarray, top: int) -> np.ndarray:
    """Each row's `top` labels, best first, and the lowest label first on a tie."""
    if top > _FEW_BEST:
        return np.argsort(-scores, axis=1, kind="stable")[:, :top]
    best = np.empty((len(scores), min(top, scores.shape[1])), np.int64)
    _keep_best(scores, best)
    return best


@kernel
def _keep_best(scores: np.ndarray, best: np.ndarray) -> None:
    top = best.shape[1]
    for row in range(len(scores)):
        line, kept, lowest_kept = scores[row], best[row], np.float32(0)
        for label in range(len(line)):
            if label < top or line[label] > lowest_kept:
                place = min(label, top - 1)
                while place > 0 and line[kept[place - 1]] < line[label]:
                    kept[place] = kept[place - 1]
                    place -= 1
                kept[place] = label
                lowest_kept = line[kept[min(label, top - 1)]]
