"""What the estimators share: saving and loading."""

import os
from abc import ABC, abstractmethod
from importlib import import_module
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from sparkbmf.engine.local import LocalEngine
from sparkbmf.engine.saved import SavedModel
from sparkbmf.io.results import load_model
from sparkbmf.io.staging import save_model

# manifest["model"] -> the estimator's public name
_ESTIMATORS = {
    "boolean": "BooleanMF",
    "factors": "FactorClassifier",
    "glocal": "Glocal",
    "nmf": "GraphNMF",
}


class Estimator(BaseEstimator, ABC):
    """Subclasses also inherit their method's options dataclass, which gives them `__init__`."""

    @abstractmethod
    def _to_saved(self) -> SavedModel: ...

    @abstractmethod
    def _restore(self, saved: SavedModel) -> None:
        """Set the fitted attributes."""

    @classmethod
    def from_saved(cls, saved: SavedModel) -> Self:
        known = cls._get_param_names()
        estimator = cls(**{k: v for k, v in saved.manifest["options"].items() if k in known})
        estimator._restore(saved)
        return estimator

    def save(self, path: str | os.PathLike, overwrite: bool = False) -> None:
        """Write the model as a folder that `sparkbmf.load` and the commands read."""
        check_is_fitted(self)
        path = os.fspath(path)
        save_model(LocalEngine().files(path), path, self._to_saved(), overwrite)


def load(path: str | os.PathLike) -> Any:
    """The fitted estimator in a folder that a command or `save` wrote."""
    path = os.fspath(path)
    saved = load_model(LocalEngine().files(path), path)
    estimator = getattr(import_module("sparkbmf"), _ESTIMATORS[saved.manifest["model"]])
    return estimator.from_saved(saved)
