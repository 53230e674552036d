"""Multi-label metrics, as sums that add up over blocks.

An unknown cell counts for nothing: it takes no place in its row's ranking, and is neither a hit nor
a miss. Rows without a known one are left out of the ranking metrics. Ties go as in scikit-learn.
"""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from sparkbmf.blocks.rows import Csr
from sparkbmf.engine.base import add
from sparkbmf.jit import kernel
from sparkbmf.multilabel.examples import Draws, Examples
from sparkbmf.multilabel.scoring import Scorer, cells_of, rows_at_once

CUTOFFS = (1, 3, 5)
Metrics = dict[str, Any]  # numbers, and None for a metric that no row defines

# The thresholds that are tried: log-odds of ±16 span every probability that matters.
_BINS_PER_UNIT = 256
_LOWEST_SCORE = -16
_BINS = -2 * _LOWEST_SCORE * _BINS_PER_UNIT


class Tally(NamedTuple):
    rows: int
    sums: dict[str, float]  # of each ranking metric, over the rows where it is defined
    counts: dict[str, int]  # of those rows
    ones: np.ndarray  # for each label
    chosen: np.ndarray
    hits: np.ndarray
    cells_by_score: np.ndarray  # histograms of the known cells
    ones_by_score: np.ndarray

    def metrics(self) -> Metrics:
        ranking = {name: self.sums[name] / n if n else None for name, n in self.counts.items()}
        errors = (self.ones + self.chosen - 2 * self.hits).sum()
        return ranking | {
            "hamming_loss": float(errors / max(self.cells_by_score.sum(), 1)),
            "micro_f1": float(_f1(self.hits.sum(), self.chosen.sum(), self.ones.sum())),
            "macro_f1": float(_f1(self.hits, self.chosen, self.ones).mean()),
            "rows": self.rows,
            "ranked_rows": self.counts["lrap"],
        }

    def best_threshold(self) -> float:
        """The score at which micro-F1 is highest; the middle one, where several are as good."""
        f1 = _f1(_from_top(self.ones_by_score), _from_top(self.cells_by_score), self.ones.sum())
        best = np.flatnonzero(f1 == f1.max())
        return float(best[len(best) // 2] / _BINS_PER_UNIT + _LOWEST_SCORE)

    def merit(self) -> float:
        """What tuning maximises: the mean of LRAP and of the average precision over all cells.

        LRAP alone is blind to whether one threshold suits all rows, and is constant for one label.
        """
        precision = _from_top(self.ones_by_score) / np.maximum(_from_top(self.cells_by_score), 1)
        average_precision = precision @ self.ones_by_score / max(self.ones.sum(), 1)
        return float((self.metrics()["lrap"] or 0) + average_precision) / 2


def tally_block(block: Examples, task: tuple[Scorer, Draws, float]) -> Tally:
    scorer, rows, threshold = task
    runs = rows.of(block).runs(rows_at_once(scorer.n_labels))
    return reduce(
        add, (tally(scorer.scores(r.features), r.ones, r.unknown, threshold) for r in runs)
    )


def tally(scores: np.ndarray, ones: Csr, unknown: Csr, threshold: float) -> Tally:
    """The sums for a run of rows. It overwrites the scores of unknown cells."""
    n_rows, n_labels = scores.shape
    scores[cells_of(unknown)] = np.nan  # fails every comparison
    scores_of_ones = scores[cells_of(ones)]
    by_row = _ranking_metrics(scores, ones, n_labels - unknown.lengths)
    return Tally(
        n_rows,
        {name: float(values.sum()) for name, values in by_row.items()},
        {name: len(values) for name, values in by_row.items()},
        np.bincount(ones.indices, minlength=n_labels),
        (scores >= np.float32(threshold)).sum(axis=0, dtype=np.int32).astype(np.int64),
        np.bincount(ones.indices[scores_of_ones >= np.float32(threshold)], minlength=n_labels),
        _histogram(scores.ravel()),
        _histogram(scores_of_ones),
    )


def _ranking_metrics(scores: np.ndarray, ones: Csr, n_known: np.ndarray) -> dict[str, np.ndarray]:
    """Each metric's value for the rows where it is defined."""
    labelled = ones.lengths > 0
    starts, n_ones = ones.indptr[:-1][labelled], ones.lengths[labelled]
    pairs = n_ones * (n_known[labelled] - n_ones)  # of a one and a zero

    # For each one: how many labels, and how many ones, score more than it, and at least as much.
    above, reached, ones_above, ones_reached = _places(scores, ones)

    def row_sums(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, starts)

    def gains(cumulative: np.ndarray) -> np.ndarray:
        """Each row's gain, where `cumulative[p]` is that of the first p places. Ties share it."""
        gained = cumulative.take(reached, mode="clip") - cumulative.take(above, mode="clip")
        return row_sums(gained / (reached - above))

    def ndcg(k: int) -> np.ndarray:
        discounted = np.append(0, np.cumsum(1 / np.log2(np.arange(k) + 2)))
        return gains(discounted) / discounted.take(n_ones, mode="clip")

    lost, clearly_lost = row_sums(reached - ones_reached), row_sums(above - ones_above)
    return {
        "lrap": row_sums(ones_reached / reached) / n_ones,
        **{f"precision_at_{k}": gains(np.arange(k + 1)) / k for k in CUTOFFS},
        **{f"ndcg_at_{k}": ndcg(k) for k in CUTOFFS},
        "ranking_loss": lost / np.maximum(pairs, 1),
        "coverage": np.maximum.reduceat(reached, starts),
        "auc": 1 - (lost + clearly_lost)[pairs > 0] / (2 * pairs[pairs > 0]),
    }


def _f1(hits: np.ndarray, chosen: np.ndarray, ones: np.ndarray) -> np.ndarray:
    return 2 * hits / np.maximum(chosen + ones, 1)


def _from_top(histogram: np.ndarray) -> np.ndarray:
    """How many are in each bin or a higher one."""
    return np.cumsum(histogram[::-1])[::-1]


@kernel
def _places(scores: np.ndarray, ones: Csr) -> np.ndarray:
    places = np.empty((4, len(ones.indices)), np.int64)
    of_ones = np.empty(scores.shape[1], np.float32)
    for row in range(len(scores)):
        start, n_ones = ones.indptr[row], ones.indptr[row + 1] - ones.indptr[row]
        for one in range(n_ones):
            of_ones[one] = scores[row, ones.indices[start + one]]
        for one in range(n_ones):
            at = start + one
            places[0, at], places[1, at] = _count_higher(scores[row], of_ones[one])
            places[2, at], places[3, at] = _count_higher(of_ones[:n_ones], of_ones[one])
    return places


@kernel
def _count_higher(scores: np.ndarray, level: float) -> tuple[int, int]:
    above = reached = 0
    for at in range(len(scores)):
        above += scores[at] > level
        reached += scores[at] >= level
    return above, reached


@kernel
def _histogram(scores: np.ndarray) -> np.ndarray:
    counts = np.zeros(_BINS, np.int64)
    for score in scores:
        if not np.isnan(score):
            counts[int(min(max((score - _LOWEST_SCORE) * _BINS_PER_UNIT, 0), _BINS - 1))] += 1
    return counts
