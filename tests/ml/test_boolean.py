import math
import os

import pytest
from chispa import assert_df_equality
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder
from pyspark.sql import functions as F

from sparkbmf.blocks.layout import Layout
from sparkbmf.engine.spark import SparkEngine
from sparkbmf.errors import InputError
from sparkbmf.io.loading import load_matrix
from sparkbmf.ml import BooleanMF, BooleanMFEvaluator, BooleanMFModel

ROWS = [("a", [1, 2, 3]), ("A", [1, 2, 3]), ("007", [7, 8]), ("7", [7, 8, 9]), ("é", [])]
FACTORS = [("a", [0], 0), ("A", [0], 0), ("007", [1], 0), ("7", [1], 1), ("é", [], 0)]
RESULT = "row string, factors array<int>, error long"
ANY_ORDER = {"ignore_row_order": True, "ignore_nullable": True}


@pytest.fixture
def lists(spark):
    return spark.createDataFrame(ROWS, "row string, cols array<int>").repartition(3)


def test_lists_keep_their_fields_and_two_fits_agree(spark, lists):
    lists = lists.crossJoin(spark.createDataFrame([(Vectors.dense(1, 2),)], ["features"]))
    model, again = (BooleanMF(rank=2).fit(lists) for _ in range(2))
    assert_df_equality(model.patterns, again.patterns)
    assert model.summary["input"]["rows"] == 5
    found = model.transform(lists)
    assert found.first().features == Vectors.dense(1, 2)
    assert_df_equality(
        found.drop("cols", "features"), spark.createDataFrame(FACTORS, RESULT), **ANY_ORDER
    )


def test_cells_come_back_as_rows(spark, lists):
    cells = lists.select("row", F.explode("cols").alias("item"))
    model = BooleanMF().setRank(2).setColField("item").fit(cells)
    assert_df_equality(
        model.transform(cells), spark.createDataFrame(FACTORS[:4], RESULT), **ANY_ORDER
    )


def test_a_pipeline_saves_and_loads(lists, tmp_path):
    Pipeline(stages=[BooleanMF(rank=2, outputCol="codes")]).save(str(tmp_path / "plan"))
    fitted = Pipeline.load(str(tmp_path / "plan")).fit(lists.drop("row"))
    fitted.write().overwrite().save(str(tmp_path / "fitted"))
    loaded = PipelineModel.load(str(tmp_path / "fitted"))
    assert loaded.stages[0].getOutputCol() == "codes"
    assert_df_equality(loaded.transform(lists), fitted.transform(lists), **ANY_ORDER)


def test_a_model_from_the_command_line_transforms_and_warm_starts(cli, lists, tmp_path):
    lists.write.parquet(str(tmp_path / "in"))
    cli("factorize", tmp_path / "in", tmp_path / "model", "--rank", 2)
    model = BooleanMFModel.from_result(str(tmp_path / "model"))
    assert model.transform(lists).where("row = '007'").first().factors == [1]
    more = lists.union(
        lists.where("row = '007'")
        .crossJoin(lists.select(F.col("row").alias("r")))
        .select(F.concat(F.lit("x"), "r"), "cols")
    )
    warm = BooleanMF(rank=2, init=str(tmp_path / "model")).fit(more)
    assert_df_equality(warm.patterns, model.patterns)


def test_cross_validation_prefers_the_true_rank(spark):
    rows = [(row, [1, 2, 3] if row % 2 else [7, 8]) for row in range(24)] + [(99, [50])]
    estimator = BooleanMF(effort="low")
    grid = ParamGridBuilder().addGrid(estimator.rank, [1, 2]).build()
    validator = CrossValidator(
        estimator=estimator,
        estimatorParamMaps=grid,
        evaluator=BooleanMFEvaluator(),
        numFolds=2,
        seed=0,
    )
    fitted = validator.fit(spark.createDataFrame(rows, "row int, cols array<int>"))
    assert fitted.bestModel.getRank() == 2
    assert all(map(math.isfinite, fitted.avgMetrics))


def test_params_are_checked():
    with pytest.raises(InputError, match="no Param 'rnak'"):
        BooleanMF(rnak=2)
    with pytest.raises(InputError, match="rank must be from 1"):
        BooleanMF(rank=0)


@pytest.mark.parametrize("fails", [False, True])
def test_a_fit_leaves_the_session_as_it_found_it(spark, fails):
    context = spark.sparkContext

    def state():
        settings = dict(map(tuple, spark.sql("SET").collect()))
        return settings, context._jsc.getPersistentRDDs().size(), os.listdir(context._temp_dir)

    # So many columns that they go by broadcast.
    cells = spark.range(20_000).selectExpr("id % 7 AS row", "id AS col", f"{1 + fails} AS value")
    before = state()
    try:
        BooleanMF(rank=2, effort="low").fit(cells)
    except InputError:
        assert fails
    assert state() == before


def test_a_session_that_refuses_persist_is_named(lists, monkeypatch):
    def refuse(*_):
        raise RuntimeError("PERSIST TABLE is not supported")

    monkeypatch.setattr(type(lists), "persist", refuse)
    with pytest.raises(InputError, match="refuses persist"):
        BooleanMF(rank=2).fit(lists)


def test_an_input_that_changes_under_a_lost_block_is_an_error(spark):
    chance = F.udf(lambda: int.from_bytes(os.urandom(1)), "int").asNondeterministic()
    cells = spark.range(200).select(F.col("id").alias("row"), chance().alias("col"))
    with SparkEngine(spark, 2) as engine:
        matrix = load_matrix(engine.from_frame(cells), Layout())
        matrix.blocks.lines.unpersist(blocking=True)
        with pytest.raises(InputError, match="the input changed during the run"):
            matrix.blocks.reduce(lambda block, _: block.n_rows, None)


def test_unused_fields_may_share_a_name(lists):
    joined = lists.select("*", F.lit(1).alias("at"), F.lit("x").alias("at"))
    lines = BooleanMF(rank=2).fit(joined).transform(joined).collect()
    assert sorted(line[:1] + line[2:] for line in lines) == sorted(
        (row, 1, "x", *answer) for row, *answer in FACTORS
    )
