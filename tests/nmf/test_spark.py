import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.clustering import KMeans
from pyspark.ml.feature import HashingTF, VectorAssembler
from pyspark.ml.linalg import Vectors

import sparkbmf
from sparkbmf import InputError, ml
from sparkbmf.engine.local import LocalEngine
from sparkbmf.engine.spark import SparkEngine
from sparkbmf.io.resume import FileCheckpoint
from sparkbmf.nmf import cells, records, resume, solver
from sparkbmf.nmf.fit import fit
from tests.nmf.samples import classed_rows, codes_of, dataset, write_rows

X, _ = classed_rows()


def n_cached(spark):
    return spark.sparkContext._jsc.getPersistentRDDs().size()


def as_frame(spark, matrix):
    lines = [(row, Vectors.dense(values)) for row, values in enumerate(matrix.tolist())]
    return spark.createDataFrame(lines, ["row", "features"])


def test_zip_pairs_blocks_by_key(engine):
    def keyed(keys, text):
        source = engine.distribute([keys])
        return source.regroup(lambda ks, _: [(k, f"{text}{k}") for k in ks], records.stack, None, 3)

    pairs = keyed([0, 2], "a").zip(keyed([1, 2], "b").pin()).map(lambda pair, n: (*pair, n), 5)
    triples = pairs.zip(keyed([0], "c")).collect(lambda both, _: both, None)
    assert triples == [(("a0", None, 5), "c0"), (("a2", "b2", 5), None)]


def test_the_engines_agree_on_approximate_graphs(spark, monkeypatch):
    monkeypatch.setattr(cells, "EXACT_UP_TO_ROWS", 100)
    monkeypatch.setattr(cells, "_ROWS_PER_CELL", 40)
    matrix, found, before = classed_rows(400)[0], [], n_cached(spark)
    for engine, blocks in ((LocalEngine(), 3), (SparkEngine(spark, 2), 2)):
        with engine:
            result = fit(dataset(engine, matrix, blocks, rank=4, overlap=2, max_passes=5))
            found.append((codes_of(result.codes_table().to_arrow()), result.to_saved().manifest))
    assert n_cached(spark) == before
    (codes, manifest), (spark_codes, spark_manifest) = found
    np.testing.assert_allclose(spark_codes, codes, atol=1e-3)
    for name in ("objective", "neighbour_recall"):
        assert spark_manifest["metrics"][name] == pytest.approx(manifest["metrics"][name], rel=1e-4)


def test_small_data_takes_no_spark_job_for_a_pass(spark, cli, tmp_path):
    rows, tracker = write_rows(tmp_path / "rows.parquet", X), spark.sparkContext.statusTracker()
    options = "--rank", 4, "--max-passes", 50, "--tolerance", 0, "--solver", "multiplicative"
    cli("nmf", rows, tmp_path / "local", *options)
    before = max(tracker.getJobIdsForGroup(), default=0)
    assert cli("nmf", rows, tmp_path / "spark", *options, "--master", "local[2]")[0] == 0
    assert max(tracker.getJobIdsForGroup()) - before < 20
    tables = (pq.read_table(tmp_path / name / "row_factors") for name in ("spark", "local"))
    np.testing.assert_allclose(*map(codes_of, tables), atol=1e-4)


def test_a_pipeline_fits_saves_and_transforms(spark, tmp_path):
    frame, options = as_frame(spark, X), {"rank": 4, "graphs": "none"}
    Pipeline(stages=[ml.GraphNMF(**options, maxPasses=2)]).fit(frame).save(str(tmp_path / "saved"))
    model = PipelineModel.load(str(tmp_path / "saved"))
    expected = sparkbmf.GraphNMF(**options, max_passes=2).fit(X)
    lines = model.transform(frame).orderBy("row").collect()
    np.testing.assert_allclose([line.codes for line in lines], expected.transform(X), atol=1e-3)
    assert lines[0].features == Vectors.dense(X[0].tolist())
    basis = [line.weights for line in model.stages[0].basis.collect()]
    np.testing.assert_allclose(basis, expected.components_, atol=1e-4)
    with pytest.raises(InputError, match="row 0 has the negative value"):
        ml.GraphNMF().fit(as_frame(spark, -X[:1]))


@pytest.mark.cluster
@pytest.mark.parametrize("small", [0, 10**6], ids=["on executors", "on the driver"])
def test_smooth_codes_outlive_the_call(spark, monkeypatch, small):
    monkeypatch.setattr("sparkbmf.nmf.fit._SMALL_VALUES", small)
    frame, options = as_frame(spark, X), {"rank": 4, "graphs": "lowrank"}
    smoothed = ml.GraphNMF(**options, maxPasses=4).fit(frame).smoothCodes(frame).orderBy("row")
    expected = sparkbmf.GraphNMF(**options, max_passes=4).fit(X).smooth_transform(X)
    np.testing.assert_allclose([line.codes for line in smoothed.collect()], expected, atol=1e-3)


@pytest.mark.cluster
def test_lost_state_is_read_back_from_the_staging_folder(spark, cli, tmp_path, monkeypatch):
    rows, edges = write_rows(tmp_path / "rows.parquet", X), tmp_path / "edges.parquet"
    pq.write_table(pa.table({"source": range(56), "target": range(4, 60)}), edges)
    options = "--rank", 4, "--max-passes", 6, "--edges", edges, "--blocks", 2
    cli("nmf", rows, tmp_path / "local", *options)
    passes, improve = [], solver._improve_codes

    def losing_the_state_once(graph, states, trial):
        passes.append(1)
        if len(passes) == 4:
            states.owned[0].unpersist(True)
        return improve(graph, states, trial)

    monkeypatch.setattr(solver, "_improve_codes", losing_the_state_once)
    monkeypatch.setattr(FileCheckpoint, "due", lambda self: True)
    monkeypatch.setattr(resume, "_TIME_PER_SAVE", 0)
    status, _, log = cli("nmf", rows, tmp_path / "spark", *options, "--master", "local[2]")
    assert (status, len(passes), "Resuming" in log) == (0, 6, True), log
    tables = (pq.read_table(tmp_path / name / "row_factors") for name in ("spark", "local"))
    np.testing.assert_allclose(*map(codes_of, tables), atol=1e-4)


@pytest.mark.cluster
def test_plans_and_caches_do_not_grow_with_the_passes(spark, monkeypatch):
    sizes, improve = [], solver._improve_codes

    def measured(graph, states, trial):
        plan = graph.blocks.zip(states).lines._jdf.queryExecution().analyzed().toString()
        lineage = states.lines._jdf.logicalPlan().rdd().toDebugString()
        sizes.append((plan.count("\n"), lineage.count("\n"), n_cached(spark)))
        return improve(graph, states, trial)

    monkeypatch.setattr(solver, "_improve_codes", measured)
    with SparkEngine(spark, 1) as engine:
        fit(dataset(engine, X, rank=4, graphs="heat", max_passes=20, tolerance=0))
    assert len(sizes) == 19
    assert len(set(sizes[1:])) == 1


@pytest.mark.cluster
def test_spark_submit_with_separate_executors(tmp_path):
    job = Path(sparkbmf.__file__).parents[1] / "jobs" / "nmf.py"
    submit = [Path(sys.executable).with_name("spark-submit"), "--master", "local-cluster[2,1,1024]"]
    arguments = [write_rows(tmp_path / "rows.parquet", X), tmp_path / "model"]
    options = ["--rank", "4", "--max-passes", "4", "--blocks", "2"]
    environment = os.environ | {"PYSPARK_DRIVER_PYTHON": sys.executable}
    subprocess.run([*submit, job, *arguments, *options], check=True, env=environment, cwd=tmp_path)
    expected = sparkbmf.GraphNMF(4, max_passes=4).fit_transform(X)
    codes = codes_of(pq.read_table(tmp_path / "model" / "row_factors"))
    np.testing.assert_allclose(codes, expected, atol=1e-3)


CONNECT = """
import sys, numpy as np
from pyspark.sql import SparkSession
from sparkbmf.ml import GraphNMF
from sparkbmf.nmf import fit
fit._SMALL_VALUES = 0
frame = SparkSession.builder.remote("local[2]").getOrCreate().read.parquet(sys.argv[1])
model = GraphNMF(rank=4, graphs="heat", maxPasses=3).fit(frame)
np.save(sys.argv[2], [line.codes for line in model.transform(frame).orderBy("row").collect()])
"""


@pytest.mark.cluster
def test_spark_connect(tmp_path):
    paths = write_rows(tmp_path / "rows.parquet", X), tmp_path / "codes.npy"
    subprocess.run([sys.executable, "-c", CONNECT, *paths], check=True, cwd=tmp_path)
    expected = sparkbmf.GraphNMF(4, graphs="heat", max_passes=3).fit(X).transform(X)
    np.testing.assert_allclose(np.load(paths[1]), expected, atol=1e-3)


def test_codes_of_hashed_words_feed_the_next_stage(spark):
    lines = [([*("abc" if at % 2 else "xyz"), str(at % 5)],) for at in range(40)]
    stages = [
        HashingTF(inputCol="words", outputCol="features"),
        ml.GraphNMF(rank=2),
        KMeans(k=2, featuresCol="codes", seed=0, maxIter=2),
    ]
    frame = spark.createDataFrame(lines, ["words"])
    found = Pipeline(stages=stages).fit(frame).transform(frame).collect()
    pairs = {(line.words[0], line.prediction) for line in found}
    assert pairs in ({("a", 0), ("x", 1)}, {("a", 1), ("x", 0)})


def test_named_features_must_keep_their_order(spark):
    frame = spark.createDataFrame(classed_rows(20, 3)[0].tolist(), list("abc"))
    fitted, turned = (
        VectorAssembler(inputCols=list(names), outputCol="features").transform(frame)
        for names in ("abc", "acb")
    )
    model = ml.GraphNMF(rank=2).fit(fitted)
    for use in (model.transform, model.smoothCodes):
        with pytest.raises(InputError, match="feature 1 is 'c', but in training it was 'b'"):
            use(turned)
