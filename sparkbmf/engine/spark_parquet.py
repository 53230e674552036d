"""Parquet on Spark: as a DataFrame, and as files that the Python workers decode themselves."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from sparkbmf.engine import parquet
from sparkbmf.engine.base import chunks
from sparkbmf.engine.spark_frames import column
from sparkbmf.errors import InputError

_LARGEST_WHOLE_FILE = 64 << 20  # the JVM holds a few copies of it
# Parts that are damaged or gone must fail the job, whatever the session's own policy.
_STRICT: dict[str, Any] = {"ignoreCorruptFiles": False, "ignoreMissingFiles": False}


class Folder(NamedTuple):
    """Parquet files, listed as the in-process engine lists them: all below a literal path."""

    session: SparkSession
    path: str
    folder_fields: frozenset[str]  # from names such as `day=3/`

    @classmethod
    def open(cls, session: SparkSession, path: str) -> "Folder":
        plain = cls(session, path, frozenset())
        files = plain._load("binaryFile").inputFiles()
        fields = {name for file in files for name in re.findall(r"/([^/=]+)=[^/]*(?=/)", file)}
        if not fields:
            return plain
        folder = cls(session, path, frozenset(fields))
        if len(folder._load("text").inputFiles()) != len(files):
            raise InputError(
                f"{path} mixes folders such as field=value/ with other parts: move those"
            )
        return folder

    def frame(self) -> DataFrame:
        # Without merging, Spark takes one part's schema and misses fields that only others have.
        return self._load("parquet", mergeSchema=True)

    def whole_files(self, frame: DataFrame) -> DataFrame | None:
        """The name and the bytes of each file under `frame`, where those are the faster way in.

        The JVM hands lines to Python one by one, which costs several times all our work on a cell.
        Files are for small parts with ids and lists alone: no vectors, and no fields from folders.
        """
        is_nested = any("struct" in kind or "vector" in kind for _, kind in frame.dtypes)
        if is_nested or self.folder_fields & set(frame.columns):
            return None
        files = self._replace(folder_fields=frozenset())._load("binaryFile")
        too_large = files.select("length").where(F.col("length") > _LARGEST_WHOLE_FILE)
        return None if too_large.collect() else files.select("path", "content")

    def check_parts(self, frame: DataFrame) -> None:
        """Refuse a part that lacks a field. Spark would read unknown cells, or empty rows."""
        names = [name for name, kind in frame.dtypes if kind != "vector"]
        if not names or len(frame.inputFiles()) < 2:
            return
        non_null = [F.count(column(name)) for name in names]
        counts = frame.groupBy("_metadata.file_path").agg(*non_null).collect()
        for at, name in enumerate(names, 1):
            all_null = [line[0] for line in counts if line[at] == 0]
            if len(all_null) == len(counts) or name in self.folder_fields:
                continue
            for file in all_null:
                if name not in Folder(self.session, unquote(file), frozenset()).frame().columns:
                    raise parquet.lacking(file, name)

    def _load(self, kind: str, **options: Any) -> DataFrame:
        reader = self.session.read.format(kind).options(**_STRICT, **options)
        literal = re.sub(r"([][{}*?\\])", r"\\\1", self.path)  # Spark takes every path for a glob
        return reader.option("recursiveFileLookup", not self.folder_fields).load(literal)


def decode(schema: pa.Schema, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
    for batch in batches:
        for name, content in zip(batch["path"], batch["content"], strict=True):
            yield from chunks(parquet.decode(name.as_py(), content.as_buffer(), schema))
