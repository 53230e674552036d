"""Result folders: Parquet tables, and a manifest that is written last and vouches for them."""

import json
import posixpath

import pyarrow as pa
import pyarrow.parquet as pq

from sparkbmf.engine.files import Files
from sparkbmf.engine.saved import Manifest, SavedModel
from sparkbmf.errors import InputError

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
TABLE_MANIFEST = "_manifest.json"  # of an output that is one table: Parquet readers skip it


def staging_of(path: str) -> str:
    folder, name = posixpath.split(path)
    return posixpath.join(folder, f".{name}.staging")


def aside_of(path: str) -> str:
    """Where the old result is while a new one takes its place."""
    return f"{staging_of(path)}/old"


def read_manifest(files: Files, path: str) -> Manifest | None:
    """The manifest of the folder `path`, if it is a result of ours."""
    for name in (MANIFEST, TABLE_MANIFEST):
        if files.exists(f"{path}/{name}"):
            try:
                manifest = json.loads(files.read(f"{path}/{name}"))
            except ValueError:
                return None
            is_ours = isinstance(manifest, dict) and "sparkbmf" in manifest
            return manifest if is_ours else None
    return None


def find_result(files: Files, path: str) -> tuple[str, Manifest]:
    """The result at `path`, or the one that a run set aside there before it was killed."""
    path = files.resolve(path)
    for folder in (path, aside_of(path)):
        if manifest := read_manifest(files, folder):
            if manifest["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} was written by sparkbmf {manifest['sparkbmf']} in a newer format "
                    f"({manifest['format_version']}): upgrade sparkbmf to read it"
                )
            return folder, manifest
    if not files.exists(path):
        raise InputError(f"{path} does not exist")
    raise InputError(f"{path} is not a complete sparkbmf result: it has no valid {MANIFEST}")


def load_model(files: Files, path: str) -> SavedModel:
    folder, manifest = find_result(files, path)
    if "model" not in manifest:
        raise InputError(f"{path} holds the output of `{manifest['command']}`, not a model")
    tables = {}
    for name in manifest["tables"]:
        try:
            tables[name] = pq.ParquetFile(pa.BufferReader(files.read(_part(folder, name)))).read()
        except (OSError, pa.ArrowInvalid) as error:
            raise InputError(f"{path} is damaged: cannot read its table '{name}'") from error
    if find_result(files, path)[1] != manifest:  # a run published while we read
        return load_model(files, path)
    return SavedModel(manifest, tables)


def write_table(files: Files, folder: str, name: str, table: pa.Table) -> None:
    buffer = pa.BufferOutputStream()
    pq.write_table(table, buffer)
    files.write(_part(folder, name), buffer.getvalue().to_pybytes())


def _part(folder: str, name: str) -> str:
    return f"{folder}/{name}/part-00000.parquet"
