"""The Spark engine: blocks persisted as binary lines and visited with `mapInArrow`.

It uses only DataFrames, so it serves classic Spark and Spark Connect alike.
"""

import functools
import math
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, Self

import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame, Observation, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_schema

from sparkbmf.engine import parquet, spark_frames, spark_parquet, spark_state, wire
from sparkbmf.engine.base import B, Blocks, C, Engine, S, T, Table, add, chunks
from sparkbmf.engine.files import Files, LocalFiles, is_remote
from sparkbmf.engine.spark_errors import explained
from sparkbmf.engine.spark_files import HadoopFiles
from sparkbmf.engine.spark_tasks import Batches, Shared, combine_all, run_tasks, tabulate
from sparkbmf.errors import InputError, JobError

_MOST_ANSWERS = 16  # that the driver combines itself; more are first combined on executors


class SparkEngine(Engine):
    """Works in the caller's session and changes none of its settings."""

    name = "spark"

    def __init__(self, session: SparkSession, blocks: int | None = None) -> None:
        self.session, self.fixed_blocks = session, blocks
        is_connect = type(session).__module__.startswith("pyspark.sql.connect")
        self.context: Any = None if is_connect else session.sparkContext
        self.parallelism = spark_frames.parallelism(session, self.context)
        self.result_limit = spark_frames.result_limit(session)
        self._held: list[Any] = []

    def read(self, path: str) -> "SparkTable":
        with explained(reading=path):
            whole_path = path if self.context is None else self.files(path).resolve(path)
            folder = spark_parquet.Folder.open(self.session, whole_path)
            return SparkTable(self, folder.frame(), folder)

    def read_catalog(self, name: str) -> "SparkTable":
        with explained(reading=name):
            return SparkTable(self, self.session.table(name))

    def from_frame(self, frame: DataFrame) -> "SparkTable":
        return SparkTable(self, frame)

    def distribute(self, blocks: Sequence[B]) -> "SparkBlocks[B]":
        shared = self._hold(Shared(self.context, list(blocks)))

        def own_blocks(batches: Batches) -> Iterator[tuple[int, B]]:
            keys = [key for batch in batches for key in batch["id"].to_pylist()]
            return ((key, shared.get()[key]) for key in keys)

        keys = self.session.range(0, len(blocks), 1, len(blocks))
        return self._persist(run_tasks(keys, own_blocks), len(blocks), shared)

    def files(self, path: str) -> Files:
        if self.context is None:
            if is_remote(path):
                raise InputError(f"Spark Connect gives no access to {path}: use a local path")
            return LocalFiles()
        return HadoopFiles.holding(self.session, path)

    def close(self) -> None:
        while self._held:
            self._held.pop().release()

    def _hold(self, resource: T) -> T:
        self._held.append(resource)
        return resource

    def _persist(self, lines: DataFrame, n_blocks: int, *needs: Shared) -> "SparkBlocks[Any]":
        try:
            lines = lines.persist(StorageLevel.MEMORY_AND_DISK_DESER)
        except Exception as error:
            raise InputError(
                "this Spark session refuses persist(), which sparkbmf needs to hold its row "
                f"blocks: use a cluster that allows caching ({str(error).partition(chr(10))[0]})"
            ) from error
        return self._hold(SparkBlocks(self, lines, n_blocks, owned=[lines, *needs]))

    def _regroup(
        self,
        frame: DataFrame,
        items: Callable[[Batches], Iterable[Any]],
        split: Callable[[Any, S], Iterable[tuple[int, T]]],
        merge: Callable[[list[T], S], C],
        value: S,
        n_blocks: int,
    ) -> "SparkBlocks[C]":
        shared = self._hold(Shared(self.context, value))

        def split_all(batches: Batches) -> Iterator[tuple[int, T]]:
            value = shared.get()
            for item in items(batches):
                yield from split(item, value)

        def merge_all(batches: Batches) -> Iterator[tuple[int, C]]:
            for key, parts in groupby(wire.decode(wire.lines_of(batches)), lambda p: p.key):
                yield key, merge([part.load() for part in parts], shared.get())

        shuffled = spark_frames.one_key_per_partition(run_tasks(frame, split_all), n_blocks)
        return self._persist(run_tasks(shuffled, merge_all), n_blocks, shared)


@dataclass(eq=False)
class SparkBlocks(Blocks[B]):
    engine: SparkEngine
    lines: DataFrame
    n_blocks: int
    steps: tuple[tuple[Callable[[Any, Any], Any], Shared], ...] = ()  # the views, in order
    owned: list[Any] = field(default_factory=list)
    view: str = field(default_factory=lambda: uuid.uuid4().hex)

    def _reader(self) -> Callable[[Batches], Iterator[tuple[int, B]]]:
        """Runs on executors, so it must not refer to `self`."""
        steps, view = self.steps, self.view

        def build(stored: wire.Pickled) -> B:
            block = stored.load()
            for fn, shared in steps:
                block = fn(block, shared.get())
            return block

        def read(batches: Batches) -> Iterator[tuple[int, B]]:
            for stored in wire.decode(wire.lines_of(batches)):
                yield stored.key, wire.recall(view, stored, build)

        return read

    def _round(
        self, fn: Callable[[B, S], T], value: S, combine: Callable[[T, T], T] | None
    ) -> Iterator[T]:
        read, shared = self._reader(), Shared(self.engine.context, value)
        try:
            answers = run_tasks(
                self.lines, lambda batches: ((k, fn(b, shared.get())) for k, b in read(batches))
            )
            if combine and self.n_blocks > _MOST_ANSWERS:
                groups = min(_MOST_ANSWERS, math.isqrt(self.n_blocks))
                answers = answers.withColumn("key", F.col("key") % groups)
                answers = spark_frames.one_key_per_partition(answers, groups)
                answers = run_tasks(answers, functools.partial(combine_all, combine))
            with explained():
                return (answer.load() for answer in wire.decode(answers.collect()))
        finally:
            shared.release()

    def reduce(self, fn: Callable[[B, S], T], shared: S, combine: Callable[[T, T], T] = add) -> T:
        return functools.reduce(combine, self._round(fn, shared, combine))

    def collect(self, fn: Callable[[B, S], T], shared: S) -> list[T]:
        return list(self._round(fn, shared, None))

    def map(self, fn: Callable[[B, S], C], shared: S) -> "SparkBlocks[C]":
        step = fn, Shared(self.engine.context, shared)
        view = SparkBlocks[C](
            self.engine, self.lines, self.n_blocks, (*self.steps, step), [step[1]]
        )
        return self.engine._hold(view)

    def regroup(
        self,
        split: Callable[[B, S], Iterable[tuple[int, T]]],
        merge: Callable[[list[T], S], C],
        shared: S,
        n_blocks: int,
    ) -> "SparkBlocks[C]":
        return self.engine._regroup(self.lines, self._blocks(), split, merge, shared, n_blocks)

    def zip(self, other: Blocks[C]) -> "SparkBlocks[tuple[B, C | None]]":
        assert isinstance(other, SparkBlocks)
        lines = spark_state.beside(self._aligned, other.lines, self.n_blocks)
        read = spark_state.read_pairs(self._reader(), other._reader())
        return _Pairs(self.engine, lines, self.n_blocks, read=read)

    @functools.cached_property
    def _aligned(self) -> DataFrame:
        lines = spark_state.aligned(self.lines, self.n_blocks)
        return self.engine._persist(lines, self.n_blocks).lines

    def pin(self) -> Self:
        with explained():
            self.owned[0] = spark_state.Pinned(self.lines.unpersist(), self.engine.context)
        self.lines = self.owned[0].lines
        return self

    def table(self, fn: Callable[[B, S], pa.Table], shared: S, schema: pa.Schema) -> "SparkTable":
        held = self.engine._hold(Shared(self.engine.context, shared))
        return SparkTable(self.engine, tabulate(self.lines, self._blocks(), fn, held.get, schema))

    def _blocks(self) -> Callable[[Batches], Iterator[B]]:
        read = self._reader()
        return lambda batches: (block for _, block in read(batches))

    def release(self) -> None:
        while self.owned:
            resource = self.owned.pop(0)
            if isinstance(resource, Shared):
                resource.release()
            else:
                resource.unpersist(blocking=True)


@dataclass(eq=False)
class _Pairs(SparkBlocks[B]):
    read: spark_state.Reader = field(kw_only=True)

    def _reader(self) -> spark_state.Reader:
        return self.read

    def map(self, fn: Callable[[B, S], C], shared: S) -> "SparkBlocks[C]":
        read, held = self.read, self.engine._hold(Shared(self.engine.context, shared))

        def mapped(batches: Batches) -> Iterator[tuple[int, C]]:
            return ((key, fn(pair, held.get())) for key, pair in read(batches))

        return _Pairs(self.engine, self.lines, self.n_blocks, read=mapped)


@dataclass(eq=False)
class SparkTable(Table):
    engine: SparkEngine
    frame: DataFrame
    folder: spark_parquet.Folder | None = None  # where it is a plain scan of Parquet files

    @property
    def names(self) -> list[str]:
        return self.frame.columns

    @property
    def schema(self) -> pa.Schema:
        return to_arrow_schema(self.frame.schema)

    def select(self, names: Sequence[str]) -> "SparkTable":
        return replace(self, frame=self.frame.select(*map(spark_frames.column, names)))

    def numbered(self, name: str) -> "SparkTable":
        with explained():
            if self.folder:
                self.folder.check_parts(self.frame)
            return SparkTable(
                self.engine, spark_frames.numbered(self.frame, name, bool(self.folder))
            )

    def lost_indexes(self) -> list[str]:
        return self.folder.lost_indexes() if self.folder and self.engine.context else []

    def bounds(self) -> dict[str, tuple[Any, Any]]:
        with explained():
            return spark_frames.bounds(self.frame)

    def count_values(self) -> int:
        with explained():
            return spark_frames.count_values(self.frame)

    def map(
        self, fn: Callable[[pa.Table, S], pa.Table], shared: S, schema: pa.Schema
    ) -> "SparkTable":
        # The value travels with the plan, so that the table outlives the engine.
        return SparkTable(self.engine, tabulate(self.frame, chunks, fn, lambda: shared, schema))

    def regroup(
        self,
        split: Callable[[pa.Table, S], Iterable[tuple[int, T]]],
        merge: Callable[[list[T], S], C],
        shared: S,
        n_blocks: int,
    ) -> SparkBlocks[C]:
        frame: DataFrame = self.frame
        items: Callable[[Batches], Iterable[pa.Table]] = chunks
        with explained():
            if self.folder and (files := self.folder.whole_files(frame)) is not None:
                frame, items = files, functools.partial(spark_parquet.decode, self.schema)
            elif self.folder:
                self.folder.check_parts(frame)
        return self.engine._regroup(frame, items, split, merge, shared, n_blocks)

    def write(self, path: str) -> None:
        written = Observation()
        with explained():
            self.frame.observe(written, F.count(F.lit(1)).alias("lines")).write.parquet(path)
        # Executors on other machines may each have written to a disk of their own.
        if (
            isinstance(self.engine.files(path), LocalFiles)
            and parquet.count_lines(path) != written.get["lines"]
        ):
            raise JobError(
                "the executors' files did not reach the output: put it on a shared file system"
            )

    def to_arrow(self) -> pa.Table:
        with explained():
            lines = run_tasks(
                self.frame, lambda batches: ((0, c) for c in chunks(batches))
            ).collect()
        tables = [chunk.load() for chunk in wire.decode(lines)]
        return pa.concat_tables(tables) if tables else self.schema.empty_table()
