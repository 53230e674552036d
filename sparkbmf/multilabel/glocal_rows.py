"""The part of GLOCAL that visits rows: their groups, and the sums that the driver needs."""

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg

from sparkbmf.blocks.features import Matrix as Features
from sparkbmf.blocks.products import add_squares, add_transposed, times
from sparkbmf.engine.base import Blocks
from sparkbmf.multilabel.examples import Draws, Examples, TrainingSet
from sparkbmf.multilabel.glocal_model import GlocalModel, known_grams, signs_plus_one
from sparkbmf.multilabel.repeats import fine_part

_FEWEST_SAMPLED, _MOST_SAMPLED = 50, 2_000  # rows that k-means sees, on the driver
_SAMPLE_VALUES = 1_000_000
_MOST_GRAM_VALUES = 1 << 22  # in the groups' X'X together


class Grouped(NamedTuple):
    examples: Examples
    groups: np.ndarray  # of each row

    def part(self, rows: Draws) -> "Grouped":
        return Grouped(rows.of(self.examples), self.groups[slice(*rows.bounds(self.examples))])


class Sums(NamedTuple):
    """Over rows. V1 is V with a column of ones, which carries the intercept."""

    n_known: int
    JY_V1: np.ndarray  # (J * Y)' V1
    V1_V1: np.ndarray  # V1'V1 over each label's known rows; just one where all are known
    V_squared: float
    X_V: np.ndarray
    XW_XW: np.ndarray  # for each group


def group_rows(data: TrainingSet, n_groups: int, seed: int) -> Blocks[Grouped]:
    """k-means on a bounded sample; every row then joins its nearest centre."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    n_rows, n_values = data.sizes.n_rows, data.sizes.n_values
    share = np.clip(_SAMPLE_VALUES / n_values, _FEWEST_SAMPLED / n_rows, _MOST_SAMPLED / n_rows)
    sample = Examples.stack(data.blocks.collect(_sample, share))
    means = KMeans(min(n_groups, sample.n_rows), n_init=1, random_state=seed % 2**32)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # on equal rows
        centers = means.fit(sample.features.astype(np.float64)).cluster_centers_
    return data.blocks.map(_nearest, centers)


def group_sizes(block: Grouped, n_groups: int) -> np.ndarray:
    return np.bincount(block.groups, minlength=n_groups)


def sum_rows(block: Grouped, task: tuple[GlocalModel, Draws]) -> Sums:
    """Solve V, and keep only its sums."""
    model, rows = task
    (X, ones, unknown, _), groups = block.part(rows)
    n_labels, n_groups = model.n_labels, len(model.Z)
    XW = times(X, model.W)
    V = model.latent_labels(XW, ones, unknown)
    V1 = np.column_stack([V, np.ones(len(V))])
    JY_V1 = np.tile(-V1.sum(axis=0), (n_labels, 1))
    V1_V1 = (V1.T @ V1)[None]
    if len(unknown.indices):
        V1_V1 = known_grams(unknown.transposed(n_labels), V1, V1_V1[0])
    by_group = (XW[groups == group] for group in range(n_groups))
    return Sums(
        n_known=len(V) * n_labels - len(unknown.indices),
        JY_V1=add_transposed(JY_V1, signs_plus_one(ones, unknown, n_labels), V1),
        V1_V1=V1_V1,
        V_squared=float(np.vdot(V, V)),
        X_V=add_transposed(np.zeros_like(model.W), X, V),
        XW_XW=np.array([part.T @ part for part in by_group]),
    )


class FeatureGrams:
    """The groups' X_m'X_m. They are held where they are small; otherwise each use is a pass."""

    def __init__(self, blocks: Blocks[Grouped], rows: Draws, n_groups: int, width: int) -> None:
        self._blocks, self._rows, self._n_groups = blocks, rows, n_groups
        self.are_held = n_groups * width**2 <= _MOST_GRAM_VALUES

    def times(self, P: np.ndarray, mixers: np.ndarray) -> np.ndarray:
        """The sum over groups of X_m'X_m P mixers[m]."""
        if self.are_held:
            return (self._grams @ P @ mixers).sum(axis=0)
        # Memory bounds a pass, so single precision makes it twice as fast.
        task = P.astype(np.float32), mixers.astype(np.float32), self._rows
        return self._blocks.reduce(_gram_times, task).astype(np.float64)

    def preconditioner(self, ridge: float) -> Callable[[np.ndarray], np.ndarray]:
        """Divides by X'X + ridge, or by its diagonal."""
        if not self.are_held:
            return lambda R: R / (self._diagonal + ridge)[:, None]
        gram = self._grams.sum(axis=0)
        # A little more than `ridge` keeps the factorization safe from rounding.
        factor = linalg.cho_factor(gram + (ridge + 1e-12 * gram.trace()) * np.eye(len(gram)))
        return lambda R: linalg.cho_solve(factor, R, check_finite=False)

    @cached_property
    def _grams(self) -> np.ndarray:
        return self._blocks.reduce(_grams, (self._n_groups, self._rows))

    @cached_property
    def _diagonal(self) -> np.ndarray:
        return self._blocks.reduce(_diagonal, self._rows)


def _sample(block: Examples, share: float) -> Examples:
    return block.take(np.flatnonzero(fine_part(block.draws) < share))


def _nearest(block: Examples, centers: np.ndarray) -> Grouped:
    closeness = times(block.features, centers.T) - np.square(centers).sum(axis=1) / 2
    return Grouped(block, closeness.argmax(axis=1))


def _grams(block: Grouped, task: tuple[int, Draws]) -> np.ndarray:
    def gram(features: Features) -> np.ndarray:
        X = features.astype(np.float64)
        return X.T @ X if isinstance(X, np.ndarray) else (X.T @ X).toarray()

    n_groups, rows = task
    examples, groups = block.part(rows)
    return np.array([gram(examples.features[groups == group]) for group in range(n_groups)])


def _diagonal(block: Grouped, rows: Draws) -> np.ndarray:
    X = rows.of(block.examples).features
    return add_squares(np.zeros(X.shape[1]), X, np.ones(X.shape[0]))


def _gram_times(block: Grouped, task: tuple[np.ndarray, np.ndarray, Draws]) -> np.ndarray:
    P, mixers, rows = task
    examples, groups = block.part(rows)
    XP = times(examples.features, P)
    for group, mixer in enumerate(mixers):
        XP[groups == group] = XP[groups == group] @ mixer
    return add_transposed(np.zeros_like(P), examples.features, XP)
