"""The interface that every method is written against.

A method holds `Blocks` and works in rounds: it sends a function and a shared value to every block
and decides from the combined answers. Functions must be importable (no closures over data), and
must give the same answer when they run again on a rebuilt block.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, Self, TypeVar

import pyarrow as pa

from sparkbmf.engine.files import Files
from sparkbmf.errors import InputError, JobError

B = TypeVar("B")
C = TypeVar("C")
S = TypeVar("S")
T = TypeVar("T")

CHUNK_BYTES = 32 << 20  # of a table, in memory at once per core
_MOST_VALUES_PER_BLOCK = 8_000_000
_FEWEST_VALUES_PER_BLOCK = 100_000  # below this, another block costs more than it saves


class LostState(JobError):
    """Pinned blocks are gone with their executor."""


def itself(block: B, _: None) -> B:
    return block


def add(left: Any, right: Any) -> Any:
    """Sum numbers, arrays, and tuples or dicts of them; lists are joined."""
    if isinstance(left, tuple):
        summed = [add(*pair) for pair in zip(left, right, strict=True)]
        return type(left)(*summed) if hasattr(left, "_fields") else tuple(summed)
    if isinstance(left, dict):
        return left | {k: add(left[k], v) if k in left else v for k, v in right.items()}
    return left + right


class Blocks(ABC, Generic[B]):
    """Picklable objects that stay where they are, numbered from 0 to `n_blocks` - 1."""

    engine: "Engine"
    n_blocks: int

    @abstractmethod
    def reduce(self, fn: Callable[[B, S], T], shared: S, combine: Callable[[T, T], T] = add) -> T:
        """Run `fn(block, shared)` on every block and combine the answers, in any grouping."""

    @abstractmethod
    def collect(self, fn: Callable[[B, S], T], shared: S) -> list[T]:
        """Every block's answer, in block order. Together they must fit `engine.result_limit`."""

    @abstractmethod
    def map(self, fn: Callable[[B, S], C], shared: S) -> "Blocks[C]":
        """A view of these blocks, valid as long as they are. Workers memoise it."""

    @abstractmethod
    def regroup(
        self,
        split: Callable[[B, S], Iterable[tuple[int, T]]],
        merge: Callable[[list[T], S], C],
        shared: S,
        n_blocks: int,
    ) -> "Blocks[C]":
        """Shuffle: `split` yields (key, part) with keys below `n_blocks`; each key's parts merge.

        A key that gets no part gives no block.
        """

    @abstractmethod
    def zip(self, other: "Blocks[C]") -> "Blocks[tuple[B, C | None]]":
        """A view of each block beside the one of `other` with the same key, if there is one.

        These blocks stay put and `other` moves: it is the smaller, or the state of a pass.
        """

    @abstractmethod
    def pin(self) -> Self:
        """Compute regrouped blocks now and forget how, so that a chain of passes does not grow.

        If an executor that holds them dies, using them raises `LostState`.
        """

    @abstractmethod
    def table(self, fn: Callable[[B, S], pa.Table], shared: S, schema: pa.Schema) -> "Table":
        """A lazy table with a part from every block."""

    @abstractmethod
    def release(self) -> None:
        """Free the blocks now. Closing the engine frees all that are left."""


class Table(ABC):
    """A lazy table of any size."""

    engine: "Engine"

    @property
    @abstractmethod
    def names(self) -> list[str]: ...

    @property
    @abstractmethod
    def schema(self) -> pa.Schema: ...

    @abstractmethod
    def select(self, names: Sequence[str]) -> "Table": ...

    @abstractmethod
    def numbered(self, name: str) -> "Table":
        """With a new int64 field that counts the lines from 0, in file order."""

    @abstractmethod
    def lost_indexes(self) -> list[str]:
        """Names that pandas would show as an index, but that are not fields of the files."""

    @abstractmethod
    def bounds(self) -> dict[str, tuple[Any, Any]]:
        """The least and the greatest value of each field of integers, floats or Booleans."""

    @abstractmethod
    def count_values(self) -> int:
        """About how many cells it holds, to choose the number of blocks."""

    @abstractmethod
    def map(self, fn: Callable[[pa.Table, S], pa.Table], shared: S, schema: pa.Schema) -> "Table":
        """`fn(chunk, shared)` for every chunk of lines; chunks are never empty."""

    @abstractmethod
    def regroup(
        self,
        split: Callable[[pa.Table, S], Iterable[tuple[int, T]]],
        merge: Callable[[list[T], S], C],
        shared: S,
        n_blocks: int,
    ) -> Blocks[C]:
        """As `Blocks.regroup`, over chunks of lines."""

    @abstractmethod
    def write(self, path: str) -> None:
        """Write a new folder of Parquet files."""

    @abstractmethod
    def to_arrow(self) -> pa.Table:
        """All of it on the driver: for tables that are known to be small."""


class Engine(ABC):
    """Use it in a `with` block, which frees whatever the methods cached or broadcast."""

    name: str
    parallelism: int
    result_limit: float = math.inf  # bytes that one round may send to the driver
    fixed_blocks: int | None = None

    def blocks_for(self, n_values: int) -> int:
        """How many blocks suit so many cells: few, and a whole number of them per core."""
        if self.fixed_blocks:
            return self.fixed_blocks
        cores = min(self.parallelism, max(1, n_values // _FEWEST_VALUES_PER_BLOCK))
        return cores * max(1, math.ceil(n_values / (cores * _MOST_VALUES_PER_BLOCK)))

    @abstractmethod
    def read(self, path: str) -> Table:
        """A Parquet file or folder."""

    def read_catalog(self, name: str) -> Table:
        raise InputError(f"only Spark can read the catalog table {name}")

    def from_arrow(self, table: pa.Table) -> Table:
        """A table from one on the driver."""
        return self.distribute(list(chunks(table.to_batches()))).table(itself, None, table.schema)

    @abstractmethod
    def distribute(self, blocks: Sequence[B]) -> Blocks[B]:
        """Blocks from objects on the driver."""

    @abstractmethod
    def files(self, path: str) -> Files:
        """The file system that holds `path`."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def chunks(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Batches of any size, empty ones too, as tables of about CHUNK_BYTES."""
    waiting, size = [], 0
    for batch in batches:
        step = max(1, batch.num_rows * CHUNK_BYTES // max(batch.nbytes, 1))
        for start in range(0, batch.num_rows, step):
            waiting.append(batch.slice(start, step))
            size += waiting[-1].nbytes
            if size >= CHUNK_BYTES // 2:
                yield pa.Table.from_batches(waiting)
                waiting, size = [], 0
    if waiting:
        yield pa.Table.from_batches(waiting)
