"""Parquet on Spark: as a DataFrame, and as files that the Python workers decode themselves."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlparse

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_type

from sparkbmf.engine import parquet
from sparkbmf.engine.base import chunks
from sparkbmf.engine.spark_frames import column

_LARGEST_WHOLE_FILE = 64 << 20  # the JVM holds a few copies of it
# Parts that are damaged or gone must fail the job, whatever the session's own policy.
_STRICT: dict[str, Any] = {"ignoreCorruptFiles": False, "ignoreMissingFiles": False}


class Folder(NamedTuple):
    """Parquet files, listed as the in-process engine lists them: all below a literal path."""

    session: SparkSession
    path: str
    files: Sequence[str] = ()  # as URIs
    folder_fields: Mapping[str, pa.DataType] = {}  # from names such as `day=3/`

    @classmethod
    def open(cls, session: SparkSession, path: str) -> "Folder":
        files = cls(session, path)._load("binaryFile").inputFiles()
        top = re.sub(r"^\w[\w+.-]*:(//[^/]*)?", "", path)
        fields = parquet.folder_fields([unquote(urlparse(f).path).removeprefix(top) for f in files])
        return cls(session, path, files, {name: values.type for name, values in fields.items()})

    def frame(self) -> DataFrame:
        # Without merging, Spark takes one part's schema and misses fields that only others have.
        frame = self._load("parquet", mergeSchema=True)
        added = {
            name: _folder_value(name).cast(from_arrow_type(kind))
            for name, kind in self.folder_fields.items()
            if name not in frame.columns
        }
        return frame.withColumns(added) if added else frame

    def lost_indexes(self) -> list[str]:
        session: Any = self.session
        jvm, conf = session._jvm, session._jsparkSession.sessionState().newHadoopConf()
        last = jvm.org.apache.hadoop.fs.Path(jvm.java.net.URI(max(self.files)))
        footer = jvm.org.apache.parquet.hadoop.ParquetFileReader.readFooter(conf, last)
        note = footer.getFileMetaData().getKeyValueMetaData().get("pandas")
        return parquet.lost_indexes(note, len(self.files))

    def whole_files(self, frame: DataFrame) -> DataFrame | None:
        """The name and the bytes of each file under `frame`, where those are the faster way in.

        The JVM hands lines to Python one by one, which costs several times all our work on a cell.
        Files are for small parts with ids and lists alone: no vectors, and no fields from folders.
        """
        is_nested = any("struct" in kind or "vector" in kind for _, kind in frame.dtypes)
        if is_nested or self.folder_fields.keys() & set(frame.columns):
            return None
        files = self._load("binaryFile")
        too_large = files.select("length").where(F.col("length") > _LARGEST_WHOLE_FILE)
        return None if too_large.collect() else files.select("path", "content")

    def check_parts(self, frame: DataFrame) -> None:
        """Refuse a part that lacks a field. Spark would read unknown cells, or empty rows."""
        names = [name for name, kind in frame.dtypes if kind != "vector"]
        if not names or len(self.files) < 2:
            return
        non_null = [F.count(column(name)) for name in names]
        counts = frame.groupBy("_metadata.file_path").agg(*non_null).collect()
        for at, name in enumerate(names, 1):
            all_null = [line[0] for line in counts if line[at] == 0]
            if len(all_null) == len(counts) or name in self.folder_fields:
                continue
            for file in all_null:
                if name not in Folder(self.session, unquote(file)).frame().columns:
                    raise parquet.lacking(file, name)

    def _load(self, kind: str, **options: Any) -> DataFrame:
        reader = self.session.read.format(kind).options(**_STRICT, **options)
        literal = re.sub(r"([][{}*?\\])", r"\\\1", self.path)  # Spark takes every path for a glob
        return reader.option("recursiveFileLookup", True).load(literal)


def _folder_value(name: str) -> Column:
    """The text after `name=` in each line's path. Spark's own reading would turn 007 into 7."""

    def unquoted(text: Column) -> Column:
        literal = F.regexp_replace(text, r"%(?!\p{XDigit}{2})", "%25")
        return F.url_decode(F.regexp_replace(literal, r"\+", "%2B"))

    spelling = "|".join(map(re.escape, {name, quote(name)}))
    text = F.regexp_extract(
        unquoted(F.col("_metadata.file_path")), f".*/(?:{spelling})=([^/]*)/", 1
    )
    return F.when(~text.isin("", parquet.NULL_FOLDER), unquoted(text))


def decode(schema: pa.Schema, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
    for batch in batches:
        for name, content in zip(batch["path"], batch["content"], strict=True):
            yield from chunks(parquet.decode(name.as_py(), content.as_buffer(), schema))
