"""The factor classifier (after Wicker, Pfahringer and Kramer, 2012).

The labels are factorized, Y ~ U o V. A network learns U from the features and reaches the labels
through V. In each round every block trains its own copy, and the driver averages the copies.
"""

import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import logit

from sparkbmf.blocks.rows import Csr, RowBlock
from sparkbmf.boolean import BooleanOptions, factorize
from sparkbmf.boolean.assign import BestRule
from sparkbmf.engine.base import Blocks
from sparkbmf.engine.checkpoint import Checkpoint
from sparkbmf.engine.matrix import Matrix
from sparkbmf.errors import InputError
from sparkbmf.multilabel.descent import Lessons, Round, Trainee, descend
from sparkbmf.multilabel.examples import ALL_ROWS, Draws, Examples, Sizes
from sparkbmf.multilabel.network import Network, Targets, Weights
from sparkbmf.multilabel.options import FactorOptions
from sparkbmf.multilabel.tuning import Fitted, Stages

MOST_WEIGHTS = 1 << 26
_MOST_DEFAULT_RANK = 80
_FEW_LABELS = 12
_DEFAULT_INPUT_WEIGHTS = 6_000_000
_ROWS_PER_BLOCK, _VALUES_PER_BLOCK = 250_000, 16_000_000
_PATIENCE = 4
_SMOOTHING = 0.8
_MOST_DROPOUT = 0.85
_SETBACK = 1e-4  # a fall in held-out merit


class Run(NamedTuple):
    trainee: Trainee
    drift: Weights  # the last round's change, which the next carries on: momentum between blocks
    smoothed: Weights  # a running mean over rounds. It is the model: it predicts better.


def default_rank(n_labels: int) -> int:
    return min(max(n_labels // 2, 1), _MOST_DEFAULT_RANK)


def check_size(sizes: Sizes, options: FactorOptions) -> None:
    rank, n_units = options.rank or default_rank(sizes.n_labels), _hidden_units(sizes, options)
    n_outputs = rank + _free_outputs(sizes, options)
    n_weights = sizes.n_features * (n_units or n_outputs)
    n_weights += (n_units + 2 * sizes.n_labels) * n_outputs
    if n_weights > MOST_WEIGHTS:
        raise InputError(
            f"the network would have {n_weights:,} weights, but at most {MOST_WEIGHTS:,} are "
            "supported: lower hidden or rank, or drop the rarest features or labels"
        )


def find_patterns(matrix: Matrix, options: FactorOptions, checkpoint: Checkpoint) -> Csr:
    rank = options.rank or default_rank(matrix.n_cols)
    search = BooleanOptions(rank=rank, effort="low", seed=options.seed)
    return factorize(matrix, search, checkpoint).patterns


def blocks_for(sizes: Sizes) -> int:
    """The result depends on the blocks, so their number must depend on the data alone."""
    return math.ceil(max(sizes.n_rows / _ROWS_PER_BLOCK, sizes.n_stored / _VALUES_PER_BLOCK))


def fit(stages: Stages, options: FactorOptions, patterns: Csr) -> Fitted:
    """Train until the held-out rows stop gaining; then the same rounds again on all rows."""
    data, sizes = stages.data, stages.data.sizes
    rule = BestRule(patterns, BooleanOptions().weights, sizes.n_rows)
    lessons = data.blocks.map(_with_factors, (rule, sizes.n_labels))
    factor_counts = lessons.reduce(_count_factors, patterns.n_sets)
    weights = _starting_weights(sizes, patterns, factor_counts, options)
    start = Run(Trainee.fresh(weights), Weights(*map(np.zeros_like, weights)), weights)

    def dropout_after(merits: np.ndarray) -> float:
        tuned = dropout_for(weights, sizes.n_rows, merits)
        return tuned if options.dropout is None else options.dropout

    def train(run: Run, merits: np.ndarray, rows: Draws = data.training) -> Run:
        task = Round(run.trainee, rows, dropout_after(merits), options.seed, len(merits))
        return _round(lessons, run, task)

    def network(run: Run) -> Network:
        return Network(run.smoothed, patterns)

    search = stages.while_improving("training", start, train, network, _PATIENCE)
    final, merits, n_rounds = search.best, search.merits, search.best_round + 1
    if data.worth_refitting:
        again = stages.repeat(
            "refitting", start, lambda run, done: train(run, merits[:done], ALL_ROWS), n_rounds
        )
        final = network(again)
    history = {
        "rounds": n_rounds,
        "dropout": round(dropout_after(merits[: n_rounds - 1]), 3),
        "held_out_merit": merits.tolist(),
    }
    return Fitted(search.best, final, history)


def _round(lessons: Blocks[Lessons], run: Run, task: Round) -> Run:
    n_blocks, drift = lessons.n_blocks, run.drift
    trainee = lessons.reduce(descend, task)
    if n_blocks > 1:
        # The mean of n copies moves no further than one copy does, so momentum makes up for it.
        mean, squares = (Weights(*(total / n_blocks for total in sums)) for sums in trainee[:2])
        momentum = 1 - n_blocks**-0.5
        old = run.trainee.weights
        drift = Weights(*(momentum * d + m - o for d, m, o in zip(drift, mean, old, strict=True)))
        ahead = Weights(*(m + momentum * d for m, d in zip(mean, drift, strict=True)))
        trainee = Trainee(ahead, squares, trainee.steps // n_blocks)
    past = min(_SMOOTHING, task.number / (task.number + 3))
    pairs = zip(run.smoothed, trainee.weights, strict=True)
    return Run(trainee, drift, Weights(*(past * old + (1 - past) * new for old, new in pairs)))


def dropout_for(weights: Weights, n_rows: int, merits: np.ndarray) -> float:
    """More for fewer rows, and a notch more after each round that made held-out rows worse."""
    kept, fewest_kept = 0.9, 1 - _MOST_DROPOUT
    if weights.is_neural:
        n_units = len(weights.input_bias)
        kept = min(kept, max(n_rows / 18_000, 0.25) * 512 / n_units)
        fewest_kept = min(kept, max(fewest_kept, 64 / n_units))
    setbacks = int(np.sum(np.diff(merits) < -_SETBACK))
    return 1 - max(kept * 0.8**setbacks, fewest_kept)


def _starting_weights(
    sizes: Sizes, patterns: Csr, factor_counts: np.ndarray, options: FactorOptions
) -> Weights:
    """Every factor and label starts at its frequency, and the decoder starts as the patterns."""
    rng = np.random.default_rng(options.seed)
    n_units, n_free = _hidden_units(sizes, options), _free_outputs(sizes, options)
    n_outputs = patterns.n_sets + n_free
    width = n_units or n_outputs
    inputs = np.zeros((sizes.n_features, width), np.float32)
    if n_units:
        inputs = 0.04 * rng.standard_normal(inputs.shape, np.float32)
    decoder = np.zeros((sizes.n_labels, 0))
    if options.decoder == "learned":
        holders = patterns.to_scipy(sizes.n_labels).T.toarray()
        shares = holders / holders.sum(axis=1, keepdims=True).clip(1)
        whole = np.hstack([shares, np.eye(sizes.n_labels, n_free)])
        decoder = np.hstack([whole, 0 * whole])
    ones, known = factor_counts
    weights = Weights(
        inputs,
        input_bias=np.zeros(width),
        factors=rng.normal(0, 0.3 / np.sqrt(width), (n_units, n_outputs)),
        factor_bias=logit((ones + 0.5) / (known + 1)),
        decoder=decoder,
        label_bias=logit(sizes.label_rates),
    )
    return Weights(*(np.ascontiguousarray(array, np.float32) for array in weights))


def _hidden_units(sizes: Sizes, options: FactorOptions) -> int:
    if options.learner == "linear":
        return 0
    affordable = _DEFAULT_INPUT_WEIGHTS // sizes.n_features // 64 * 64
    return options.hidden or min(max(affordable, 128), 512)


def _free_outputs(sizes: Sizes, options: FactorOptions) -> int:
    """Half of a few labels is too narrow a path to them all, unless the user asks for that."""
    is_default = options.rank is None and options.decoder == "learned"
    return sizes.n_labels if is_default and sizes.n_labels <= _FEW_LABELS else 0


def unknown_factors(unknown: Csr, patterns: Csr, n_labels: int) -> Csr:
    """A factor is unknown for a row that knows none of the labels in its pattern."""
    counts = unknown.to_scipy(n_labels, np.int32) @ patterns.to_scipy(n_labels, np.int32).T
    return Csr.from_scipy(counts).keep(counts.data == patterns.lengths[counts.indices])


def _with_factors(block: Examples, shared: tuple[BestRule, int]) -> Lessons:
    rule, n_labels = shared
    labels = RowBlock(pa.array(np.arange(block.n_rows)), block.ones, block.unknown, n_labels)
    unknown = unknown_factors(block.unknown, rule.patterns, n_labels)
    return Lessons(block, Targets(rule.row_factors(labels), unknown))


def _count_factors(block: Lessons, rank: int) -> np.ndarray:
    """For each factor, the rows that have it and the rows that know it."""
    ones, unknown = (np.bincount(cells.indices, minlength=rank) for cells in block.factors[:2])
    return np.array([ones, block.examples.n_rows - unknown])
