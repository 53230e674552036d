"""Local Parquet files, as parts that the in-process engine reads side by side."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sparkbmf.errors import InputError

_VALUES_PER_BATCH = 1 << 21
NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"


def scan(path: str) -> tuple[pa.Schema, list[Callable], dict[str, int], list[str]]:
    """The fields, a reader for each row group, the values in each field, and `lost_indexes`."""
    footers = {}
    for file in _data_files(path):
        with _reading(file):
            footers[file] = pq.read_metadata(file)
    schema = _common_schema({f: footer.schema.to_arrow_schema() for f, footer in footers.items()})
    constants = folder_fields([file.removeprefix(path) for file in footers])
    for name, values in constants.items():
        if name not in schema.names:
            schema = schema.append(pa.field(name, values.type))
    parts: list[Callable] = []
    sizes: Counter[str] = Counter()
    for at, (file, footer) in enumerate(footers.items()):
        own = {name: values[at] for name, values in constants.items()}
        for index in range(footer.num_row_groups):
            group, most = footer.row_group(index), Counter[str]()
            for leaf in map(group.column, range(group.num_columns)):
                name = leaf.path_in_schema
                name = name if name in schema.names else name.split(".")[0]
                most[name] = max(most[name], leaf.num_values)
            sizes += most
            if group.num_rows:
                parts.append(partial(_read, file, footer, index, schema, own))
    notes = footers[max(footers)].metadata or {}
    return schema, parts, dict(sizes), lost_indexes(notes.get(b"pandas"), len(footers))


def lost_indexes(pandas_note: str | bytes | None, n_files: int) -> list[str]:
    """Indexes that pandas noted only as a range, and that counting the lines would not give."""
    ranges = [
        i for i in json.loads(pandas_note or "{}").get("index_columns", ()) if isinstance(i, dict)
    ]
    return [
        i["name"] for i in ranges if i["name"] and (i["start"], i["step"], n_files) != (0, 1, 1)
    ]


def decode(file: str, content: pa.Buffer, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """The fields `schema` of a file that is in memory."""
    with _reading(file):
        reader = pq.ParquetFile(pa.BufferReader(content))
        _require(file, schema.names, reader.schema_arrow.names)
        for index in range(reader.num_row_groups):
            lines = _lines_per_batch(reader.metadata.row_group(index))
            for batch in reader.iter_batches(lines, [index], schema.names, use_threads=False):
                yield batch.select(schema.names).cast(schema)


def count_lines(folder: str) -> int:
    return sum(pq.read_metadata(part).num_rows for part in Path(folder).glob("part-*"))


def lacking(file: str, field: str) -> InputError:
    return InputError(f"the parts have different fields: {file} lacks '{field}'")


def _require(file: str, wanted: list[str], present: list[str]) -> None:
    if missing := [name for name in wanted if name not in present]:
        raise lacking(file, missing[0])


def _lines_per_batch(group: pq.RowGroupMetaData) -> int:
    most = max(group.column(leaf).num_values for leaf in range(group.num_columns))
    return max(1, _VALUES_PER_BATCH * group.num_rows // max(most, 1))


def _data_files(path: str) -> list[str]:
    if not os.path.exists(path):
        raise InputError(f"{path} does not exist")
    if not os.path.isdir(path):
        return [path]
    files = []
    for folder, folders, names in os.walk(path, followlinks=True):
        folders[:] = filter(_is_data, folders)
        files += [str(Path(folder, name)) for name in filter(_is_data, names)]
    if not files:
        raise InputError(f"{path} holds no Parquet file")
    return sorted(files)


def _is_data(name: str) -> bool:
    """As Spark has it: not _SUCCESS, checksums or manifests."""
    return not name.startswith("." if "=" in name else ("_", "."))


def folder_fields(files: list[str]) -> dict[str, pa.Array]:
    """Fields in folder names, such as `day=3/`, with each file's value. Paths are from the top."""
    pairs = (re.findall(r"([^/=]+)=([^/]*)/", file) for file in files)
    found = [{unquote(name): unquote(text) for name, text in own} for own in pairs]
    names = sorted({name for own in found for name in own})
    return {name: _typed([own.get(name, NULL_FOLDER) for own in found]) for name in names}


def _typed(texts: list[str]) -> pa.Array:
    """Integers or Booleans, if all read back as they are written: 007 is not 7."""
    values = pa.array([None if text == NULL_FOLDER else text for text in texts], pa.string())
    for kind in (pa.int64(), pa.bool_()):
        with suppress(pa.ArrowInvalid):
            if values.cast(kind).cast(pa.string()) == pc.utf8_lower(values):
                return values.cast(kind)
    return values


def _common_schema(schemas: dict[str, pa.Schema]) -> pa.Schema:
    """The fields of all parts. One that some lack is refused only if it is read."""
    fields: dict[str, tuple[str, pa.Field]] = {}
    for file, schema in schemas.items():
        for field in schema:
            first, known = fields.setdefault(field.name, (file, field))
            if field == known:
                continue
            try:
                pair = [pa.schema([_decoded(f)]) for f in (known, field)]
                common = pa.unify_schemas(pair, promote_options="permissive").field(0)
            except pa.ArrowTypeError as error:
                raise InputError(
                    f"the parts have different types: field '{field.name}' is {known.type} in "
                    f"{first} and {field.type} in {file}. Cast them to one type"
                ) from error
            fields[field.name] = first, common
    return pa.schema([field for _, field in fields.values()])


def _decoded(field: pa.Field) -> pa.Field:
    """pandas writes a categorical as a dictionary, and Parquet itself knows no difference."""
    return field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field


def _read(
    file: str,
    footer: pq.FileMetaData,
    group: int,
    schema: pa.Schema,
    constants: dict[str, pa.Scalar],
    names: list[str],
) -> Iterator[pa.RecordBatch]:
    wanted = pa.schema([schema.field(name) for name in names])
    lines = _lines_per_batch(footer.row_group(group))
    with _reading(file), pq.ParquetFile(file, metadata=footer) as reader:
        _require(file, names, [*reader.schema_arrow.names, *constants])
        for batch in reader.iter_batches(lines, [group], names, use_threads=False):
            for name in constants.keys() & set(names) - set(batch.schema.names):
                batch = batch.append_column(name, pa.repeat(constants[name], len(batch)))
            yield batch.select(names).cast(wanted)


@contextmanager
def _reading(file: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowInvalid, OSError) as error:
        raise InputError(f"{file} is not a whole Parquet file: {error}".strip()) from error
