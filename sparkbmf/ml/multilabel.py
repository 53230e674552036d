"""Label prediction on DataFrames in the examples layout."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import pyarrow as pa
from pyspark.ml.evaluation import Evaluator
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType

from sparkbmf.blocks.layout import Fields, Layout
from sparkbmf.blocks.packing import pack_one
from sparkbmf.engine.saved import SavedModel
from sparkbmf.engine.spark import SparkEngine
from sparkbmf.engine.spark_frames import column
from sparkbmf.errors import InputError
from sparkbmf.io.loading import load_matrix
from sparkbmf.ml.base import OptionParams, SparkEstimator, SparkModel, with_fields
from sparkbmf.ml.features import feature_names
from sparkbmf.multilabel.classifier import Classifier, complete_block, evaluate
from sparkbmf.multilabel.metrics import Metrics
from sparkbmf.multilabel.options import (
    FactorOptions,
    GlocalOptions,
    PredictOptions,
    refuse_threshold,
)
from sparkbmf.multilabel.saving import from_saved
from sparkbmf.multilabel.training import train
from sparkbmf.options import Options, at_least, option


@dataclass(eq=False, repr=False)
class _Inputs(Layout):
    features_field: str = option("features", "Field of the feature vectors.")

    def check_together(self) -> None:
        refuse_threshold(self.threshold)


@dataclass(eq=False, repr=False)
class _Outputs(Options):
    prediction_col: str = option("prediction", "Added field: the chosen labels.")
    ranked_col: str = option("ranked", "Added field: the best labels, best first.")
    scores_col: str = option("scores", "Added field: their scores.")


class LabelModel(SparkModel):
    """`transform` adds each row's chosen labels, its `top` labels and their scores."""

    groups = (PredictOptions, _Inputs, _Outputs)

    @property
    def summary(self) -> dict[str, Any]:
        """The manifest: held-out `metrics`, `threshold`, `correlations` and more."""
        return self.saved.manifest

    def evaluate(self, dataset: DataFrame) -> Metrics:
        """All the metrics, over all labels, on labelled rows."""
        classifier, inputs = self._for(dataset)
        with SparkEngine(dataset.sparkSession) as engine:
            table, extra = engine.from_frame(dataset), [inputs.features_field]
            matrix = load_matrix(table, inputs, extra=extra, model_columns=classifier.labels)
            return evaluate(matrix, classifier)

    def complete(self, dataset: DataFrame, name: str = "completed") -> DataFrame:
        """Add a field of each row's labels, with the unknown ones filled in by a GLOCAL model."""
        if self.summary["model"] != GlocalOptions.model:
            raise InputError("only a Glocal model completes labels: use transform")
        classifier, inputs = self._for(dataset)
        fields = Fields.find(dataset.columns, inputs, [inputs.features_field])
        added = pa.schema({name: pa.list_(classifier.labels.type)})
        completed = with_fields(dataset, _complete, (classifier, fields, name), added)
        # The row's own ones may include labels that the model never saw, so their type is kept.
        ones = _set(fields.ones)
        listed: Any = dataset.select(F.concat(ones, _set(fields.unknown))).schema[0].dataType
        filled = column(name).cast(ArrayType(listed.elementType))
        return completed.withColumn(name, F.array_union(filled, ones))

    def _transform(self, dataset: DataFrame) -> DataFrame:
        classifier, inputs = self._for(dataset)
        fields = Fields.find(dataset.columns, inputs, [inputs.features_field], labelled=False)
        names = self.options(_Outputs).as_dict().values()
        added = pa.schema(list(zip(names, classifier.prediction_schema.types, strict=True)))
        shared = classifier, self.options(PredictOptions), fields, added
        return with_fields(dataset, _predict, shared, added)

    def _for(self, dataset: DataFrame) -> tuple[Classifier, _Inputs]:
        inputs = self.options(_Inputs)
        self.saved.check_feature_names(feature_names(dataset, inputs.features_field))
        return from_saved(self.saved), inputs


class _LabelEstimator(SparkEstimator):
    model_class = LabelModel
    method: ClassVar[type[FactorOptions | GlocalOptions]]

    def _fit_saved(self, engine: SparkEngine, dataset: DataFrame) -> SavedModel:
        options, inputs = self.options(self.method), self.options(_Inputs)
        matrix = load_matrix(engine.from_frame(dataset), inputs, extra=[inputs.features_field])
        saved = train(matrix, options)
        saved.keep_feature_names(feature_names(dataset, inputs.features_field))
        return saved


class FactorClassifier(_LabelEstimator):
    """Params: the options of `sparkbmf train` and `predict` in camel case, and the added fields."""

    method = FactorOptions
    groups = (FactorOptions, *LabelModel.groups)


class Glocal(_LabelEstimator):
    """As `FactorClassifier`, with the options of `sparkbmf train --model glocal`."""

    method = GlocalOptions
    groups = (GlocalOptions, *LabelModel.groups)


@dataclass(eq=False, repr=False)
class _Metric(Options):
    metric_name: Literal["ndcg", "precision", "micro_f1"] = option("ndcg", "What is measured.")
    k: int = option(5, "The places that ndcg and precision look at.", at_least(1))


class LabelEvaluator(OptionParams, Evaluator, DefaultParamsReadable, DefaultParamsWritable):
    """Scores a model's output, for CrossValidator.

    Unknown labels count for nothing. Labels that the model never saw count as misses.
    """

    groups = (_Metric, Layout, _Outputs)

    def _evaluate(self, dataset: DataFrame) -> float:
        metric, outputs = self.options(_Metric), self.options(_Outputs)
        needed = [outputs.prediction_col, outputs.ranked_col]
        fields = Fields.find(dataset.columns, self.options(Layout), needed)
        ones, unknown = _set(fields.ones), _set(fields.unknown)
        chosen, ranked = (F.array_except(column(name), unknown) for name in needed)
        if metric.metric_name == "micro_f1":
            hits = F.size(F.array_intersect(chosen, ones))
            value = F.try_divide(2 * F.sum(hits), F.sum(F.size(chosen) + F.size(ones)))
        else:
            hits = F.transform(ranked, lambda label: F.array_contains(ones, label).cast("double"))
            per_row = _precision(hits, metric.k)
            if metric.metric_name == "ndcg":
                ideal = F.array_repeat(F.lit(1.0), F.size(ones))
                per_row = _dcg(hits, metric.k) / _dcg(ideal, metric.k)
            value = F.avg(F.when(F.size(ones) > 0, per_row))
        return dataset.agg(value).collect()[0][0] or 0.0


def _set(field: str | None) -> Column:
    return F.array_distinct(F.coalesce(column(field), F.array())) if field else F.array()


def _precision(hits: Column, k: int) -> Column:
    return _total(F.slice(hits, 1, k)) / k


def _dcg(hits: Column, k: int) -> Column:
    return _total(F.transform(F.slice(hits, 1, k), lambda hit, place: hit / F.log2(place + 2)))


def _total(values: Column) -> Column:
    return F.aggregate(values, F.lit(0.0), lambda total, value: total + value)


def _complete(chunk: pa.Table, shared: tuple[Classifier, Fields, str]) -> pa.Table:
    classifier, fields, name = shared
    numbered = chunk.select(fields.names[1:]).append_column(fields.row, [np.arange(len(chunk))])
    block = pack_one(numbered, fields).numbered(classifier.labels)
    return pa.table({name: complete_block(block, classifier).to_arrow(classifier.labels)})


def _predict(
    chunk: pa.Table, shared: tuple[Classifier, PredictOptions, Fields, pa.Schema]
) -> pa.Table:
    classifier, options, fields, added = shared
    has_ids = fields.row in chunk.column_names
    ids = chunk[fields.row] if has_ids else pa.repeat("without an id", chunk.num_rows)
    return pa.table(classifier.prediction_fields(chunk[fields.extra[0]], ids, options), added.names)
