"""The public multi-label sets, as the label-prediction benchmarks use them."""

import csv
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sparkbmf.blocks.features import Matrix, to_matrix
from sparkbmf.blocks.ids import encode, locate
from sparkbmf.blocks.rows import Csr

SETS = ("arts", "enron", "yeast", "corel5k", "bibtex", "delicious")


class Split(NamedTuple):
    X: Matrix
    Y: np.ndarray  # with NaN for unknown


def load(data: Path, name: str, setting: str = "train") -> tuple[Split, Split]:
    """Training and test rows over all of a set's labels, so that unseen ones count as misses."""
    folder = data / "multilabel" / name
    tables = {
        part: pq.read_table(folder / f"{part}.parquet") for part in ("train", setting, "test")
    }
    labels, _ = encode(pa.concat_arrays([_lists(t, "labels").flatten() for t in tables.values()]))
    return _split(tables[setting], labels), _split(tables["test"], labels)


def settings(data: Path) -> list[tuple[str, str]]:
    both = [(name, setting) for setting in ("train", "train_hidden") for name in SETS]
    return [(n, s) for n, s in both if (data / "multilabel" / n / f"{s}.parquet").exists()]


def peers(data: Path, name: str, setting: str) -> dict[str, float]:
    """Each peer's test LRAP."""
    with open(data / "multilabel" / "reference.csv", newline="") as file:
        lines = [r for r in csv.DictReader(file) if (r["dataset"], r["setting"]) == (name, setting)]
    return {line["method"]: float(line["lrap"]) for line in lines}


def _split(table: pa.Table, labels: pa.Array) -> Split:
    Y = _mask(table, "labels", labels).astype(np.float32)
    if "unknown" in table.column_names:
        Y[_mask(table, "unknown", labels)] = np.nan
    return Split(to_matrix(table["features"], table["row"]), Y)


def _mask(table: pa.Table, field: str, labels: pa.Array) -> np.ndarray:
    lists = _lists(table, field)
    cells = Csr.from_lengths(lists.value_lengths().to_numpy(), locate(lists.flatten(), labels))
    return cells.to_scipy(len(labels)).toarray()


def _lists(table: pa.Table, field: str) -> pa.ListArray:
    return table[field].combine_chunks()
