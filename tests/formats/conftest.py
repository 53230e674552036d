from dataclasses import dataclass, field
from itertools import count

import pyarrow as pa
import pytest

from sparkbmf.blocks.features import to_matrix
from sparkbmf.io.formats import FormatOptions, files, read_file


@dataclass
class Content:
    """What a reader returned, as plain Python values."""

    ones: dict
    unknown: dict
    columns: list | None
    description: str = field(compare=False)
    features: list | None = None
    feature_names: list | None = None
    table: pa.Table = field(default=None, compare=False)


def collect(reading):
    table = pa.Table.from_batches(list(reading.batches))
    table.validate(full=True)
    ones, unknown, features = {}, {}, None
    for line in table.to_pylist():
        on, hidden = line.get("cols", line.get("labels", [])), line.get("unknown", [])
        if "col" in line:
            value = line.get("value", 1)
            on, hidden = [line["col"]] * bool(value), [line["col"]] * (value is None)
        ones.setdefault(line["row"], set()).update(on)
        if hidden:
            unknown.setdefault(line["row"], set()).update(hidden)
    if "features" in table.schema.names:
        matrix = to_matrix(table["features"], table["row"])
        features = (matrix.toarray() if hasattr(matrix, "toarray") else matrix).tolist()
    columns = None if reading.columns is None else reading.columns.to_pylist()
    names = reading.feature_names
    return Content(ones, unknown, columns, reading.description, features, names, table)


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Save text or bytes as a file, and read it. `beside` holds other files for its folder."""
    root, numbers = tmp_path_factory.mktemp("formats"), count()

    def read(content, name="data.csv", need="auto", beside=None, chunk=None, **options):
        folder = root / str(next(numbers))
        folder.mkdir()
        for file, data in {name: content, **(beside or {})}.items():
            (folder / file).write_bytes(data if isinstance(data, bytes) else data.encode())
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(files, "CHUNK_CHARS", chunk or files.CHUNK_CHARS)
            return collect(read_file(folder / name, FormatOptions(**options), need))

    return read
