"""Files other than Parquet, read as record batches in our layouts."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from sparkbmf.errors import InputError
from sparkbmf.io.formats import arff, delimited, libsvm, matrices
from sparkbmf.io.formats.files import File, blaming
from sparkbmf.io.formats.options import FormatOptions
from sparkbmf.io.formats.reading import Need, Reading

__all__ = ["FormatOptions", "Need", "Reading", "read_file"]

# The formats that a file declares. Any other file is delimited text.
READERS = {
    "mtx": matrices.read_matrix_market,
    "npz": matrices.read_npz,
    "arff": arff.read_arff,
    "libsvm": libsvm.read_libsvm,
    "xc": libsvm.read_xc,
}
UNREAD_SUFFIXES = {
    ".xls",
    ".xlsx",
    ".ods",
    ".json",
    ".jsonl",
    ".xml",
    ".npy",
    ".mat",
    ".orc",
    ".avro",
}


def read_file(
    path: str | Path, options: FormatOptions, need: Need = "auto", name: str = ""
) -> Reading:
    """Open a local file, which messages call `name`. Its later lines may still raise errors."""
    file = File(Path(path), name or str(path), options.encoding)
    with blaming(file):
        format = _find_format(file) if options.format == "auto" else options.format
        reading = READERS.get(format, delimited.read_delimited)(file, options, need)
    return replace(reading, batches=_checked(reading.batches, file, need))


def _find_format(file: File) -> str:
    if file.suffix[1:] in READERS:
        return file.suffix[1:]
    if file.suffix in UNREAD_SUFFIXES:
        raise InputError(f"sparkbmf reads no {file.suffix} files. Save it as CSV or Parquet.")
    lines = file.head().lines()
    if lines and lines[0].startswith("%%MatrixMarket"):
        return "mtx"
    if any(line.lower().startswith("@relation ") for line in lines):
        return "arff"
    return libsvm.sniff(lines) or "delimited"


def _checked(batches: Iterator[pa.RecordBatch], file: File, need: Need) -> Iterator[pa.RecordBatch]:
    is_empty = True
    with blaming(file):
        for batch in filter(len, batches):
            if need == "features" and "features" not in batch.schema.names:
                raise InputError("It holds ids but no features, and this command needs numbers.")
            is_empty = False
            yield batch
        if is_empty:
            raise InputError("It holds no rows.")
