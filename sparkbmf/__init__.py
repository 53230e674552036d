"""Find the patterns in large sparse label matrices, in process or on Spark."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sparkbmf.errors import InputError

if TYPE_CHECKING:
    from sparkbmf.estimators.base import load
    from sparkbmf.estimators.boolean import BooleanMF
    from sparkbmf.estimators.multilabel import FactorClassifier, Glocal
    from sparkbmf.estimators.nmf import GraphNMF

__version__ = "0.1.0"
__all__ = ["BooleanMF", "FactorClassifier", "Glocal", "GraphNMF", "InputError", "load"]

_MODULES = {
    "BooleanMF": "boolean",
    "FactorClassifier": "multilabel",
    "Glocal": "multilabel",
    "GraphNMF": "nmf",
    "load": "base",
}


def __getattr__(name: str) -> Any:
    # Lazy, so that neither the command line nor the executors pay for importing scikit-learn.
    if name not in _MODULES:
        raise AttributeError(f"module 'sparkbmf' has no attribute {name!r}")
    return getattr(import_module(f"sparkbmf.estimators.{_MODULES[name]}"), name)
