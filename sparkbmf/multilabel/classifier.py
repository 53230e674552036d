"""A trained model as users have it: raw features in, label ids out."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sparkbmf.blocks.features import Matrix as Features
from sparkbmf.blocks.products import times
from sparkbmf.blocks.rows import Csr, RowBlock
from sparkbmf.engine.base import Table
from sparkbmf.engine.matrix import Matrix
from sparkbmf.engine.threads import one_thread
from sparkbmf.errors import InputError
from sparkbmf.multilabel.examples import ALL_ROWS, Examples
from sparkbmf.multilabel.glocal_model import GlocalModel
from sparkbmf.multilabel.metrics import Metrics, Tally, tally_block
from sparkbmf.multilabel.moments import feature_column
from sparkbmf.multilabel.options import PredictOptions
from sparkbmf.multilabel.scaling import Scaler
from sparkbmf.multilabel.scoring import Scorer, at_least, best_labels, cells_of, rows_at_once

MOST_LISTED = 1 << 26


class Prediction(NamedTuple):
    chosen: Csr
    ranked: np.ndarray  # rows x top
    probabilities: np.ndarray


@dataclass(eq=False)
class Classifier:
    labels: pa.Array  # the ids, in order
    scaler: Scaler
    scorer: Scorer
    threshold: float  # in the scorer's own scores

    def _scores(self, features: Features) -> Iterator[np.ndarray]:
        """For scaled features, a run of rows at a time."""
        step = rows_at_once(len(self.labels))
        for start in range(0, max(features.shape[0], 1), step):
            yield self.scorer.scores(features[start : start + step])

    def predict(self, features: Features, options: PredictOptions) -> Prediction:
        """For scaled features."""
        threshold = self.threshold
        if options.min_score is not None:
            threshold = self.scorer.from_probability(options.min_score)
        parts = []
        for scores in self._scores(features):
            ranked = best_labels(scores, options.top)
            best = self.scorer.to_probability(np.take_along_axis(scores, ranked, axis=1))
            parts.append((at_least(scores, threshold), ranked, best))
        chosen, rankings, probabilities = zip(*parts, strict=True)
        return Prediction(Csr.stack(chosen), np.vstack(rankings), np.vstack(probabilities))

    def complete(self, examples: Examples) -> Csr:
        """The known ones, and the unknown cells that GLOCAL's V U' puts on."""
        model, parts = self.scorer, []
        assert isinstance(model, GlocalModel)
        for features, ones, unknown, _ in examples.runs(rows_at_once(len(self.labels))):
            scores = model.decode(model.latent_labels(times(features, model.W), ones, unknown))
            completed = np.full_like(scores, -np.inf)
            completed[cells_of(ones)] = np.inf
            completed[cells_of(unknown)] = scores[cells_of(unknown)]
            parts.append(at_least(completed, self.threshold))
        return Csr.stack(parts)

    @property
    def prediction_schema(self) -> pa.Schema:
        ids = pa.list_(self.labels.type)
        return pa.schema({"labels": ids, "ranked": ids, "scores": pa.list_(pa.float32())})

    def prediction_fields(
        self, column: pa.ChunkedArray, ids: pa.Array, options: PredictOptions
    ) -> list[pa.Array]:
        """The fields of `prediction_schema`, for a column of raw features."""
        chosen, ranked, probabilities = self.predict(self.scaler.read(column, ids), options)
        lists = Csr.of(np.arange(len(ranked) + 1) * ranked.shape[1], ranked.ravel())
        scores = pa.ListArray.from_arrays(lists.indptr.astype(np.int32), probabilities.ravel())
        return [chosen.to_arrow(self.labels), lists.to_arrow(self.labels), scores]


def evaluate(matrix: Matrix, classifier: Classifier) -> Metrics:
    """`matrix` has the classifier's labels as its columns, and raw features."""
    matrix.require_known_ones()
    with one_thread():
        metrics = matrix.blocks.reduce(_evaluate, classifier).metrics()
    return metrics | {"ignored_ones": matrix.ignored_ones}


def predictions(matrix: Matrix, classifier: Classifier, options: PredictOptions) -> Table:
    listed = min(options.top, len(classifier.labels)) * matrix.n_rows // matrix.blocks.n_blocks
    if listed > MOST_LISTED:
        raise InputError(
            f"a block of rows would list {listed:,} labels, but at most {MOST_LISTED:,} are "
            "supported: lower top, or raise blocks"
        )
    schema = classifier.prediction_schema.insert(0, pa.field("row", matrix.row_type))
    return matrix.blocks.table(_predictions, (classifier, options), schema)


def completions(matrix: Matrix, classifier: Classifier) -> Table:
    schema = pa.schema({"row": matrix.row_type, "labels": pa.list_(classifier.labels.type)})
    return matrix.blocks.table(_completions, classifier, schema)


def complete_block(block: RowBlock, classifier: Classifier) -> Csr:
    return classifier.complete(Examples.of(block, classifier.scaler))


def _evaluate(block: RowBlock, classifier: Classifier) -> Tally:
    examples = Examples.of(block, classifier.scaler)
    return tally_block(examples, (classifier.scorer, ALL_ROWS, classifier.threshold))


def _predictions(block: RowBlock, task: tuple[Classifier, PredictOptions]) -> pa.Table:
    classifier, options = task
    fields = classifier.prediction_fields(feature_column(block), block.ids, options)
    return pa.table([block.ids, *fields], ["row", *classifier.prediction_schema.names])


def _completions(block: RowBlock, classifier: Classifier) -> pa.Table:
    labels = complete_block(block, classifier).to_arrow(classifier.labels)
    return pa.table({"row": block.ids, "labels": labels})
