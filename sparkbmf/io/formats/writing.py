"""Record batches as a folder of Parquet parts, on any file system."""

import hashlib
import json
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from sparkbmf.blocks.features import VECTOR_TYPE
from sparkbmf.engine.base import chunks
from sparkbmf.engine.files import Files

WRITERS = 2  # About as many as one reader keeps busy.
SPARK_SCHEMA_KEY = "org.apache.spark.sql.parquet.row.metadata"
SPARK_NAMES = {"bool": "boolean", "int8": "byte", "int32": "integer", "int64": "long"}
SPARK_VECTOR = {
    "type": "udt",
    "class": "org.apache.spark.ml.linalg.VectorUDT",
    "pyClass": "pyspark.ml.linalg.VectorUDT",
}


class Written(NamedTuple):
    names: list[str]
    n_lines: int
    checksum: str


def write_parts(files: Files, folder: str, batches: Iterable[pa.RecordBatch]) -> Written:
    written, digest = Written([], 0, ""), hashlib.sha256()
    for number, (table, content) in enumerate(_encoded(batches)):
        files.write(f"{folder}/part-{number:05d}.parquet", content)
        digest.update(content)
        written = Written(table.column_names, written.n_lines + len(table), digest.hexdigest())
    return written


def _encoded(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[pa.Table, bytes]]:
    """Parts as Parquet, each encoded while the next is being read."""
    with ThreadPoolExecutor(WRITERS) as threads:
        running: deque[tuple[pa.Table, Future[bytes]]] = deque()
        for table in chunks(batches):
            running.append((table, threads.submit(_to_parquet, table)))
            if len(running) > WRITERS:
                table, content = running.popleft()
                yield table, content.result()
        yield from ((table, content.result()) for table, content in running)


def _to_parquet(table: pa.Table) -> bytes:
    if VECTOR_TYPE in table.schema.types:  # Without this, Spark would see a plain struct.
        schema = json.dumps(_spark_struct(table.schema))
        table = table.replace_schema_metadata({SPARK_SCHEMA_KEY: schema})
    buffer = pa.BufferOutputStream()
    pq.write_table(table, buffer)
    return buffer.getvalue().to_pybytes()


def _spark_struct(fields: Iterable[pa.Field]) -> dict[str, Any]:
    """As pyspark would write it, which the in-process engine does not import."""
    described = [
        {"name": f.name, "type": _spark_type(f.type), "nullable": f.nullable, "metadata": {}}
        for f in fields
    ]
    return {"type": "struct", "fields": described}


def _spark_type(kind: pa.DataType) -> Any:
    if kind == VECTOR_TYPE:
        return SPARK_VECTOR | {"sqlType": _spark_struct(kind)}
    if pa.types.is_list(kind):
        element, has_nulls = _spark_type(kind.value_type), kind.value_field.nullable
        return {"type": "array", "elementType": element, "containsNull": has_nulls}
    return SPARK_NAMES.get(str(kind), str(kind))
