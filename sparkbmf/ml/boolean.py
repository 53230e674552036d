"""Boolean factorization of DataFrames in the cells or lists layout."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.ml.evaluation import Evaluator
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from sparkbmf.blocks import packing
from sparkbmf.blocks.ids import locate, whole
from sparkbmf.blocks.layout import Fields, Layout
from sparkbmf.boolean import BooleanOptions, factorize
from sparkbmf.boolean.model import FACTORS_TYPE, BooleanModel, to_saved
from sparkbmf.boolean.tally import row_errors
from sparkbmf.engine.saved import SavedModel
from sparkbmf.engine.spark import SparkEngine
from sparkbmf.engine.spark_frames import column, signed
from sparkbmf.io.loading import load_matrix
from sparkbmf.ml.base import OptionParams, SparkEstimator, SparkModel, with_fields
from sparkbmf.options import Options, option


@dataclass(eq=False, repr=False)
class _Outputs(Options):
    output_col: str = option("factors", "Added field: the row's factors.")
    error_col: str = option("error", "Added field: the row's number of wrong cells.")


@dataclass(eq=False, repr=False)
class _Start(Options):
    init: str | None = option(None, "Start from the model in this folder, and keep its numbers.")


class BooleanMFModel(SparkModel):
    """`transform` adds each row's factors and error. Cells come back as one line per row."""

    groups = (BooleanOptions, Layout, _Outputs)

    @property
    def patterns(self) -> DataFrame:
        """`factor` and `cols`."""
        table = self.saved.tables["patterns"]
        schema = signed(table.schema)
        lines = zip(*table.cast(schema).to_pydict().values(), strict=True)
        return SparkSession.active().createDataFrame(list(lines), from_arrow_schema(schema))

    @property
    def summary(self) -> dict[str, Any]:
        """The manifest: `error`, `ones`, `rank`, `metrics` and more."""
        return self.saved.manifest

    def _transform(self, dataset: DataFrame) -> DataFrame:
        fields, outputs = Fields.find(dataset.columns, self.options(Layout)), self.options(_Outputs)
        added = pa.schema({outputs.output_col: FACTORS_TYPE, outputs.error_col: pa.int64()})
        shared = BooleanModel.from_saved(self.saved), fields, added
        if fields.col is None:
            return with_fields(dataset, _factors, shared, added)
        cells = F.collect_list(F.struct(*map(column, fields.names))).alias("_cells")
        rows = dataset.groupBy(column(fields.row)).agg(cells)
        return with_fields(rows, _factors, shared, added).drop("_cells")


class BooleanMF(SparkEstimator):
    """Params: the options of `sparkbmf factorize` in camel case, `outputCol` and `errorCol`."""

    groups = (*BooleanMFModel.groups, _Start)
    model_class = BooleanMFModel

    def _fit_saved(self, engine: SparkEngine, dataset: DataFrame) -> SavedModel:
        options, init = self.options(BooleanOptions), self.options(_Start).init
        earlier = BooleanModel.from_saved(BooleanMFModel.from_result(init).saved) if init else None
        matrix = load_matrix(engine.from_frame(dataset), self.options(Layout))
        start = earlier.patterns_under(matrix.columns) if earlier else None
        return to_saved(factorize(matrix, options, start=start))


class BooleanMFEvaluator(OptionParams, Evaluator, DefaultParamsReadable, DefaultParamsWritable):
    """The mean number of wrong cells in a row of a model's output, for CrossValidator."""

    groups = (_Outputs,)

    def _evaluate(self, dataset: DataFrame) -> float:
        return dataset.agg(F.avg(column(self.options(_Outputs).error_col))).collect()[0][0] or 0.0

    def isLargerBetter(self) -> bool:
        return False


def _factors(chunk: pa.Table, shared: tuple[BooleanModel, Fields, pa.Schema]) -> pa.Table:
    model, fields, added = shared
    lines = np.arange(chunk.num_rows)
    if fields.col is None:
        table = chunk.select(fields.names[1:]).append_column(fields.row, [lines])
        block = packing.pack_one(table, fields).numbered(model.columns)
    else:
        table = pa.Table.from_struct_array(chunk["_cells"].combine_chunks().flatten())
        block = packing.pack_one(table, fields).numbered(model.columns)
        lines = locate(whole(chunk[fields.row]), block.ids)
    factors = model.rule.row_factors(block)
    errors = row_errors(block, factors, model.rule.patterns)
    return pa.table([factors.take(lines).to_arrow(), errors[lines]], schema=added)
