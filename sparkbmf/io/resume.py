"""A job's checkpoint: arrays in its staging folder, valid for one input and one set of options."""

import io
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from sparkbmf.engine.checkpoint import Checkpoint
from sparkbmf.engine.files import Files
from sparkbmf.progress import log

_FEWEST_SECONDS_BETWEEN_SAVES = 2.0
_WORK_PER_SAVE = 20  # so that saving takes at most a twentieth of the time


class FileCheckpoint(Checkpoint):
    folder: str

    def __init__(self, files: Files, state: str, identity: str) -> None:
        self._files, self.folder = files, f"{state}/{identity}"
        for other in set(files.names(state)) - {identity}:
            log.info("Starting afresh: the saved state is for another input or other options")
            files.delete(f"{state}/{other}")
        self._next_save = time.monotonic() + _FEWEST_SECONDS_BETWEEN_SAVES

    def load(self, name: str) -> dict[str, np.ndarray] | None:
        versions = self._versions(name)
        if not versions:
            return None
        log.info("Resuming from the saved state '%s'", name)
        with np.load(io.BytesIO(self._files.read(f"{self.folder}/{versions[-1]}"))) as arrays:
            return dict(arrays)

    def save(self, name: str, arrays: Mapping[str, Any]) -> None:
        started, older = time.monotonic(), self._versions(name)
        content = io.BytesIO()
        np.savez(content, allow_pickle=False, **arrays)
        # A new name each time: not every file system can rename over a file.
        number = int(older[-1].split(".")[-2]) + 1 if older else 0
        draft = f"{self.folder}/draft"
        self._files.write(draft, content.getvalue())
        self._files.flush(draft)
        self._files.rename(draft, f"{self.folder}/{name}.{number:09d}.npz")
        for version in older:
            self._files.delete(f"{self.folder}/{version}")
        now = time.monotonic()
        self._next_save = now + max(_FEWEST_SECONDS_BETWEEN_SAVES, _WORK_PER_SAVE * (now - started))

    def due(self) -> bool:
        return time.monotonic() >= self._next_save

    def _versions(self, name: str) -> list[str]:
        saved = [file for file in self._files.names(self.folder) if file.endswith(".npz")]
        return [file for file in saved if file.rsplit(".", 2)[0] == name]
