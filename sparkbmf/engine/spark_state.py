"""State that a pass replaces: how it meets blocks that stay put, and how its lineage is cut."""

from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sparkbmf.engine import spark_frames

Reader = Callable[[Iterator[pa.RecordBatch]], Iterator[tuple[int, Any]]]


def aligned(lines: DataFrame, n_keys: int) -> DataFrame:
    """`lines`, partitioned in a way that Spark knows of, so that a join need not move them."""
    if "part" in lines.columns:
        return lines
    return lines.withColumn("part", spark_frames.stand_in(n_keys)).repartition(n_keys, "part")


def beside(lines: DataFrame, others: DataFrame, n_keys: int) -> DataFrame:
    """`others` in the partitions of the aligned `lines`. `side` gains a low bit, 1 for them.

    A union would not pair the partitions up. So the first line of each key gets a twin, which a
    join replaces with the others of that key.
    """
    names = ["key", "origin", "slice", "data"]
    lines, others = (
        f if "side" in f.columns else f.withColumn("side", F.lit(0)) for f in (lines, others)
    )
    is_first = (F.col("slice") == 0) & (F.col("side") == 0)
    twinned = lines.withColumn("twin", F.explode(F.sequence(F.lit(0), is_first.cast("int"))))
    moved = aligned(others, n_keys).select(
        F.col("part").alias("to"), F.struct(*names, "side").alias("other")
    )
    is_twin = F.col("twin") == 1
    # The hint rules out a broadcast, which would take the state through the driver.
    joined = twinned.join(
        moved.hint("shuffle_hash"), (F.col("part") == F.col("to")) & is_twin, "left"
    )

    def either(name: str) -> Column:
        return F.when(is_twin, F.col("other")[name]).otherwise(F.col(name))

    return joined.where(~is_twin | F.col("to").isNotNull()).select(
        *(either(name).alias(name) for name in names),
        (2 * either("side") + F.col("twin")).alias("side"),
        "part",
    )


def read_pairs(read: Reader, read_other: Reader) -> Reader:
    def pairs(batches: Iterator[pa.RecordBatch]) -> Iterator[tuple[int, Any]]:
        sides: list[list[pa.RecordBatch]] = [[], []]
        for batch in batches:
            at = batch.schema.get_field_index("side")
            for line, side in enumerate(batch["side"].to_pylist()):
                sides[side % 2].append(
                    batch.slice(line, 1).set_column(at, "side", pa.array([side // 2]))
                )
        others = dict(read_other(iter(sides[1])))
        return ((key, (block, others.get(key))) for key, block in read(iter(sides[0])))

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
