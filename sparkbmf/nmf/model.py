"""A fitted basis: its saved form, and what it does to rows one by one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from sparkbmf.engine.base import Table
from sparkbmf.engine.saved import SavedModel
from sparkbmf.errors import InputError
from sparkbmf.nmf.codes import best_codes, squared_errors
from sparkbmf.nmf.options import NmfOptions
from sparkbmf.nmf.rows import Dataset, Preparation, Rows

VECTORS_TYPE = pa.list_(pa.float32())


@dataclass(eq=False)
class NmfModel:
    preparation: Preparation
    basis: np.ndarray  # rank x features, rows of length 1, the most used first

    @property
    def options(self) -> NmfOptions:
        return self.preparation.options

    @classmethod
    def from_saved(cls, saved: SavedModel) -> "NmfModel":
        manifest = saved.manifest
        if manifest["model"] != "nmf":
            raise InputError(f"the model is of the kind '{manifest['model']}', not 'nmf'")
        options = NmfOptions(**NmfOptions.among(manifest["options"]))
        known = manifest["input"]
        weights = saved.tables["basis"]["weights"].combine_chunks().flatten().to_numpy()
        basis = weights.reshape(manifest["rank"], manifest["metrics"]["features"]).copy()
        return cls(Preparation(options, known["features"], known["typical_length"]), basis)

    def to_saved(self, metrics: dict[str, Any]) -> SavedModel:
        _, n_inputs, typical_length = self.preparation
        manifest = {
            "model": "nmf",
            "rank": len(self.basis),
            "options": NmfOptions.of(self.options).as_dict(),
            "input": {
                "rows": metrics["rows"],
                "features": n_inputs,
                "typical_length": float(typical_length),
            },
            "metrics": metrics,
        }
        factors = np.arange(len(self.basis), dtype=np.int32)
        basis = pa.table({"factor": factors, "weights": as_lists(self.basis)})
        return SavedModel(manifest, {"basis": basis})

    def fit_rows(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Each row's best codes and squared error, in the units of the scaled rows."""
        codes = best_codes(rows, self.basis, self.options)
        products, gram = rows.values @ self.basis.T, self.basis @ self.basis.T
        return codes, squared_errors(rows, codes, products, gram)

    def codes_table(self, data: Dataset) -> Table:
        return data.rows.table(_code_lines, self, codes_schema(data.id_type))


def codes_schema(id_type: pa.DataType) -> pa.Schema:
    return pa.schema({"row": id_type, "codes": VECTORS_TYPE})


def in_input_units(codes: np.ndarray, rows: Rows) -> np.ndarray:
    """So that codes @ basis is about the row as it came, whatever the scaling."""
    return (codes * rows.scales[:, None]).astype(np.float32)


def code_lines(codes: np.ndarray, rows: Rows) -> pa.Table:
    return pa.table({"row": rows.ids, "codes": as_lists(in_input_units(codes, rows))})


def as_lists(matrix: np.ndarray) -> pa.ListArray:
    offsets = pa.array(np.arange(len(matrix) + 1) * matrix.shape[1], pa.int32())
    return pa.ListArray.from_arrays(offsets, matrix.ravel())


def _code_lines(rows: Rows, model: NmfModel) -> pa.Table:
    return code_lines(best_codes(rows, model.basis, model.options), rows)
