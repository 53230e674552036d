"""The form in which methods hand over a model, and get it back."""

from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from sparkbmf.errors import InputError

Manifest = dict[str, Any]


@dataclass(eq=False)
class SavedModel:
    """What the driver holds of a result: its manifest and its small tables.

    `manifest["model"]` names the kind of model, and `manifest["options"]` holds its options.
    """

    manifest: Manifest
    tables: dict[str, pa.Table] = field(default_factory=dict)

    def keep_feature_names(self, names: pa.Array | None) -> None:
        if names is not None:
            self.tables["feature_names"] = pa.table({"name": names})

    def check_feature_names(self, names: pa.Array | None) -> None:
        """Features are matched by position, so named ones must come in the order of the fit."""
        if names is None or "feature_names" not in self.tables:
            return
        known = self.tables["feature_names"]["name"].to_pylist()
        for position, (name, trained) in enumerate(zip(names.to_pylist(), known, strict=False)):
            if name != trained:
                raise InputError(
                    f"feature {position} is {name!r}, but in training it was {trained!r}: give "
                    "the same features in the same order"
                )
