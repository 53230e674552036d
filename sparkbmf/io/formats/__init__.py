"""Files other than Parquet, read as record batches in our layouts."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from sparkbmf.blocks.ids import is_list, is_text
from sparkbmf.errors import InputError
from sparkbmf.io.formats import arff, delimited, libsvm, matrices
from sparkbmf.io.formats.files import File, blaming
from sparkbmf.io.formats.options import FormatOptions
from sparkbmf.io.formats.reading import Need, Reading
from sparkbmf.progress import log

__all__ = ["FormatOptions", "Need", "Reading", "read_file"]

# The formats that a file declares. Any other file is delimited text.
READERS = {
    "mtx": matrices.read_matrix_market,
    "npz": matrices.read_npz,
    "arff": arff.read_arff,
    "libsvm": libsvm.read_libsvm,
    "xc": libsvm.read_xc,
}
MOST_COMPARED = 10_000
UNREAD_SUFFIXES = {".xls", ".xlsx", ".json", ".jsonl", ".xml", ".npy", ".mat", ".orc", ".avro"}


def read_file(
    path: str | Path, options: FormatOptions, need: Need = "auto", name: str = ""
) -> Reading:
    """Open a local file, which messages call `name`. Its later lines may still raise errors."""
    file = File(Path(path), name or str(path), options.encoding)
    with blaming(file):
        if not file.path.is_file():  # Its top is read twice, which a pipe does not allow.
            raise InputError("It is not a regular file. Save the data in one.")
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
            if is_empty:
                _warn_of_look_alikes(batch, file)
            is_empty = False
            yield batch
        if is_empty:
            raise InputError("It holds no rows.")


def _warn_of_look_alikes(batch: pa.RecordBatch, file: File) -> None:
    """Ids are taken as written, but 'tea' beside 'Tea.', or 12 beside 12.0, is often a slip."""
    for name in {"row", "col", "cols", "labels"}.intersection(batch.schema.names):
        ids = batch[name].flatten() if is_list(batch[name].type) else batch[name]
        seen: dict[str, str] = {}
        for id in ids.unique()[:MOST_COMPARED].to_pylist() if is_text(ids.type) else ():
            key = re.sub(r"\.0*$|['\u2019]", "", unicodedata.normalize("NFKC", id).casefold())
            if (first := seen.setdefault(key, id)) != id:
                log.warning("%s: the ids %r and %r look alike, but differ", file.name, first, id)
                break
