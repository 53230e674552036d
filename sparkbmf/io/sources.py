"""Opening what the user names as INPUT."""

from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from sparkbmf.blocks.ids import id_type, whole
from sparkbmf.blocks.layout import Layout
from sparkbmf.engine.base import Engine, Table
from sparkbmf.errors import InputError
from sparkbmf.options import option


@dataclass(eq=False, repr=False)
class InputOptions(Layout):
    features_field: str = option("features", "Field of the feature vectors.")
    table: bool = option(False, "INPUT is the name of a table in Spark's catalog.")
    columns: str | None = option(None, "Parquet list of all column ids, also those never on.")


class Source(NamedTuple):
    table: Table
    all_columns: pa.Array | None


def open_input(engine: Engine, name: str, options: InputOptions) -> Source:
    table = engine.read_catalog(name) if options.table else engine.read(name)
    return Source(table, _column_list(engine, options.columns) if options.columns else None)


def _column_list(engine: Engine, path: str) -> pa.Array:
    listed = engine.read(path).to_arrow()
    if listed.num_columns != 1 or listed.column(0).null_count:
        raise InputError(f"{path} must have one field, which lists the column ids, and no null")
    return whole(listed.column(0).cast(id_type(listed.column(0).type, listed.column_names[0])))
