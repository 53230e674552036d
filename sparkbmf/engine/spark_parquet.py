"""Parquet on Spark: as a DataFrame, and as files that the Python workers decode themselves."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from sparkbmf.engine import parquet
from sparkbmf.engine.base import chunks

_LARGEST_WHOLE_FILE = 64 << 20  # the JVM holds a few copies of it
_FILE_FIELDS = ("path", "modificationTime", "length", "content")
# Parts that are damaged or gone must fail the job, whatever the session's own policy.
_STRICT: dict[str, Any] = {"ignoreCorruptFiles": False, "ignoreMissingFiles": False}


def read(session: SparkSession, path: str) -> DataFrame:
    # Without merging, Spark takes one part's schema and never sees fields that only others have.
    return session.read.options(mergeSchema=True, **_STRICT).parquet(path)


def whole_files(frame: DataFrame, path: str) -> DataFrame | None:
    """The name and the bytes of each file under `frame`, where those are the faster way in.

    The JVM hands lines to Python one by one, which costs several times all our work on a cell.
    Files are for small parts with ids and lists alone: no vectors, and no fields in folder names.
    """
    names = frame.inputFiles()
    in_folders = any(
        f"/{field}=" in name for name in names[:1] for field in (*frame.columns, *_FILE_FIELDS)
    )
    if in_folders or any("struct" in kind or "vector" in kind for _, kind in frame.dtypes):
        return None
    files = frame.sparkSession.read.format("binaryFile").options(**_STRICT).load(path)
    too_large = files.select("length").where(F.col("length") > _LARGEST_WHOLE_FILE)
    return None if too_large.collect() else files.select("path", "content")


def decode(schema: pa.Schema, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
    for batch in batches:
        for name, content in zip(batch["path"], batch["content"], strict=True):
            yield from chunks(parquet.decode(name.as_py(), content.as_buffer(), schema))
