"""How our functions and values reach Spark's tasks."""

import functools
import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from sparkbmf.engine import spark_frames, wire
from sparkbmf.engine.base import S, T

_BROADCAST_FROM_BYTES = 32 << 10  # a smaller value travels faster inside the task

Batches = Iterator[pa.RecordBatch]


class Shared:
    """A value on its way to every task. On Spark Connect there is no `context`."""

    def __init__(self, context: Any, value: Any) -> None:
        self._pickled: bytes | None = pickle.dumps(value, protocol=5)
        self._broadcast = None
        if context and len(self._pickled) >= _BROADCAST_FROM_BYTES:
            self._broadcast, self._pickled = context.broadcast(self._pickled), None

    def get(self) -> Any:
        return pickle.loads(self._pickled or self._broadcast.value)  # type: ignore[union-attr]

    def release(self) -> None:
        if self._broadcast is not None:
            self._broadcast.destroy()
            self._broadcast = None


def run_tasks(frame: DataFrame, task: Callable[[Batches], Iterable[tuple[int, Any]]]) -> DataFrame:
    """What `task` yields for each partition, as lines of keyed objects."""

    def run(batches: Any) -> Batches:
        context = TaskContext.get()
        return wire.encode(task(batches), context.partitionId() if context else 0)

    return spark_frames.map_batches(frame, run, from_arrow_schema(wire.SCHEMA))


def combine_all(combine: Callable[[T, T], T], batches: Batches) -> Iterator[tuple[int, T]]:
    if answers := wire.decode(wire.lines_of(batches)):
        yield answers[0].key, functools.reduce(combine, (answer.load() for answer in answers))


def tabulate(
    frame: DataFrame,
    items: Callable[[Batches], Iterable[Any]],
    fn: Callable[[Any, S], pa.Table],
    shared: Callable[[], S],
    schema: pa.Schema,
) -> DataFrame:
    """The tables that `fn` makes of each partition's items."""
    schema = spark_frames.signed(schema)

    def run(batches: Any) -> Batches:
        for item in items(batches):
            yield from fn(item, shared()).cast(schema).to_batches()

    return spark_frames.map_batches(frame, run, from_arrow_schema(schema))
