"""One feature through a library interface: FEATURE ON_SPARK INPUT MODEL RANK. See interfaces.py."""

import sys

feature, on_spark, path, model_path, rank = sys.argv[1:]
BOOLEAN = {"search": {}, "asso": {"method": "asso", "tau": 0.6}, "mebf": {"method": "mebf"}}


def estimator(library):
    if feature in BOOLEAN:
        return library.BooleanMF(rank=int(rank), **BOOLEAN[feature])
    if feature == "nmf":
        return library.GraphNMF(rank=int(rank))
    return library.Glocal() if feature == "glocal" else library.FactorClassifier()


def load(engine):
    from sparkbmf.blocks.layout import Layout
    from sparkbmf.io.loading import load_matrix

    table = engine.read(path)
    load_matrix(table, Layout(), extra={"features"} & set(table.names))


def in_process():
    import pyarrow.parquet as pq

    if feature == "load":
        from sparkbmf.engine.local import LocalEngine

        return load(LocalEngine())
    table = pq.read_table(path)
    if feature == "floor":
        return None
    import sparkbmf
    from sparkbmf.blocks.features import to_matrix

    data = [table]
    if "features" in table.column_names:
        data = [to_matrix(table["features"], table["row"]), table.select(["labels"])]
    if feature in ("transform", "predict", "evaluate"):
        return getattr(sparkbmf.load(model_path), feature)(*data[: 1 + (feature == "evaluate")])
    return estimator(sparkbmf).fit(*data).save(model_path)


def with_spark():
    from pyspark.sql import SparkSession

    from sparkbmf import ml

    spark = SparkSession.builder.getOrCreate()
    if feature == "load":
        from sparkbmf.engine.spark import SparkEngine

        return load(SparkEngine(spark))
    frame = spark.read.parquet(path)
    if feature == "evaluate":
        return ml.LabelModel.load(model_path).evaluate(frame)
    if feature in ("transform", "predict"):
        kind = ml.BooleanMFModel if feature == "transform" else ml.LabelModel
        frame = kind.load(model_path).transform(frame)
    elif feature != "floor":
        return estimator(ml).fit(frame).save(model_path)
    return frame.write.format("noop").mode("overwrite").save()


with_spark() if on_spark == "True" else in_process()
