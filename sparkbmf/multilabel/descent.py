"""Gradient descent on the rows of one block."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparkbmf.blocks.features import Matrix as Features
from sparkbmf.blocks.products import add_squares, add_transposed
from sparkbmf.blocks.rows import places_among
from sparkbmf.jit import kernel
from sparkbmf.multilabel.examples import Draws, Examples
from sparkbmf.multilabel.network import Targets, Weights, gradients

_RATE = 2e-3  # of RMSProp
_MEMORY = 0.99
_INPUT_RATE = 0.2  # of AdaGrad
_FEATURE_DROPOUT = 0.3  # relative to that of the hidden units, where there are any
# Of fewer features than this, a smaller share is dropped, since no other may stand in for one. They
# also need more steps, since a step moves fewer weights.
_MANY_FEATURES = 100
_SAMPLED_LABELS = 256
_FEWEST_STEPS, _STEPS_FOR_FEW_FEATURES = 12, 48  # in a round, so that small data gets on
_MOST_ROWS = 50_000  # in a round, so that blocks do not drift apart and tuning sees enough rounds


class Lessons(NamedTuple):
    """A block, with its rows' Boolean factors."""

    examples: Examples
    factors: Targets

    def take(self, rows: np.ndarray) -> "Lessons":
        factors = Targets(self.factors.ones.take(rows), self.factors.unknown.take(rows))
        return Lessons(self.examples.take(rows), factors)


class Trainee(NamedTuple):
    weights: Weights
    # The sizes of past gradients, which scale the steps. `inputs` has one number per feature, so
    # that a step costs only as much as the features that its rows have.
    squares: Weights
    steps: int

    @classmethod
    def fresh(cls, weights: Weights) -> "Trainee":
        squares = Weights(*map(np.zeros_like, (weights.inputs[:, 0], *weights[1:])))
        return cls(weights, squares, 0)

    def copy(self) -> "Trainee":
        weights, squares = (Weights(*map(np.copy, arrays)) for arrays in self[:2])
        return Trainee(weights, squares, self.steps)


class Round(NamedTuple):
    trainee: Trainee
    rows: Draws
    dropout: float
    seed: int
    number: int


def descend(block: Lessons, task: Round) -> Trainee:
    """A round on one block."""
    trainee, (start, stop) = task.trainee.copy(), task.rows.bounds(block.examples)
    batch_size = int(np.clip(2 ** np.round(np.log2(2 * np.sqrt(stop - start + 1))), 32, 256))
    rng = np.random.default_rng([task.seed, task.number, int(block.examples.draws[0] * 2**53)])
    rows = start + _rows_of_round(stop - start, batch_size, task)
    rng.shuffle(rows)
    for first in range(0, len(rows), batch_size):
        trainee = _step(trainee, block.take(rows[first : first + batch_size]), task.dropout, rng)
    return trainee


def _step(trainee: Trainee, batch: Lessons, dropout: float, rng: np.random.Generator) -> Trainee:
    """It changes the trainee's arrays in place."""
    labels, targets = sample_labels(batch.examples, len(trainee.weights.label_bias), rng)
    weights, squares = trainee.weights.for_labels(labels), trainee.squares.for_labels(labels)
    feature_dropout = dropout * (_FEATURE_DROPOUT if weights.is_neural else 1)
    feature_dropout *= min(len(weights.inputs) / _MANY_FEATURES, 1)
    features = _drop_features(batch.examples.features, feature_dropout, rng)
    kept = _dropout_mask((features.shape[0], len(weights.factors)), dropout, rng)
    gradient = gradients(weights, features, targets, batch.factors, kept)

    _adagrad(weights.inputs, features, gradient.inputs, squares.inputs)
    steps = trainee.steps + 1
    rate = np.float32(_RATE * np.sqrt(1 - _MEMORY**steps))
    for array, slopes, past in zip(weights[1:], gradient[1:], squares[1:], strict=True):
        _rmsprop(array.reshape(-1), slopes.reshape(-1), past.reshape(-1), rate)
    for whole, part in ((trainee.weights, weights), (trainee.squares, squares)):
        whole.decoder[labels], whole.label_bias[labels] = part.decoder, part.label_bias
    return trainee._replace(steps=steps)


def sample_labels(
    batch: Examples, n_labels: int, rng: np.random.Generator
) -> tuple[np.ndarray | slice, Targets]:
    """Of many labels, a step needs those that are on in its rows, and a sample of the others.

    The sample is weighted to stand for them all, so on average the gradient is the full one.
    """
    is_on = np.bincount(batch.ones.indices, minlength=n_labels) > 0
    others = np.flatnonzero(~is_on)
    if len(others) < 4 * _SAMPLED_LABELS:
        return slice(None), Targets(batch.ones, batch.unknown)
    importance = is_on.astype(np.float32)
    importance[rng.choice(others, _SAMPLED_LABELS, replace=False)] = len(others) / _SAMPLED_LABELS
    labels = np.flatnonzero(importance)
    numbers = places_among(labels, n_labels)
    ones, unknown = batch.ones.renumbered(numbers), batch.unknown.renumbered(numbers)
    return labels, Targets(ones, unknown, importance[labels])


def _rows_of_round(n_rows: int, batch_size: int, task: Round) -> np.ndarray:
    """The next stretch: one pass, but more of a small block and less of a large one."""
    n_features = len(task.trainee.weights.inputs)
    steps = np.interp(n_features, [0, _MANY_FEATURES], [_STEPS_FOR_FEW_FEATURES, _FEWEST_STEPS])
    size = min(max(n_rows, round(steps) * batch_size), _MOST_ROWS) if n_rows else 0
    return (np.arange(size) + task.number * size) % n_rows


def _dropout_mask(shape: tuple[int, ...], dropout: float, rng: np.random.Generator) -> np.ndarray:
    dropped = round(256 * dropout)  # of the 256 values of a random byte
    size = int(np.prod(shape))
    random_bytes = rng.bit_generator.random_raw(size // 8 + 1).view(np.uint8)[:size]
    return (random_bytes >= dropped).reshape(shape) * np.float32(256 / (256 - dropped))


def _drop_features(features: Features, dropout: float, rng: np.random.Generator) -> Features:
    if isinstance(features, np.ndarray):
        return features * _dropout_mask(features.shape, dropout, rng)
    values = features.data * _dropout_mask(features.data.shape, dropout, rng)
    return sparse.csr_array((values, features.indices, features.indptr), features.shape)


def _adagrad(
    inputs: np.ndarray, features: Features, d_first: np.ndarray, squares: np.ndarray
) -> None:
    add_squares(squares, features, np.einsum("ij,ij->i", d_first, d_first) / d_first.shape[1])
    # Adding the mean keeps a rare feature from taking a huge step on the word of one row.
    rates = _INPUT_RATE / np.sqrt(squares + (squares.mean() + 1e-12))
    add_transposed(inputs, features, d_first, -rates)


@kernel(fastmath=True)
def _rmsprop(
    weights: np.ndarray, gradient: np.ndarray, squares: np.ndarray, rate: np.float32
) -> None:
    old, new, floor = np.float32(_MEMORY), np.float32(1 - _MEMORY), np.float32(1e-12)
    for at in range(len(weights)):
        squares[at] = old * squares[at] + new * gradient[at] * gradient[at] + floor
        weights[at] -= rate * gradient[at] / np.sqrt(squares[at])
