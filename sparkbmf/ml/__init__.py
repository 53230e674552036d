"""pyspark.ml Estimators and Models, for Pipelines, CrossValidator and Spark Connect."""

from importlib import import_module
from typing import Any

_MODULES = {
    "boolean": ("BooleanMF", "BooleanMFModel", "BooleanMFEvaluator"),
    "multilabel": ("FactorClassifier", "Glocal", "LabelModel", "LabelEvaluator"),
    "nmf": ("GraphNMF", "GraphNMFModel"),
}
__all__ = [name for names in _MODULES.values() for name in names]


def __getattr__(name: str) -> Any:
    # Lazy, so that an executor imports only the method that it runs.
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"sparkbmf.ml.{module}"), name)
    raise AttributeError(f"module 'sparkbmf.ml' has no attribute {name!r}")
