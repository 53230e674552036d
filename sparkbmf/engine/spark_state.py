"""State that a pass replaces: how it meets blocks that stay put, and how its lineage is cut."""

from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkbmf.engine import spark_frames

Reader = Callable[[Iterator[pa.RecordBatch]], Iterator[tuple[int, Any]]]


def aligned(lines: DataFrame, n_keys: int) -> DataFrame:
    """`lines`, partitioned in a way that Spark knows of, so that a join need not move them."""
    if "part" in lines.columns:
        return lines
    return lines.withColumn("part", spark_frames.stand_in(n_keys)).repartition(n_keys, "part")


def beside(lines: DataFrame, others: DataFrame, n_keys: int) -> DataFrame:
    """Aligned `lines`. The first of each key holds all lines of `others` in one more field."""
    riders = F.collect_list(F.struct(*(name for name in others.columns if name != "part")))
    packed = aligned(others, n_keys).groupBy("part").agg(riders.alias(f"by{len(lines.columns)}"))
    # The hint rules out a broadcast, which would take the state through the driver.
    packed = packed.withColumnRenamed("part", "to").hint("shuffle_hash")
    is_first = (F.col("part") == F.col("to")) & (F.col("slice") == 0)
    return lines.join(packed, is_first, "left").drop("to")


def read_pairs(read: Reader, read_other: Reader, field: str) -> Reader:
    def pairs(batches: Iterator[pa.RecordBatch]) -> Iterator[tuple[int, Any]]:
        kept = list(batches)
        riders = (pa.RecordBatch.from_struct_array(batch[field].flatten()) for batch in kept)
        others = dict(read_other(riders))
        return ((key, (block, others.get(key))) for key, block in read(iter(kept)))

    return pairs


class Pinned:
    """Lines that are computed now, and whose plan and lineage end here."""

    def __init__(self, lines: DataFrame, context: Any) -> None:
        self.lines: Any = lines.localCheckpoint()
        self._context = context

    def unpersist(self, blocking: bool) -> None:
        """DataFrames offer no way. A Connect server frees them once the client drops the frame."""
        if self._context is not None:  # by id: the RDD's own method logs a warning every time
            self._context._jsc.sc().unpersistRDD(self.lines._jdf.logicalPlan().rdd().id(), blocking)
