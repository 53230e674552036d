"""The solver's saved state: the executors write the codes, and then the driver its course."""

import time
import uuid
from dataclasses import fields
from typing import Any

import numpy as np
import pyarrow as pa

from sparkbmf.engine.base import Blocks
from sparkbmf.engine.checkpoint import Checkpoint
from sparkbmf.nmf.codes import State
from sparkbmf.nmf.course import Course
from sparkbmf.nmf.graphs import Graph
from sparkbmf.progress import log

_NAME = "nmf"
_TIME_PER_SAVE = 20  # so that writing the codes takes at most a twentieth of the time
_ARRAYS = ("weights", "codes", "earlier_codes", "pull", "earlier_pull")
_SCHEMA = pa.schema({"block": pa.int32(), "array": pa.string(), "values": pa.binary()})


class Keeper:
    def __init__(self, checkpoint: Checkpoint, graph: Graph) -> None:
        self._checkpoint, self._graph, self._engine = checkpoint, graph, graph.blocks.engine
        self._next_save = 0.0

    def save_if_due(self, states: Blocks[State], course: Course) -> None:
        folder, started = self._checkpoint.folder, time.monotonic()
        if folder is None or started < self._next_save or not self._checkpoint.due():
            return
        table = f"codes-{uuid.uuid4().hex}"
        states.table(_to_lines, None, _SCHEMA).write(f"{folder}/{table}")
        self._checkpoint.save(_NAME, vars(course) | {"table": table, "layout": self._graph.layout})
        files = self._engine.files(folder)
        for name in files.names(folder):
            if name.startswith("codes-") and name != table:
                files.delete(f"{folder}/{name}")
        self._next_save = started + _TIME_PER_SAVE * (time.monotonic() - started)

    def load(self) -> tuple[Blocks[State], Course] | None:
        saved = self._checkpoint.load(_NAME)
        if saved is None:
            return None
        if saved["layout"] != self._graph.layout:
            log.info("Starting afresh: the saved codes are for other blocks")
            return None
        values: dict[str, Any] = {entry.name: saved[entry.name] for entry in fields(Course)}
        values |= {k: v.tolist() for k, v in values.items() if v.ndim == 0 or k == "objectives"}
        lines = self._engine.read(f"{self._checkpoint.folder}/{saved['table']}")
        states = lines.regroup(_by_block, _from_lines, len(saved["basis"]), self._graph.n_blocks)
        return states.pin(), Course(**values)


def _to_lines(state: State, _: None) -> pa.Table:
    arrays = {name: getattr(state, name) for name in _ARRAYS if getattr(state, name) is not None}
    values = [array.astype("<f4").tobytes() for array in arrays.values()]
    return pa.table([[state.number] * len(arrays), list(arrays), values], schema=_SCHEMA)


def _by_block(chunk: pa.Table, _: int) -> list[tuple[int, dict[str, Any]]]:
    return [(line["block"], line) for line in chunk.to_pylist()]


def _from_lines(lines: list[dict[str, Any]], rank: int) -> State:
    arrays = {line["array"]: np.frombuffer(line["values"], "<f4") for line in lines}
    weights = arrays.pop("weights")
    matrices: Any = {name: array.reshape(len(weights), rank) for name, array in arrays.items()}
    return State(lines[0]["block"], weights, **matrices)
