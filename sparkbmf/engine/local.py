"""The in-process engine: threads over blocks, and no JVM."""

import functools
import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sparkbmf.blocks.ids import is_list
from sparkbmf.engine import parquet
from sparkbmf.engine.base import B, Blocks, C, Engine, S, T, Table, add, chunks
from sparkbmf.engine.files import Files, LocalFiles, is_remote
from sparkbmf.errors import InputError

# Reads some of a table's lines. It is told which fields are wanted, and may return more.
Part = Callable[[list[str]], Iterable[pa.RecordBatch]]


class LocalEngine(Engine):
    name = "in-process"

    def __init__(self, blocks: int | None = None) -> None:
        usable = getattr(os, "sched_getaffinity", None)
        self.parallelism = len(usable(0)) if usable else os.cpu_count() or 1
        self.fixed_blocks = blocks
        self._threads: ThreadPoolExecutor | None = None

    def each(self, fn: Callable[[Any], T], items: Sequence[Any]) -> Iterator[T]:
        """`fn` of every item, in order, on all cores, and with few answers waiting at a time."""
        if len(items) <= 1:
            yield from map(fn, items)
            return
        self._threads = self._threads or ThreadPoolExecutor(self.parallelism)
        running: deque[Future[T]] = deque()
        for item in items:
            running.append(self._threads.submit(fn, item))
            if len(running) > 2 * self.parallelism:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()

    def read(self, path: str) -> "LocalTable":
        return LocalTable(self, *parquet.scan(self.files(path).resolve(path)))

    def from_arrow(self, table: pa.Table) -> "LocalTable":
        step = max(1, -(-table.num_rows // self.blocks_for(table.nbytes // 8)))
        slices = [table.slice(start, step) for start in range(0, table.num_rows, step)]
        parts: list[Part] = [functools.partial(_batches, part) for part in slices]
        return LocalTable(
            self, table.schema, parts, {n: _count(table[n]) for n in table.schema.names}
        )

    def distribute(self, blocks: Sequence[B]) -> "LocalBlocks[B]":
        return LocalBlocks(self, list(blocks))

    def files(self, path: str) -> Files:
        if is_remote(path):
            raise InputError(f"{path} is not a local path: use Spark to reach it")
        return LocalFiles()

    def close(self) -> None:
        if self._threads:
            self._threads.shutdown(cancel_futures=True)
            self._threads = None

    def _merge(
        self, splits: Iterable[list[tuple[int, T]]], merge: Callable[[list[T], S], C], shared: S
    ) -> "LocalBlocks[C]":
        groups = defaultdict(list)
        for parts in splits:
            for key, part in parts:
                groups[key].append(part)
        keys = sorted(groups)
        merged = self.each(lambda key: merge(groups.pop(key), shared), keys)
        return LocalBlocks(self, list(merged), keys)


class LocalBlocks(Blocks[B]):
    engine: LocalEngine

    def __init__(self, engine: LocalEngine, blocks: list[B], keys: Sequence[int] = ()) -> None:
        self.engine, self._blocks, self.n_blocks = engine, blocks, len(blocks)
        self._keys = keys or range(len(blocks))

    def _answers(self, fn: Callable[[B, S], T], shared: S) -> Iterator[T]:
        return self.engine.each(lambda block: fn(block, shared), self._blocks)

    def reduce(self, fn: Callable[[B, S], T], shared: S, combine: Callable[[T, T], T] = add) -> T:
        return functools.reduce(combine, self._answers(fn, shared))

    def collect(self, fn: Callable[[B, S], T], shared: S) -> list[T]:
        return list(self._answers(fn, shared))

    def map(self, fn: Callable[[B, S], C], shared: S) -> "LocalBlocks[C]":
        return LocalBlocks(self.engine, self.collect(fn, shared), self._keys)

    def regroup(
        self,
        split: Callable[[B, S], Iterable[tuple[int, T]]],
        merge: Callable[[list[T], S], C],
        shared: S,
        n_blocks: int,
    ) -> "LocalBlocks[C]":
        splits = self.engine.each(lambda block: list(split(block, shared)), self._blocks)
        return self.engine._merge(splits, merge, shared)

    def zip(self, other: Blocks[C]) -> "LocalBlocks[tuple[B, C | None]]":
        assert isinstance(other, LocalBlocks)
        others = dict(zip(other._keys, other._blocks, strict=True))
        pairs = zip(self._blocks, map(others.get, self._keys), strict=True)
        return LocalBlocks(self.engine, list(pairs), self._keys)

    def pin(self) -> Self:
        return self

    def table(self, fn: Callable[[B, S], pa.Table], shared: S, schema: pa.Schema) -> "LocalTable":
        def part(block: B) -> Part:
            return lambda names: fn(block, shared).cast(schema).to_batches()

        return LocalTable(self.engine, schema, [part(block) for block in self._blocks], {})

    def release(self) -> None:
        self._blocks = []


@dataclass
class LocalTable(Table):
    """Parts that threads read side by side. A stream is a table of one part."""

    engine: LocalEngine
    fields: pa.Schema
    parts: Sequence[Part]
    sizes: dict[str, int]  # about how many values each field holds, where that is known
    indexes: Sequence[str] = ()  # see `lost_indexes`

    @property
    def names(self) -> list[str]:
        return self.fields.names

    @property
    def schema(self) -> pa.Schema:
        return self.fields

    def _chunks(self, part: Part) -> Iterator[pa.Table]:
        return chunks(batch.select(self.names) for batch in part(self.names))

    def select(self, names: Sequence[str]) -> "LocalTable":
        return replace(self, fields=pa.schema([self.fields.field(name) for name in names]))

    def numbered(self, name: str) -> "LocalTable":
        def read(names: list[str]) -> Iterator[pa.RecordBatch]:
            count, wanted = 0, [other for other in names if other != name]
            for part in self.parts:
                for batch in part(wanted):
                    yield batch.append_column(name, pa.array(np.arange(len(batch)) + count))
                    count += len(batch)

        return replace(self, fields=self.fields.append(pa.field(name, pa.int64())), parts=[read])

    def lost_indexes(self) -> list[str]:
        return list(self.indexes)

    def bounds(self) -> dict[str, tuple[Any, Any]]:
        tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean
        numbers = self.select([f.name for f in self.fields if any(test(f.type) for test in tests)])
        if not numbers.names:
            return {}
        ends = numbers.map(_ends, None, numbers.fields).to_arrow()
        return {name: tuple(pc.min_max(ends[name]).as_py().values()) for name in numbers.names}

    def count_values(self) -> int:
        return max((self.sizes.get(name, 0) for name in self.names), default=0)

    def map(
        self, fn: Callable[[pa.Table, S], pa.Table], shared: S, schema: pa.Schema
    ) -> "LocalTable":
        def read(part: Part, names: list[str]) -> Iterator[pa.RecordBatch]:
            for chunk in self._chunks(part):
                yield from fn(chunk, shared).cast(schema).to_batches()

        parts: list[Part] = [functools.partial(read, part) for part in self.parts]
        return LocalTable(
            self.engine, schema, parts, dict.fromkeys(schema.names, self.count_values())
        )

    def regroup(
        self,
        split: Callable[[pa.Table, S], Iterable[tuple[int, T]]],
        merge: Callable[[list[T], S], C],
        shared: S,
        n_blocks: int,
    ) -> LocalBlocks[C]:
        def split_part(part: Part) -> list[tuple[int, T]]:
            return [pair for chunk in self._chunks(part) for pair in split(chunk, shared)]

        return self.engine._merge(self.engine.each(split_part, self.parts), merge, shared)

    def write(self, path: str) -> None:
        def write_part(index: int) -> None:
            with pq.ParquetWriter(f"{path}/part-{index:05d}.parquet", self.fields) as writer:
                for chunk in self._chunks(self.parts[index]) if self.parts else ():
                    writer.write_table(chunk.cast(self.fields))

        os.makedirs(path, exist_ok=True)
        list(self.engine.each(write_part, range(max(1, len(self.parts)))))

    def to_arrow(self) -> pa.Table:
        parts = self.engine.each(lambda part: list(self._chunks(part)), self.parts)
        tables = [chunk.cast(self.fields) for part in parts for chunk in part]
        return pa.concat_tables(tables) if tables else self.fields.empty_table()


def _batches(table: pa.Table, names: list[str]) -> list[pa.RecordBatch]:
    return table.to_batches()


def _ends(chunk: pa.Table, _: None) -> pa.Table:
    return pa.table([pa.array(list(pc.min_max(c).values())) for c in chunk], chunk.column_names)


def _count(column: pa.ChunkedArray) -> int:
    nested = is_list(column.type) or pa.types.is_struct(column.type)
    return column.nbytes // 8 if nested else len(column)
