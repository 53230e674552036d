import numpy as np
import pyarrow as pa
import pytest

from sparkbmf.engine import base, wire
from sparkbmf.errors import InputError
from tests.matrices import write


def test_rounds_views_and_tables(engine):
    blocks = engine.distribute([1, 2, 3])
    assert blocks.collect(lambda block, factor: block * factor, 10) == [10, 20, 30]
    large = np.arange(100_000)  # goes by broadcast
    view = blocks.map(lambda block, values: block + values.sum(), large)
    assert view.reduce(lambda block, _: (block, [block]), None)[0] == 6 + 3 * large.sum()
    table = blocks.table(
        lambda block, _: pa.table({"n": [block]}), None, pa.schema({"n": pa.int32()})
    )
    assert table.to_arrow()["n"].to_pylist() == [1, 2, 3]


def test_regroup_by_key_and_combine_many_blocks(engine):
    def split(block, n_keys):
        return [(key, block * key) for key in range(n_keys) if key != 3]

    groups = engine.distribute([1, 2]).regroup(split, lambda parts, _: sum(parts), 18, 18)
    assert groups.collect(lambda block, _: block, None) == [3 * k for k in range(18) if k != 3]
    assert groups.reduce(lambda block, _: block, None) == 3 * (sum(range(18)) - 3)


def test_bad_input_in_a_task_reaches_the_caller_as_it_is(engine):
    def refuse(block, _):
        raise InputError(f"block {block} is bad")

    with pytest.raises(InputError, match=r"^block 7 is bad$"):
        engine.distribute([7]).reduce(refuse, None)


def test_lines_are_numbered_in_file_order(engine, tmp_path):
    path = write(tmp_path / "parts", {"x": ["a"]}, {"x": list("bcdefg" * 50)}, {"x": ["h", "i"]})
    numbered = engine.read(path).select(["x"]).numbered("row").to_arrow().sort_by("row")
    assert numbered.to_pydict() == {"x": ["a", *"bcdefg" * 50, "h", "i"], "row": list(range(303))}


def test_every_block_gets_a_partition_of_its_own(spark):
    from pyspark.sql import functions as F

    from sparkbmf.engine.spark_frames import one_key_per_partition

    keys = spark.range(13).select(F.col("id").cast("int").alias("key"))
    placed = one_key_per_partition(keys, 13).select("key", F.spark_partition_id()).collect()
    assert sorted(map(tuple, placed)) == [(key, key) for key in range(13)]


def test_large_objects_travel_in_slices_in_any_order(monkeypatch):
    monkeypatch.setattr(wire, "_SLICE_BYTES", 100)
    items = [(1, list(range(500))), (0, "x" * 999), (1, None)]
    lines = list(wire.lines_of(wire.encode(items, 0)))[::-1]
    assert [(found.key, found.load()) for found in wire.decode(lines)] == [
        items[1],
        items[0],
        items[2],
    ]


def test_chunks_are_bounded_and_never_empty(monkeypatch):
    monkeypatch.setattr(base, "CHUNK_BYTES", 800)
    batches = [pa.record_batch({"x": np.arange(size)}) for size in (0, 3, 0, 1000, 2, 0)]
    found = list(base.chunks(batches))
    assert sum(map(len, found)) == 1005
    assert all(0 < len(chunk) <= 150 for chunk in found)
