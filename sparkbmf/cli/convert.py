"""sparkbmf convert INPUT OUTPUT"""

from dataclasses import dataclass
from typing import Literal

import pyarrow as pa

from sparkbmf.cli.command import Call, Command
from sparkbmf.cli.job import open_job
from sparkbmf.engine.saved import SavedModel
from sparkbmf.errors import InputError
from sparkbmf.io.formats import FormatOptions, Reading
from sparkbmf.io.formats.writing import write_parts
from sparkbmf.io.sources import COLUMNS_TABLE, FEATURES_TABLE, is_parquet, open_file
from sparkbmf.options import option


@dataclass(eq=False, repr=False)
class ConvertOptions(FormatOptions):
    values: Literal["auto", "ones", "features"] = option(
        "auto", "Whether a matrix is for factorize (ones) or for nmf (features)."
    )


def run(call: Call) -> None:
    options, name = call.options(ConvertOptions), call.paths["input"]
    with open_job(call, options) as job:
        files = job.engine.files(name)
        if files.exists(files.resolve(name)) and is_parquet(files, name, options):
            raise InputError(
                f"{name} is Parquet or a folder: convert takes one file of another format"
            )
        with job.timed("convert"), open_file(job.engine, name, options, options.values) as reading:
            written = write_parts(job.staging.files, job.staging.folder, reading.batches)
        tables = _name_tables(reading)
        job.begin(written.checksum, {name: table.to_pydict() for name, table in tables.items()})
        manifest = {"read_as": reading.description, "lines": written.n_lines}
        job.publish(SavedModel(manifest, tables), one_table=True)
        job.say(f"{written.n_lines:,} lines with the fields {', '.join(written.names)}")


def _name_tables(reading: Reading) -> dict[str, pa.Table]:
    tables = {}
    if reading.columns is not None:
        tables[COLUMNS_TABLE] = pa.table({"col": reading.columns})
    if reading.feature_names:
        tables[FEATURES_TABLE] = pa.table({"name": reading.feature_names})
    return tables


COMMAND = Command(run, ("input", "output"), (ConvertOptions,))
