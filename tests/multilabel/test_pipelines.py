"""The pyspark.ml estimators."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.feature import HashingTF, VectorAssembler
from pyspark.ml.tuning import CrossValidator
from pyspark.sql import functions as F

import sparkbmf
from sparkbmf.ml import FactorClassifier, Glocal, LabelEvaluator, LabelModel
from tests.multilabel.examples import hide, label_names, planted, write

X, Y = planted()


@pytest.fixture(scope="module")
def frame(spark, tmp_path_factory):
    path = write(tmp_path_factory.mktemp("pipelines") / "train.parquet", X, hide(Y, 0.2))
    return spark.read.parquet(str(path))


@pytest.fixture(scope="module")
def model(frame):
    return FactorClassifier(rank=4, top=12).fit(frame)


def test_transform_gives_what_the_python_estimator_gives(model, frame):
    rows = model.transform(frame).orderBy("row").collect()
    expected = sparkbmf.FactorClassifier(rank=4).fit(X, hide(Y, 0.2))
    assert list(rows[0].asDict()) == [*frame.columns, "prediction", "ranked", "scores"]
    np.testing.assert_allclose([r.scores for r in rows], expected.predict_top(X, 12)[1], atol=1e-4)


def test_the_evaluator_agrees_with_the_metrics(model, frame):
    metrics, predictions = model.evaluate(frame), model.transform(frame)
    for name, key in (("ndcg", "ndcg_at_3"), ("precision", "precision_at_3"), ("micro_f1",) * 2):
        found = LabelEvaluator(metricName=name, k=3).evaluate(predictions)
        assert found == pytest.approx(metrics[key])


def test_features_of_another_width_are_refused(model, spark):
    narrow = spark.createDataFrame([(5, [1.0, 2.0])], "row long, features array<double>")
    with pytest.raises(Exception, match="row 5 has 2 features, but 40 are expected"):
        model.transform(narrow).collect()


def test_cross_validation_with_a_label_that_occurs_once(spark, tmp_path):
    path = write(tmp_path / "rare.parquet", X, np.c_[Y, np.arange(len(Y)) == 0])
    validator = CrossValidator(
        estimator=Glocal(), estimatorParamMaps=[{}], evaluator=LabelEvaluator(), numFolds=3, seed=0
    )
    assert 0.8 < validator.fit(spark.read.parquet(str(path))).avgMetrics[0] <= 1


@pytest.mark.cluster
def test_a_pipeline_from_words_to_labels_is_saved_and_loaded(spark, tmp_path):
    lines = [(["cat", "purr"], ["pet"]), (["bus", "road"], ["travel"])] * 10
    texts = spark.createDataFrame(lines, "words array<string>, tags array<string>")
    hashing = HashingTF(inputCol="words", outputCol="counts")
    stages = [hashing, Glocal(featuresField="counts", listField="tags", predictionCol="guess")]
    Pipeline(stages=stages).fit(texts).save(str(tmp_path / "pipeline"))
    rows = PipelineModel.load(str(tmp_path / "pipeline")).transform(texts).collect()
    assert [row.guess for row in rows] == [row.tags for row in rows]


def test_glocal_completes_labels_as_the_python_estimator_does(frame, model, tmp_path):
    hidden = hide(Y, 0.2)
    names, glocal = label_names(12).to_numpy(False), sparkbmf.Glocal()
    glocal.fit(X, pd.DataFrame(hidden, columns=names)).save(tmp_path / "model")
    completed = LabelModel.from_result(str(tmp_path / "model")).complete(frame)
    expected = [names[on].tolist() for on in glocal.complete(X, hidden).toarray()]
    assert [row.completed for row in completed.orderBy("row").collect()] == expected
    with pytest.raises(sparkbmf.InputError, match="only a Glocal model"):
        model.complete(frame)


def test_completing_keeps_labels_that_the_model_never_saw(frame):
    glocal = Glocal(maxRounds=1).fit(frame)
    extended = frame.withColumn("labels", F.array_append("labels", "new"))
    found, plain = (glocal.complete(rows).orderBy("row").collect() for rows in (extended, frame))
    assert [row.completed for row in found] == [[*row.completed, "new"] for row in plain]


def test_named_features_must_keep_their_order(spark, tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=list("abc"))
    fields = spark.createDataFrame(table).withColumn(
        "labels", F.array((F.col("a") > 0).cast("int"))
    )
    right, wrong = (
        VectorAssembler(inputCols=list(order), outputCol="features").transform(fields)
        for order in ("abc", "cba")
    )
    sparkbmf.Glocal().fit(table, np.c_[table.a <= 0, table.a > 0]).save(tmp_path / "model")
    for model in (Glocal().fit(right), LabelModel.from_result(str(tmp_path / "model"))):
        for use in (model.transform, model.evaluate, model.complete):
            with pytest.raises(sparkbmf.InputError, match="0 is 'c', but in training it was 'a'"):
                use(wrong)
        for rows in (right, right.withMetadata("features", {"ml_attr": {"num_attrs": 3}})):
            assert model.evaluate(rows)["lrap"] > 0.95
        assert all(row.completed == row.labels for row in model.complete(right).collect())


CONNECT = """
import sys
from pyspark.sql import SparkSession
from sparkbmf.ml import FactorClassifier, LabelEvaluator
frame = SparkSession.builder.remote("local[2]").getOrCreate().read.parquet(sys.argv[1])
print(LabelEvaluator().evaluate(FactorClassifier().fit(frame).transform(frame)))
"""


@pytest.mark.cluster
def test_spark_connect(tmp_path):
    command = [sys.executable, "-c", CONNECT, write(tmp_path / "train.parquet", X, Y)]
    found = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()[-1]
    expected = sparkbmf.FactorClassifier().fit(X, Y).evaluate(X, Y)["ndcg_at_5"]
    assert float(found) == pytest.approx(expected)
