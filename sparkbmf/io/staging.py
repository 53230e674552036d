"""Writing a result so that no crash and no second run can harm the one that is there.

.OUTPUT.staging/
    lock          held by the one run that may publish
    state/        what a killed run resumes from
    new-TOKEN/    the result being written
    scratch-TOKEN/  text input, converted
    old/          the result being replaced, while the new one moves in
    moving        says that OUTPUT is half copied, on a store without atomic renames
"""

import json
import posixpath
from collections.abc import Sequence
from typing import Self

from sparkbmf import __version__
from sparkbmf.engine.base import Table
from sparkbmf.engine.files import Files
from sparkbmf.engine.saved import Manifest, SavedModel
from sparkbmf.errors import InputError
from sparkbmf.io.lock import Lock
from sparkbmf.io.results import (
    FORMAT_VERSION,
    MANIFEST,
    TABLE_MANIFEST,
    aside_of,
    read_manifest,
    staging_of,
    write_table,
)

_ADDED_LATER = {MANIFEST, TABLE_MANIFEST, "report.html"}
_DEBRIS = (".crc", ".DS_Store", "_SUCCESS", "_$folder$")  # of file systems and their tools


class Staging:
    """Holds the lock on an output while its `with` block writes and publishes a result."""

    def __init__(self, files: Files, output: str, inputs: Sequence[str] = ()) -> None:
        self.files, self.output, self._inputs = files, files.resolve(output), inputs
        self._root, self._aside = staging_of(self.output), aside_of(self.output)
        self._moving = f"{self._root}/moving"
        self._lock = Lock(files, f"{self._root}/lock", self.output)
        self.state = f"{self._root}/state"
        self.scratch = f"{self._root}/scratch-{self._lock.token}"
        self.folder = f"{self._root}/new-{self._lock.token}"
        self.existing: Manifest | None = None

    def __enter__(self) -> Self:
        for path in self._inputs:
            if _is_within(path, self.output) or _is_within(self.output, path):
                raise InputError(f"the output {self.output} overlaps the input {path}: move it")
        if not self.files.exists(self._moving):
            self._inspect()
        self._created = self._missing_folders()
        try:
            self._lock.acquire()
        except OSError as error:
            raise InputError(f"cannot write beside {self.output}: {error}") from error
        try:
            self._recover()
            self.existing = self._inspect()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self.files.delete(self.folder)
        self.files.delete(self.scratch)
        self._lock.release()
        for folder in self._created:
            if not self.files.names(folder):
                self.files.delete(folder)

    def write(self, name: str, table: Table) -> None:
        """Have the engine write a table of any size; "" if it is the whole output."""
        table.write(f"{self.folder}/{name}".rstrip("/"))

    def publish(self, result: SavedModel, one_table: bool = False) -> None:
        """Complete the result with its small tables and its manifest, and put it in place."""
        for name, table in result.tables.items():
            write_table(self.files, self.folder, name, table)
        manifest = result.manifest | {
            "format_version": FORMAT_VERSION,
            "sparkbmf": __version__,
            "tables": list(result.tables),
            "contents": self._contents(self.folder),
        }
        text = json.dumps(manifest, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
        self.files.write(
            f"{self.folder}/{TABLE_MANIFEST if one_table else MANIFEST}", text.encode()
        )
        self.files.flush(self.folder)

        self._lock.confirm()
        has_old = self._inspect() is not None
        if not self.files.renames_atomically:
            self.files.write(self._moving, b"")
        if has_old:
            self._move(self.output, self._aside)
        else:
            self.files.delete(self.output)  # at most an empty folder
        self._move(self.folder, self.output)
        self.files.delete(self._moving)
        self._discard(self._aside)
        self.forget_state()

    def existing_is_whole(self) -> bool:
        """Whether nobody has deleted or cut a file of the result that is there."""
        return self.existing is not None and self.existing["contents"] == self._contents(
            self.output
        )

    def forget_state(self) -> None:
        self._discard(self.state)

    def _inspect(self) -> Manifest | None:
        """The manifest of the output, refusing to go near anything that we did not write."""
        names = self.files.names(self.output)
        manifest = read_manifest(self.files, self.output) if names else None
        is_file = self.files.exists(self.output) and not self.files.is_folder(self.output)
        if is_file or (names and manifest is None):
            raise InputError(
                f"{self.output} exists and is not a sparkbmf result: choose another output"
            )
        if manifest and (foreign := self._contents(self.output).keys() - manifest["contents"]):
            raise InputError(
                f"{self.output} holds {min(foreign)}, which sparkbmf did not write: move it, or "
                "choose another output"
            )
        return manifest

    def _contents(self, folder: str) -> dict[str, int]:
        return {
            path: size
            for path, size in self.files.sizes(folder).items()
            if path not in _ADDED_LATER and not path.endswith(_DEBRIS)
        }

    def _recover(self) -> None:
        """Undo what a killed run left half done."""
        if read_manifest(self.files, self.output) is None:
            if self.files.exists(self._moving):
                self.files.delete(self.output)
            if read_manifest(self.files, self._aside) and self._inspect() is None:
                self.files.delete(self.output)
                self._move(self._aside, self.output)
        for name in self.files.names(self._root):
            if name not in ("lock", "state") and not name.startswith("."):
                self._discard(f"{self._root}/{name}")

    def _move(self, source: str, target: str) -> None:
        """At every moment, one of the two is a whole result and neither is a loadable part."""
        if self.files.renames_atomically:
            self.files.rename(source, target)
            return
        for name in sorted(self.files.names(source), key=lambda name: name.endswith(MANIFEST)):
            self.files.copy(f"{source}/{name}", f"{target}/{name}")
        self._discard(source)

    def _discard(self, path: str) -> None:
        """Delete a folder so that what is left by a kill neither loads nor gets published."""
        if not self.files.is_folder(path):
            self.files.delete(path)
        elif self.files.renames_atomically:
            self.files.rename(path, trash := f"{self._root}/trash-{self._lock.token}")
            self.files.delete(trash)
        else:
            for doomed in (f"{path}/{MANIFEST}", f"{path}/{TABLE_MANIFEST}", path):
                self.files.delete(doomed)

    def _missing_folders(self) -> list[str]:
        """The staging folder, and the parents that it will bring into being."""
        folders = [self._root]
        while not self.files.exists(parent := posixpath.dirname(folders[-1])):
            if parent.count("/") <= 2:
                break
            folders.append(parent)
        return folders


def _is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def save_model(files: Files, path: str, model: SavedModel, overwrite: bool = False) -> None:
    with Staging(files, path) as staging:
        if staging.existing and not overwrite:
            raise InputError(f"{path} already holds a result: pass overwrite=True to replace it")
        # A job's identity vouches for its whole output, and this is only the model.
        manifest = {key: value for key, value in model.manifest.items() if key != "identity"}
        staging.publish(SavedModel(manifest, model.tables))
