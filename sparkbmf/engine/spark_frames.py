"""The DataFrame plans that the Spark engine is built from."""

import math
import re
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import (
    ArrayType,
    BooleanType,
    DataType,
    DoubleType,
    FloatType,
    IntegralType,
    StructField,
    StructType,
    UserDefinedType,
)

_CONNECT_PARALLELISM = 16  # a client cannot see the cluster's cores
_WIDER = {pa.uint8(): pa.int16(), pa.uint16(): pa.int32(), pa.uint32(): pa.int64()}


def column(name: str) -> Column:
    """The field of exactly this name, dots and backticks included."""
    return F.col("`" + name.replace("`", "``") + "`")


def map_batches(frame: DataFrame, fn: Callable[[Any], Any], schema: StructType) -> DataFrame:
    """`mapInArrow`, which by itself fails on a field with a dot in its name, or a namesake."""
    names = frame.columns
    are_distinct = len({name.lower() for name in names}) == len(names)
    if are_distinct and not any("." in name or "`" in name for name in names):
        return frame.mapInArrow(fn, schema)
    plain = [f"field{at}" for at in range(max(len(names), len(schema)))]
    inputs, outputs = plain[: len(names)], plain[: len(schema)]

    def run(batches: Any) -> Any:
        return (b.rename_columns(outputs) for b in fn(b.rename_columns(names) for b in batches))

    fields = [
        StructField(n, f.dataType, f.nullable, f.metadata)
        for n, f in zip(outputs, schema, strict=True)
    ]
    return frame.toDF(*inputs).mapInArrow(run, StructType(fields)).toDF(*schema.names)


def parallelism(session: SparkSession, context: Any) -> int:
    if context is not None:
        return context.defaultParallelism
    return int(session.conf.get("spark.default.parallelism", None) or _CONNECT_PARALLELISM)


def result_limit(session: SparkSession) -> float:
    setting = session.conf.get("spark.driver.maxResultSize", None) or "1g"
    number, unit = re.findall(r"(\d+)\s*([kmgtp]?)", setting.lower())[0]
    return int(number) * 1024 ** " kmgtp".index(unit or " ") or math.inf


def signed(schema: pa.Schema) -> pa.Schema:
    """`schema` with unsigned integers as Spark reads them from Parquet."""

    def convert(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_list(kind):
            return pa.list_(kind.value_field.with_type(convert(kind.value_type)))
        return pa.decimal128(20, 0) if kind == pa.uint64() else _WIDER.get(kind, kind)

    return pa.schema([field.with_type(convert(field.type)) for field in schema])


def count_values(frame: DataFrame) -> int:
    """The values in the fullest field. Vectors are opaque to SQL, so a few stand for all."""
    sizes = [F.count(F.lit(1))]
    vectors = [field.name for field in frame.schema if isinstance(field.dataType, UserDefinedType)]
    for field in frame.schema:
        sizes += [
            F.sum(F.greatest(F.size(a), F.lit(0)))
            for a in _arrays(column(field.name), field.dataType)
        ]
    n_lines, *counts = frame.select(*sizes).collect()[0]
    for name in vectors if n_lines else ():
        first = [row[0] for row in frame.select(column(name)).head(32) if row[0] is not None]
        counts.append(n_lines * sum(len(vector.values) for vector in first) // max(len(first), 1))
    return max([n_lines, *filter(None, counts)])


def bounds(frame: DataFrame) -> dict[str, tuple[Any, Any]]:
    kinds = IntegralType | FloatType | DoubleType | BooleanType
    names = [field.name for field in frame.schema if isinstance(field.dataType, kinds)]
    if not names:
        return {}
    numbers = [F.nanvl(column(name).cast("double"), F.lit(None)) for name in names]
    ends = frame.agg(*(F.array(F.min(n), F.max(n)) for n in numbers)).collect()[0]
    return dict(zip(names, map(tuple, ends), strict=True))


def _arrays(value: Column, kind: DataType) -> list[Column]:
    if isinstance(kind, StructType):
        return [a for member in kind for a in _arrays(value[member.name], member.dataType)]
    return [value] if isinstance(kind, ArrayType) else []


def numbered(frame: DataFrame, name: str, from_files: bool) -> DataFrame:
    """Count each part's lines, then give each line its part's offset plus its place there."""
    if from_files:  # Spark orders a scan's partitions by size, not by name
        part, place = F.col("_metadata.file_path"), F.col("_metadata.row_index")
    else:
        part, place = F.spark_partition_id(), F.monotonically_increasing_id() % (1 << 33)
    placed = frame.select("*", part.alias("_part"), place.alias("_place"))
    counts = sorted(placed.groupBy("_part").count().collect())
    starts = np.cumsum([0, *(count for _, count in counts)]).tolist()
    offsets = frame.sparkSession.createDataFrame(
        [(part, start) for (part, _), start in zip(counts, starts, strict=False)],
        f"_part {'string' if from_files else 'int'}, _start long",
    )
    joined = placed.join(F.broadcast(offsets), "_part", "left")
    return joined.select(
        *map(column, frame.columns), (F.col("_start") + F.col("_place")).alias(name)
    )


def one_key_per_partition(lines: DataFrame, n_keys: int) -> DataFrame:
    """Hashing the keys themselves would give some partitions several and others none."""
    return lines.repartition(n_keys, stand_in(n_keys))


def stand_in(n_keys: int) -> Column:
    """A value that Spark's hash sends to the partition with the number of the line's key."""
    stand_ins = F.split(F.lit(",".join(map(str, _stand_ins(n_keys)))), ",").cast("array<int>")
    return stand_ins[F.col("key")]


@cache
def _stand_ins(n_partitions: int) -> list[int]:
    """For each partition an integer that Spark's hash (Murmur3, seed 42) sends there."""

    def turn(bits: np.ndarray, by: int) -> np.ndarray:
        return (bits << by) | (bits >> (32 - by))

    tried = np.arange(64 * n_partitions, dtype=np.uint32)
    hashes = (turn(42 ^ (turn(tried * 0xCC9E2D51, 15) * 0x1B873593), 13) * 5 + 0xE6546B64) ^ 4
    hashes = (hashes ^ (hashes >> 16)) * 0x85EBCA6B
    hashes = (hashes ^ (hashes >> 13)) * 0xC2B2AE35
    partitions = (hashes ^ (hashes >> 16)).view(np.int32) % n_partitions
    return np.unique(partitions, return_index=True)[1].tolist()
