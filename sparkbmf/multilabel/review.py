"""What the held-out rows say of a trained model: its threshold, its metrics, its correlations."""

from typing import NamedTuple

import numpy as np

from sparkbmf.multilabel.examples import Draws, Examples, TrainingSet
from sparkbmf.multilabel.metrics import Tally, tally_block
from sparkbmf.multilabel.scoring import Frequencies, Scorer, rows_at_once

_CORRELATED_LABELS = 40


class Review(NamedTuple):
    held_out: bool  # or too few rows, and so judged on its training rows
    threshold: float
    tally: Tally
    baseline: Tally  # of ranking labels by their frequency
    frequent_labels: np.ndarray
    correlations: np.ndarray  # of those labels' scores


def review(data: TrainingSet, scorer: Scorer) -> Review:
    threshold, tally = _at_best_threshold(data, scorer)
    _, baseline = _at_best_threshold(data, Frequencies(data.sizes.label_rates))
    frequent = np.argsort(-data.sizes.label_ones, kind="stable")[:_CORRELATED_LABELS]
    products = data.blocks.reduce(_score_products, (scorer, data.held_out, frequent)) / tally.rows
    covariances = products[1:, 1:] - np.outer(products[0, 1:], products[0, 1:])
    return Review(data.cut > 0, threshold, tally, baseline, frequent, correlations(covariances))


def correlations(covariances: np.ndarray) -> np.ndarray:
    """A label whose score never varies correlates with no other."""
    deviations = np.sqrt(np.maximum(covariances.diagonal(), 1e-9))
    scaled = np.clip(covariances / np.outer(deviations, deviations), -1, 1)
    np.fill_diagonal(scaled, 1)
    return scaled


def _at_best_threshold(data: TrainingSet, scorer: Scorer) -> tuple[float, Tally]:
    threshold = data.blocks.reduce(tally_block, (scorer, data.held_out, 0.0)).best_threshold()
    return threshold, data.blocks.reduce(tally_block, (scorer, data.held_out, threshold))


def _score_products(block: Examples, task: tuple[Scorer, Draws, np.ndarray]) -> np.ndarray:
    """S'S, where S is a column of ones and then the scores of `labels`."""
    scorer, rows, labels = task
    products = np.zeros((len(labels) + 1, len(labels) + 1))
    for run in rows.of(block).runs(rows_at_once(scorer.n_labels)):
        scores = np.column_stack([np.ones(run.n_rows), scorer.scores(run.features)[:, labels]])
        products += scores.T @ scores
    return products
