"""The form in which methods hand over a model, and get it back."""

from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

Manifest = dict[str, Any]


@dataclass(eq=False)
class SavedModel:
    """What the driver holds of a result: its manifest and its small tables.

    `manifest["model"]` names the kind of model, and `manifest["options"]` holds its options.
    """

    manifest: Manifest
    tables: dict[str, pa.Table] = field(default_factory=dict)
