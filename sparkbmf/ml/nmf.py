"""Graph NMF of DataFrames that have a field of features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.ml.functions import array_to_vector
from pyspark.sql import DataFrame, SparkSession

from sparkbmf.blocks.features import check_feature_type, to_matrix
from sparkbmf.blocks.ids import whole
from sparkbmf.blocks.layout import Fields, Layout
from sparkbmf.engine.base import Table
from sparkbmf.engine.saved import SavedModel
from sparkbmf.engine.spark import SparkEngine, SparkTable
from sparkbmf.engine.spark_errors import explained
from sparkbmf.engine.spark_frames import column
from sparkbmf.io.loading import load_matrix
from sparkbmf.ml.base import OptionParams, SparkEstimator, SparkModel, with_fields
from sparkbmf.ml.features import feature_names
from sparkbmf.nmf.fit import fit, smooth
from sparkbmf.nmf.model import VECTORS_TYPE, NmfModel, as_lists, in_input_units
from sparkbmf.nmf.options import NmfOptions
from sparkbmf.nmf.rows import Dataset, Preparation, Raw
from sparkbmf.options import Options, option


@dataclass(eq=False, repr=False)
class _Fields(Options):
    row_field: str = option(Layout.row_field, "Field of the row ids, if there is one.")
    features_field: str = option("features", "Field of the feature vectors.")
    output_col: str = option("codes", "Added field: the row's codes.")
    error_col: str = option("error", "Added field: the length of the scaled row's residual.")
    edges: str | None = option(None, "Your own graph: Parquet with source, target and weight.")


class GraphNMFModel(SparkModel):
    """`transform` adds each row's own best codes, as a vector, and its error."""

    groups = (NmfOptions, _Fields)

    @property
    def basis(self) -> DataFrame:
        """`factor` and `weights`."""
        lines = zip(*self.saved.tables["basis"].to_pydict().values(), strict=True)
        return SparkSession.active().createDataFrame(
            list(lines), "factor int, weights array<float>"
        )

    @property
    def summary(self) -> dict[str, Any]:
        """The manifest: `rank`, `metrics` and more."""
        return self.saved.manifest

    def smoothCodes(self, dataset: DataFrame) -> DataFrame:
        """The row ids with codes that the graphs among these rows have smoothed, as in a fit.

        The result is computed at once, and held as a local checkpoint until it is dropped.
        """
        model, fields = NmfModel.from_saved(self.saved), self.options(_Fields)
        self.saved.check_feature_names(feature_names(dataset, fields.features_field))
        with SparkEngine(dataset.sparkSession) as engine:
            data, edges = _load(self, engine, dataset, model.preparation)
            table = smooth(model, data, edges).codes_table()
            assert isinstance(table, SparkTable)
            with explained():
                codes = table.frame.toDF(fields.row_field, fields.output_col)
                return _as_vectors(codes, fields.output_col).localCheckpoint()

    def _transform(self, dataset: DataFrame) -> DataFrame:
        fields = self.options(_Fields)
        Fields.find(dataset.columns, Layout(), [fields.features_field], labelled=False)
        self.saved.check_feature_names(feature_names(dataset, fields.features_field))
        features = SparkEngine(dataset.sparkSession).from_frame(dataset)
        check_feature_type(features.select([fields.features_field]).schema[0].type)
        added = pa.schema({fields.output_col: VECTORS_TYPE, fields.error_col: pa.float32()})
        shared = NmfModel.from_saved(self.saved), fields, added
        return _as_vectors(with_fields(dataset, _codes, shared, added), fields.output_col)


class GraphNMF(SparkEstimator):
    """Params: the options of `sparkbmf nmf` in camel case, `outputCol` and `errorCol`."""

    groups = GraphNMFModel.groups
    model_class = GraphNMFModel

    def _fit_saved(self, engine: SparkEngine, dataset: DataFrame) -> SavedModel:
        saved = fit(*_load(self, engine, dataset, self.options(NmfOptions))).to_saved()
        saved.keep_feature_names(feature_names(dataset, self.options(_Fields).features_field))
        return saved


def _load(
    params: OptionParams, engine: SparkEngine, dataset: DataFrame, how: NmfOptions | Preparation
) -> tuple[Dataset, Table | None]:
    fields = params.options(_Fields)
    edges = engine.read(fields.edges) if fields.edges else None
    table, layout = engine.from_frame(dataset), Layout(row_field=fields.row_field)
    matrix = load_matrix(table, layout, extra=[fields.features_field], labelled=False)
    return Dataset.read(matrix.blocks, fields.features_field, how), edges


def _as_vectors(frame: DataFrame, name: str) -> DataFrame:
    """The type that the next stage of a Pipeline takes."""
    return frame.withColumn(name, array_to_vector(column(name)))


def _codes(chunk: pa.Table, shared: tuple[NmfModel, _Fields, pa.Schema]) -> pa.Table:
    model, fields, added = shared
    has_ids = fields.row_field in chunk.column_names
    ids = whole(chunk[fields.row_field]) if has_ids else pa.array(np.arange(len(chunk)))
    width = model.preparation.n_inputs
    values = to_matrix(chunk[fields.features_field], ids, width=width, non_negative=True)
    rows = model.preparation.apply(Raw(ids, values))
    codes, errors = model.fit_rows(rows)
    return pa.table([as_lists(in_input_units(codes, rows)), np.sqrt(errors)], schema=added)
