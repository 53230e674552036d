"""Training data: blocks of scaled features and labels, with some rows held out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparkbmf.blocks.features import Matrix as Features
from sparkbmf.blocks.hashing import hash_ids
from sparkbmf.blocks.rows import Csr, RowBlock
from sparkbmf.engine.base import Blocks
from sparkbmf.engine.matrix import Matrix
from sparkbmf.multilabel.moments import Moments, feature_column, raw_features
from sparkbmf.multilabel.options import TrainingOptions
from sparkbmf.multilabel.repeats import draw, find_categories
from sparkbmf.multilabel.scaling import Scaler
from sparkbmf.progress import log

_MOST_HELD_OUT = 5_000
_FEWEST_HELD_OUT = 10  # labelled rows; fewer would tune the model to chance
_REFIT_FROM = 0.05  # holding out a smaller share costs less than training again would


class Examples(NamedTuple):
    features: Features
    ones: Csr
    unknown: Csr
    draws: np.ndarray  # a number in (0, 1] for each row. Blocks are sorted by it.

    @classmethod
    def of(cls, block: RowBlock, scaler: Scaler) -> "Examples":
        """Rows to score, which need no draws."""
        features = scaler.read(feature_column(block), block.ids)
        return cls(features, block.ones, block.unknown, np.ones(block.n_rows))

    @classmethod
    def stack(cls, parts: Sequence["Examples"]) -> "Examples":
        """All the rows, in the order of their draws."""
        features, ones, unknown, draws = zip(*parts, strict=True)
        stack = sparse.vstack if sparse.issparse(features[0]) else np.vstack
        joined = cls(stack(features), Csr.stack(ones), Csr.stack(unknown), np.concatenate(draws))
        return joined.take(np.argsort(joined.draws))

    @property
    def n_rows(self) -> int:
        return len(self.draws)

    def take(self, rows: np.ndarray) -> "Examples":
        labels = self.ones.take(rows), self.unknown.take(rows)
        return Examples(self.features[rows], *labels, self.draws[rows])

    def slice(self, start: int, stop: int) -> "Examples":
        labels = self.ones.slice(start, stop), self.unknown.slice(start, stop)
        return Examples(self.features[start:stop], *labels, self.draws[start:stop])

    def runs(self, size: int) -> Iterator["Examples"]:
        """The rows, `size` at a time. No rows are one empty run."""
        starts = range(0, max(self.n_rows, 1), size)
        return (self.slice(start, min(start + size, self.n_rows)) for start in starts)


class Draws(NamedTuple):
    """The rows whose draw is above `low` and at most `high`: the same rows on any engine."""

    low: float = 0.0
    high: float = 1.0

    def bounds(self, block: Examples) -> tuple[int, int]:
        start, stop = np.searchsorted(block.draws, self, side="right")
        return int(start), int(stop)

    def of(self, block: Examples) -> Examples:
        start, stop = self.bounds(block)
        return block if stop - start == block.n_rows else block.slice(start, stop)


ALL_ROWS = Draws()


class Sizes(NamedTuple):
    """What the driver knows of the training rows."""

    n_rows: int
    n_features: int
    n_values: int  # that the scaled features store
    label_ones: np.ndarray
    label_known: np.ndarray

    @classmethod
    def of(cls, matrix: Matrix, scaler: Scaler, moments: Moments) -> "Sizes":
        n_rows, n_features, n_measured = matrix.n_rows, len(scaler.kept), len(scaler.center)
        n_values = n_rows * n_measured + int(moments.non_zeros[scaler.kept[n_measured:]].sum())
        return cls(n_rows, n_features, n_values, matrix.column_ones, n_rows - matrix.column_unknown)

    @property
    def n_labels(self) -> int:
        return len(self.label_ones)

    @property
    def n_unknown(self) -> int:
        return int((self.n_rows - self.label_known).sum())

    @property
    def n_stored(self) -> int:
        return self.n_values + int(self.label_ones.sum()) + self.n_unknown

    @property
    def label_rates(self) -> np.ndarray:
        """How often each label is on; never 0 or 1, even for a label that is never known."""
        density = self.label_ones.sum() / self.label_known.sum()
        return (self.label_ones + min(density, 0.5)) / (self.label_known + 1)


@dataclass(eq=False)
class TrainingSet:
    blocks: Blocks[Examples]
    sizes: Sizes
    cut: float  # rows that draw at most this are held out

    @property
    def held_out(self) -> Draws:
        """The training rows themselves, where none are held out."""
        return Draws(high=self.cut) if self.cut else ALL_ROWS

    @property
    def training(self) -> Draws:
        return Draws(low=self.cut)

    @property
    def worth_refitting(self) -> bool:
        return self.cut >= _REFIT_FROM


def prepare(
    matrix: Matrix, scaler: Scaler, moments: Moments, n_blocks: int, options: TrainingOptions
) -> TrainingSet:
    """Scale the features once, and deal the rows into `n_blocks` by their ids alone."""
    plan = scaler, find_categories(matrix, moments), options.seed, n_blocks
    blocks = matrix.blocks.regroup(_deal, _gather, plan, n_blocks)
    cut = min(options.holdout, _MOST_HELD_OUT / matrix.n_rows)
    if blocks.reduce(_count_labelled, Draws(high=cut)) < _FEWEST_HELD_OUT:
        log.warning("Too few labelled rows to hold some out: the metrics are of training rows")
        cut = 0
    return TrainingSet(blocks, Sizes.of(matrix, scaler, moments), cut)


def _deal(
    block: RowBlock, plan: tuple[Scaler, np.ndarray, int, int]
) -> Iterator[tuple[int, Examples]]:
    scaler, categories, seed, n_blocks = plan
    features = raw_features(block)
    draws = draw(features, block.ids, categories, seed)
    examples = Examples(scaler.apply(features), block.ones, block.unknown, draws)
    homes = hash_ids(block.ids, seed) % np.uint64(n_blocks)
    for home in np.unique(homes):
        yield int(home), examples.take(np.flatnonzero(homes == home))


def _gather(parts: list[Examples], _: object) -> Examples:
    return Examples.stack(parts)


def _count_labelled(block: Examples, rows: Draws) -> int:
    return int(np.count_nonzero(rows.of(block).ones.lengths))
