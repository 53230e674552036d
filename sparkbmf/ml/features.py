"""The names that Spark ML's stages, such as VectorAssembler, give to the slots of a vector."""

import pyarrow as pa
from pyspark.sql import DataFrame


def feature_names(dataset: DataFrame, field: str) -> pa.Array | None:
    """In order, if every slot has one. For `SavedModel`'s `keep_` and `check_feature_names`."""
    group = dataset.schema[field].metadata.get("ml_attr", {}) if field in dataset.columns else {}
    slots = (slot for of_a_kind in group.get("attrs", {}).values() for slot in of_a_kind)
    named = {slot.get("idx"): slot.get("name") for slot in slots}
    names = [named.get(index) for index in range(group.get("num_attrs", 0) if named else 0)]
    return pa.array(names) if names and None not in names else None
