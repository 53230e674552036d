"""The factor classifier's network: features -> hidden units -> factors -> labels.

    hidden   = relu(features @ inputs + input_bias)     neural learner only
    evidence = hidden @ factors                         one number per Boolean factor, then any free
    log-odds of a factor = evidence + factor_bias
    log-odds of a label  = [evidence, relu(evidence)] @ decoder' + label_bias

The decoder starts as the Boolean patterns. Its second half lets the evidence for a factor weigh
differently from the evidence against it. The OR decoder has no weights: a label is as likely as the
likeliest factor whose pattern holds it. Free outputs have no factor: only the decoder reads them.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from sparkbmf.blocks.features import Matrix as Features
from sparkbmf.blocks.products import times
from sparkbmf.blocks.rows import Csr
from sparkbmf.multilabel.scoring import cells_of

FACTOR_LOSS_WEIGHT = 0.1  # beside the loss on the labels
_NEVER = -30.0  # the log-odds, under the OR decoder, of a label in no pattern


class Weights(NamedTuple):
    inputs: np.ndarray  # features x hidden units; x outputs for the linear learner
    input_bias: np.ndarray
    factors: np.ndarray  # hidden units x outputs; empty for the linear learner
    factor_bias: np.ndarray
    decoder: np.ndarray  # labels x 2 * outputs; empty for the OR decoder
    label_bias: np.ndarray

    @property
    def is_neural(self) -> bool:
        return self.factors.size > 0

    @property
    def learns_decoder(self) -> bool:
        return self.decoder.size > 0

    def for_labels(self, labels: np.ndarray | slice) -> "Weights":
        return self._replace(decoder=self.decoder[labels], label_bias=self.label_bias[labels])


class Targets(NamedTuple):
    ones: Csr
    unknown: Csr
    importance: np.ndarray | None = None  # of each column's loss, where that is not 1


class Network(NamedTuple):
    weights: Weights
    patterns: Csr

    @property
    def n_labels(self) -> int:
        return len(self.weights.label_bias)

    def scores(self, features: Features) -> np.ndarray:
        weights = self.weights
        if weights.learns_decoder:
            return _decode(weights, _with_positive_part(_encode(weights, features)[1]))
        scores = np.full((self.n_labels, features.shape[0]), _NEVER, np.float32)
        for pattern, odds in zip(self.patterns.sets(), self.factor_scores(features).T, strict=True):
            scores[pattern] = np.maximum(scores[pattern], odds)
        return np.ascontiguousarray(scores.T)

    def factor_scores(self, features: Features) -> np.ndarray:
        return _factor_odds(self.weights, _encode(self.weights, features)[1])

    def to_probability(self, scores: np.ndarray) -> np.ndarray:
        return expit(scores)

    def from_probability(self, probability: float) -> float:
        return float(logit(probability))


def gradients(
    weights: Weights, features: Features, labels: Targets, factors: Targets, kept: np.ndarray
) -> Weights:
    """Of the log loss on the known labels plus a little of that on the known factors.

    `kept` multiplies the hidden units: dropout. In place of the gradient of `inputs`, which is too
    large to form, comes the matrix that `features.T` would multiply to give it.
    """
    hidden, evidence = _encode(weights, features, kept)
    d_factor_odds = FACTOR_LOSS_WEIGHT * _errors(_factor_odds(weights, evidence), factors)
    d_evidence, d_decoder, d_label_bias = 0 * evidence, weights.decoder, 0 * weights.label_bias
    d_evidence[:, : len(weights.factor_bias)] = d_factor_odds
    if weights.learns_decoder:
        signals = _with_positive_part(evidence)
        d_odds = _errors(_decode(weights, signals), labels)
        d_decoder, d_label_bias = d_odds.T @ signals, d_odds.sum(axis=0)
        d_whole, d_positive = np.hsplit(d_odds @ weights.decoder, 2)
        d_evidence = d_evidence + d_whole + d_positive * (evidence > 0)
    d_first, d_factors = d_evidence, weights.factors
    if weights.is_neural:
        d_factors, d_first = hidden.T @ d_evidence, d_evidence @ weights.factors.T
        d_first *= kept * (hidden > 0)
    d_factor_bias = d_factor_odds.sum(axis=0)
    return Weights(d_first, d_first.sum(axis=0), d_factors, d_factor_bias, d_decoder, d_label_bias)


def _encode(
    weights: Weights, features: Features, kept: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The first layer's output, and the evidence for each factor."""
    first = times(features, weights.inputs)
    first += weights.input_bias
    if not weights.is_neural:
        return first, first
    np.maximum(first, 0, out=first)
    if kept is not None:
        first *= kept
    return first, first @ weights.factors


def _factor_odds(weights: Weights, evidence: np.ndarray) -> np.ndarray:
    return evidence[:, : len(weights.factor_bias)] + weights.factor_bias


def _with_positive_part(evidence: np.ndarray) -> np.ndarray:
    return np.hstack([evidence, np.maximum(evidence, 0)])


def _decode(weights: Weights, signals: np.ndarray) -> np.ndarray:
    odds = signals @ weights.decoder.T
    odds += weights.label_bias
    return odds


def _errors(odds: np.ndarray, targets: Targets) -> np.ndarray:
    """Probability minus truth, and 0 where the truth is unknown. It overwrites `odds`."""
    odds *= 0.5  # the logistic function through tanh, which NumPy runs ten times as fast as expit
    errors = np.tanh(odds, out=odds)
    errors *= 0.5
    errors += 0.5
    errors[cells_of(targets.ones)] -= 1
    errors[cells_of(targets.unknown)] = 0
    if targets.importance is not None:
        errors *= targets.importance
    return errors
