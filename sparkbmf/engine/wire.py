"""Python objects as lines of a Spark DataFrame, and the memo that a worker keeps of them.

Everything here runs on executors.
"""

import gc
import pickle
import sys
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import pyarrow as pa

from sparkbmf.errors import InputError

SCHEMA = pa.schema(
    {"key": pa.int32(), "origin": pa.int64(), "slice": pa.int32(), "data": pa.binary()}
)
# Never a "humongous" object to the JVM's collector, which can waste half of the heap on those.
_SLICE_BYTES = 200 << 10
_MEMO_BYTES = 192 << 20  # as pickled; a few times that in memory
_MEMO_IDLE_SECONDS = 60
_REFUSAL = -1  # the origin of a line that holds an InputError


class Pickled(NamedTuple):
    key: int
    slices: list[Any]

    def load(self) -> Any:
        return pickle.loads(b"".join(self.slices))


def encode(items: Iterable[tuple[int, Any]], partition: int) -> Iterator[pa.RecordBatch]:
    """(key, object) pairs as lines.

    Bad input travels on as a line too. Raised here, it would be retried, and logged with a stack.
    """
    try:
        for count, (key, item) in enumerate(items):
            yield from _lines(key, (partition << 32) + count, item)
    except InputError as refusal:
        yield from _lines(0, _REFUSAL, refusal)
    _exempt_modules_from_collection(len(sys.modules))


@cache
def _exempt_modules_from_collection(n_modules: int) -> None:
    """Spark collects garbage after each task. Walking our imports would be most of a round."""
    gc.collect()
    gc.freeze()


def _lines(key: int, origin: int, item: Any) -> Iterator[pa.RecordBatch]:
    data = pickle.dumps(item, protocol=5)
    for index, start in enumerate(range(0, len(data), _SLICE_BYTES)):
        line = [[key], [origin], [index], [data[start : start + _SLICE_BYTES]]]
        yield pa.record_batch(line, schema=SCHEMA)


def lines_of(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, int, int, Any]]:
    for batch in batches:
        keys, origins, slices = (batch.column(index).to_pylist() for index in range(3))
        yield from zip(keys, origins, slices, (v.as_buffer() for v in batch.column(3)), strict=True)


def decode(lines: Iterable[Any]) -> list[Pickled]:
    """The objects in `lines`, by key and origin, in whatever order a shuffle brought them."""
    found: dict[tuple[int, int], dict[int, Any]] = defaultdict(dict)
    for key, origin, index, data in lines:
        if origin == _REFUSAL:
            raise pickle.loads(data)
        found[key, origin][index] = data
    return [Pickled(key, [s[i] for i in range(len(s))]) for (key, _), s in sorted(found.items())]


class Memo:
    """The blocks that this worker saw last, so that what methods derive from them lasts."""

    def __init__(self) -> None:
        self._kept: OrderedDict[tuple[str, int], tuple[Any, int]] = OrderedDict()
        self._timer: threading.Timer | None = None

    def get(self, view: str, stored: Pickled, build: Callable[[Pickled], Any]) -> Any:
        # Workers outlive a fit and nobody tells them of its end, so they forget when idle.
        if self._timer:
            self._timer.cancel()
        name = view, stored.key
        entry = self._kept.pop(name, None) or (build(stored), sum(map(len, stored.slices)))
        while self._kept and entry[1] + sum(s for _, s in self._kept.values()) > _MEMO_BYTES:
            self._kept.popitem(last=False)
        self._kept[name] = entry
        self._timer = threading.Timer(_MEMO_IDLE_SECONDS, self._forget)
        self._timer.daemon = True
        self._timer.start()
        return entry[0]

    def _forget(self) -> None:
        self._kept = OrderedDict()


_memo = Memo()


def recall(view: str, stored: Pickled, build: Callable[[Pickled], Any]) -> Any:
    return _memo.get(view, stored, build)
