"""What every command that writes a result goes through."""

import hashlib
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from sparkbmf import __version__
from sparkbmf.cli.command import Call, RunOptions
from sparkbmf.cli.session import open_engine
from sparkbmf.engine.base import Engine, Table
from sparkbmf.engine.checkpoint import Checkpoint
from sparkbmf.engine.matrix import Matrix
from sparkbmf.engine.saved import SavedModel
from sparkbmf.errors import InputError
from sparkbmf.io.loading import load_matrix
from sparkbmf.io.results import find_result, load_model
from sparkbmf.io.resume import FileCheckpoint
from sparkbmf.io.sources import InputOptions, Source, open_input
from sparkbmf.io.staging import Staging
from sparkbmf.options import Options
from sparkbmf.progress import log


class _AlreadyDone(Exception):
    """OUTPUT holds the result of this very job: schedulers retry."""


@contextmanager
def open_job(call: Call, options: Options | None = None) -> Iterator["Job"]:
    """Lock OUTPUT and yield the job. The block ends early if `Job.begin` finds it done.

    `options` are those that decide the result, apart from how the input is read.
    """
    with open_engine(call) as engine:
        output = call.paths["output"]
        sources = [path for name, path in call.paths.items() if name != "output"]
        if call.given.get("table"):
            sources.remove(call.paths["input"])
        inputs = [engine.files(path).resolve(path) for path in sources]
        with Staging(engine.files(output), output, inputs) as staging:
            try:
                yield Job(call, engine, staging, options.as_dict() if options else {})
            except _AlreadyDone:
                staging.forget_state()
                log.info("%s already holds the result of this input and these options", output)


class Job:
    def __init__(self, call: Call, engine: Engine, staging: Staging, options: dict) -> None:
        self.call, self.engine, self.staging = call, engine, staging
        self._recipe = _digest(call.command, options)
        self._options, self._identity = options, ""
        self._timings: dict[str, float] = {}
        self._started = time.perf_counter()
        if staging.existing and staging.existing.get("identity", "").split("-")[0] != self._recipe:
            self._require_overwrite("other options")

    def load(self, **how: Any) -> Matrix:
        """INPUT as a matrix; `how` goes to `load_matrix`."""
        with self.timed("load"):
            self.source = _open_source(self.call, self.engine, how, self.staging.scratch)
            return _load_source(self.source, how)

    def load_model(self, path: str | None = None) -> SavedModel:
        path = path or self.call.paths["model"]
        return load_model(self.engine.files(path), path)

    def begin(self, *fingerprints: object) -> Checkpoint:
        """Name all that the result depends on besides the options: the input's content, a model."""
        self._identity = f"{self._recipe}-{_digest(*fingerprints)}"
        if self.staging.existing:
            if self.staging.existing.get("identity") != self._identity:
                self._require_overwrite("another input")
            elif self.staging.existing_is_whole():
                raise _AlreadyDone
        state = _digest(self._identity, __version__)
        return FileCheckpoint(self.staging.files, self.staging.state, state)

    def write(self, name: str, table: Table) -> None:
        """Write a table of any size into the result; "" if it is the whole output."""
        with self.timed("write"):
            self.staging.write(name, table)

    def publish(self, result: SavedModel, one_table: bool = False) -> None:
        self._timings["total"] = time.perf_counter() - self._started
        run = {
            "command": self.call.command,
            "source": self.call.paths.get("input"),
            "identity": self._identity,
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "engine": self.engine.name,
            "timings": {step: round(seconds, 3) for step, seconds in self._timings.items()},
        }
        manifest = {"options": self._options} | result.manifest | run
        self.staging.publish(SavedModel(manifest, result.tables), one_table)
        log.info("Wrote %s in %.1f s", self.call.paths["output"], self._timings["total"])

    def say(self, summary: str) -> None:
        """The closing summary, on standard output."""
        if not self.call.options(RunOptions).quiet:
            print(summary)

    @contextmanager
    def timed(self, step: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._timings[step] = self._timings.get(step, 0.0) + time.perf_counter() - started

    def _require_overwrite(self, difference: str) -> None:
        if not self.call.options(RunOptions).overwrite:
            raise InputError(
                f"{self.call.paths['output']} holds a result made with {difference}: "
                "add --overwrite to replace it, or choose another output"
            )


def load_input(call: Call, engine: Engine, **how: Any) -> Matrix:
    return _load_source(_open_source(call, engine, how, None), how)


def _open_source(call: Call, engine: Engine, how: dict[str, Any], scratch: str | None) -> Source:
    options, model = call.options(InputOptions), call.paths.get("model")
    if model and options.feature_count is None:  # A LIBSVM file does not declare its width.
        options.feature_count = find_result(engine.files(model), model)[1]["input"].get("features")
    return open_input(engine, call.paths["input"], options, how.get("extra", ()), scratch)


def _load_source(source: Source, how: dict[str, Any]) -> Matrix:
    all_columns = source.all_columns if how.get("labelled", True) else None
    return load_matrix(source.table, source.layout, all_columns=all_columns, **how)


def model_fingerprint(model: SavedModel) -> str:
    """For `Job.begin`, where a result depends on a saved model."""
    digest = hashlib.sha256(_digest(model.manifest["options"], model.manifest["input"]).encode())
    for table in model.tables.values():
        for batch in table.combine_chunks().to_batches():
            digest.update(batch.serialize())
    return digest.hexdigest()


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]
