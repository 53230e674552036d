"""Opening what the user names as INPUT: a catalog table, Parquet, or a file in another format."""

import posixpath
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from sparkbmf.blocks.ids import id_type, whole
from sparkbmf.blocks.layout import Layout
from sparkbmf.engine.base import Engine, Table, chunks
from sparkbmf.engine.files import Files, LocalFiles
from sparkbmf.errors import InputError
from sparkbmf.io.formats import FormatOptions, Need, Reading, read_file
from sparkbmf.io.formats.arff_header import xml_names
from sparkbmf.io.formats.writing import write_parts
from sparkbmf.options import option
from sparkbmf.progress import log

# Tables that `convert` leaves in its folder. Parquet readers skip names with an underscore.
COLUMNS_TABLE, FEATURES_TABLE = "_columns", "_feature_names"
PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
_TABLE_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi"}


@dataclass(eq=False, repr=False)
class InputOptions(FormatOptions):
    features_field: str = option("features", "Field of the feature vectors.")
    table: bool = option(False, "INPUT is the name of a table in Spark's catalog.")
    columns: str | None = option(None, "Parquet list of all column ids, also those never on.")


class Source(NamedTuple):
    table: Table
    layout: Layout
    all_columns: pa.Array | None = None
    feature_names: pa.Array | None = None


def open_input(
    engine: Engine,
    name: str,
    options: InputOptions,
    extra: Sequence[str] = (),
    scratch: str | None = None,
) -> Source:
    """`extra` names the fields wanted besides the cells, such as the features.

    A file that is not Parquet is streamed into the folder `scratch`, which executors must be able
    to reach. Without one it is held in memory.
    """
    if options.table:
        source = Source(engine.read_catalog(name), options)
    elif is_parquet(engine.files(name), name, options):
        _refuse_versioned(engine.files(name), name)
        lists = (_left_by_convert(engine, name, t) for t in (COLUMNS_TABLE, FEATURES_TABLE))
        source = Source(engine.read(name), options, *lists)
    else:
        need: Need = "features" if options.features_field in extra else "ones"
        with open_file(engine, name, options, need) as reading:
            table = _to_table(engine, reading.batches, scratch)
        names = None if reading.feature_names is None else pa.array(reading.feature_names)
        source = Source(table, Layout(), reading.columns, names)
    if options.columns:
        return source._replace(all_columns=_column_list(engine, options.columns))
    return source


def is_parquet(files: Files, name: str, options: FormatOptions) -> bool:
    path = files.resolve(name)
    suffix = posixpath.splitext(path)[1].lower()
    if options.format != "auto":
        return options.format == "parquet"
    if suffix in PARQUET_SUFFIXES or files.is_folder(path) or not files.exists(path):
        return True
    if not isinstance(files, LocalFiles):
        return not suffix
    if not Path(path).is_file():
        return False
    with open(path, "rb") as file:
        return file.read(4) == b"PAR1"


@contextmanager
def open_file(engine: Engine, name: str, options: FormatOptions, need: Need) -> Iterator[Reading]:
    """Read a file that is not Parquet on the driver, from any file system."""
    files = engine.files(name)
    path = files.resolve(name)
    if not files.exists(path):
        raise InputError(f"{name} does not exist")
    if files.is_folder(path):
        raise InputError(f"{name} is a folder, and only Parquet may come in parts: name one file")
    with TemporaryDirectory(prefix="sparkbmf-") as folder:
        if options.label_file:
            label_file = _local_copy(engine.files(options.label_file), options.label_file, folder)
            options = replace(options, label_file=label_file)
        for xml in xml_names(path):
            _local_copy(files, xml, folder)
        reading = read_file(_local_copy(files, path, folder), options, need, name)
        log.info("Reading %s as %s", name, reading.description)
        yield reading


def _local_copy(files: Files, path: str, folder: str) -> str:
    if isinstance(files, LocalFiles):
        return files.resolve(path)
    copy = f"{folder}/{posixpath.basename(path)}"
    if files.exists(path):
        files.download(path, copy)
    return copy


def _to_table(engine: Engine, batches: Iterator[pa.RecordBatch], scratch: str | None) -> Table:
    if scratch:
        write_parts(engine.files(scratch), scratch, batches)
        return engine.read(scratch)
    return engine.from_arrow(pa.concat_tables(chunks(batches)))


def _refuse_versioned(files: Files, name: str) -> None:
    for log_folder, kind in _TABLE_LOGS.items():
        if files.exists(f"{files.resolve(name)}/{log_folder}"):
            raise InputError(
                f"{name} is a {kind} table, whose folder also holds deleted lines: give its name "
                "in Spark's catalog with --table, or write it as plain Parquet"
            )


def _left_by_convert(engine: Engine, name: str, table: str) -> pa.Array | None:
    files = engine.files(name)
    folder = f"{files.resolve(name)}/{table}"
    if not (parts := [part for part in files.names(folder) if part.endswith(".parquet")]):
        return None
    return whole(pq.ParquetFile(pa.BufferReader(files.read(f"{folder}/{parts[0]}"))).read()[0])


def _column_list(engine: Engine, path: str) -> pa.Array:
    listed = engine.read(path).to_arrow()
    if listed.num_columns != 1 or listed.column(0).null_count:
        raise InputError(f"{path} must have one field, which lists the column ids, and no null")
    return whole(listed.column(0).cast(id_type(listed.column(0).type, listed.column_names[0])))
