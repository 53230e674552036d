"""`sparkbmf.FactorClassifier` and `sparkbmf.Glocal`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import pyarrow as pa
from scipy import sparse
from scipy.special import expit
from sklearn.utils.validation import check_is_fitted

from sparkbmf.blocks.features import Matrix as Features
from sparkbmf.blocks.features import to_vectors
from sparkbmf.blocks.rows import Csr
from sparkbmf.engine.local import LocalEngine
from sparkbmf.engine.matrix import Matrix
from sparkbmf.engine.saved import SavedModel
from sparkbmf.engine.threads import one_thread
from sparkbmf.errors import InputError
from sparkbmf.estimators.base import Estimator
from sparkbmf.estimators.features import as_features, names_of
from sparkbmf.estimators.inputs import as_matrix
from sparkbmf.multilabel.classifier import complete_block, evaluate
from sparkbmf.multilabel.glocal_model import GlocalModel
from sparkbmf.multilabel.metrics import Metrics
from sparkbmf.multilabel.network import Network
from sparkbmf.multilabel.options import FactorOptions, GlocalOptions, PredictOptions
from sparkbmf.multilabel.saving import from_saved
from sparkbmf.multilabel.training import train

T = TypeVar("T")

MOST_DENSE_CELLS = 1 << 28
_ROWS_PER_TASK = 2048
# The reader of Boolean matrices speaks of the factorizer's X and its threshold.
_SAID_OF_Y = {
    "X has": "it has",
    "give a threshold to turn numbers into ones and zeros": "pass y > 0, with NaN for unknown",
}


class _LabelEstimator(Estimator):
    """X is SciPy sparse or array-like. So is Y: rows x labels, of 0 and 1, with NaN for unknown.

    Fitted attributes: `classes_` (the id of each label), `rank_`, `threshold_`, `metrics_` (on
    held-out training rows) and `manifest_`.
    """

    _method: ClassVar[type[FactorOptions | GlocalOptions]]

    def fit(self, X: Any, y: Any) -> Self:
        options = self._method.of(self)
        with LocalEngine() as engine:
            saved = train(_examples(engine, as_features(X, exact=True), y), options)
        saved.keep_feature_names(names_of(X))
        self._restore(saved)
        return self

    def predict(self, X: Any, min_score: float | None = None) -> sparse.csr_array:
        """The chosen labels: sparse Boolean, rows x labels."""
        features, options = self._features(X), PredictOptions(1, min_score).checked()
        parts = self._by_rows(features, lambda rows: self._classifier.predict(rows, options).chosen)
        return Csr.stack(parts).to_scipy(len(self.classes_))

    def predict_top(self, X: Any, top: int = 10) -> tuple[np.ndarray, np.ndarray]:
        """Each row's best labels, as positions in `classes_`, and their scores: rows x `top`."""
        features, options = self._features(X), PredictOptions(top).checked()
        parts = self._by_rows(features, lambda rows: self._classifier.predict(rows, options))
        return np.vstack([p.ranked for p in parts]), np.vstack([p.probabilities for p in parts])

    def decision_function(self, X: Any) -> np.ndarray:
        """Dense rows x labels: log-odds, or GLOCAL's scores, which run from about -1 to 1."""
        features = self._features(X)
        _check_dense_size(features.shape[0], len(self.classes_), "use predict or predict_top")
        return np.vstack(self._by_rows(features, self._classifier.scorer.scores))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Dense rows x labels, from 0 to 1."""
        scores = self.decision_function(X)
        return np.clip(self._classifier.scorer.to_probability(scores), 0, 1)

    def evaluate(self, X: Any, y: Any) -> Metrics:
        """The metrics that `sparkbmf evaluate` prints."""
        with LocalEngine() as engine:
            return evaluate(self._labelled(engine, X, y), self._classifier)

    def score(self, X: Any, y: Any) -> float:
        """Label ranking average precision, over the known labels; 0 if none is on."""
        return self.evaluate(X, y)["lrap"] or 0.0

    def __sklearn_tags__(self) -> Any:
        # Not tagged as a classifier: cross-validation would try to stratify, and refuse NaN in Y.
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags

    def _features(self, X: Any) -> Features:
        check_is_fitted(self)
        self._saved.check_feature_names(names_of(X))
        return as_features(X, width=self.n_features_in_, exact=True)

    def _by_rows(self, features: Features, fn: Callable[[Features], T]) -> list[T]:
        """`fn` of each stretch of scaled rows, on all cores."""
        scaler = self._classifier.scaler

        def of_stretch(start: int) -> T:
            return fn(scaler.apply(features[start : start + _ROWS_PER_TASK]))

        with LocalEngine() as engine, one_thread():
            return list(engine.each(of_stretch, range(0, features.shape[0] or 1, _ROWS_PER_TASK)))

    def _labelled(self, engine: LocalEngine, X: Any, y: Any) -> Matrix:
        return _examples(engine, self._features(X), y, self._classifier.labels)

    def _to_saved(self) -> SavedModel:
        return self._saved

    def _restore(self, saved: SavedModel) -> None:
        self._saved, self._classifier, manifest = saved, from_saved(saved), saved.manifest
        self.manifest_, self.metrics_ = manifest, manifest["metrics"]
        self.rank_, self.threshold_ = manifest["rank"], manifest["threshold"]
        self.classes_ = self._classifier.labels.to_numpy(zero_copy_only=False)
        self.n_features_in_ = self._classifier.scaler.width


@dataclass(eq=False, repr=False)
class FactorClassifier(FactorOptions, _LabelEstimator):
    """Learns the Boolean factors of the labels from the features, and the labels from the factors.

    The parameters are the options of `sparkbmf train`. Besides the fitted attributes of both models
    it has `components_`, the patterns: sparse Boolean, rank x labels.
    """

    _method = FactorOptions

    @property
    def components_(self) -> sparse.csr_array:
        return self._network().patterns.to_scipy(len(self.classes_))

    def predict_factors(self, X: Any) -> np.ndarray:
        """How likely each row is to have each factor: dense, rows x rank."""
        return expit(np.vstack(self._by_rows(self._features(X), self._network().factor_scores)))

    def _network(self) -> Network:
        check_is_fitted(self)
        assert isinstance(self._classifier.scorer, Network)
        return self._classifier.scorer


@dataclass(eq=False, repr=False)
class Glocal(GlocalOptions, _LabelEstimator):
    """A low-rank linear model with learned global and local label correlations.

    The parameters are the options of `sparkbmf train --model glocal`. Besides the fitted attributes
    of both models it has `components_`, which is U': dense, rank x labels.
    """

    _method = GlocalOptions

    @property
    def components_(self) -> np.ndarray:
        return self._glocal().U.T

    def complete(self, X: Any, y: Any) -> sparse.csr_array:
        """`y` with its unknown cells filled in, from each row's known labels and its features."""
        with LocalEngine() as engine:
            parts = self._labelled(engine, X, y).blocks.collect(complete_block, self._classifier)
        return Csr.stack(parts).to_scipy(len(self.classes_))

    def laplacian(self, group: int | None = None, labels: Any = slice(None)) -> np.ndarray:
        """A group's learned label Laplacian, or the global one; `labels` picks positions.

        It has ones on its diagonal. An entry below 0 pulls two labels' scores together.
        """
        model = self._glocal()
        shares = model.shares if group is None else np.eye(len(model.Z))[group]
        factor = np.hstack(np.sqrt(shares)[:, None, None] * model.Z[:, labels])
        _check_dense_size(len(factor), len(factor), "pick some labels")
        return factor @ factor.T

    def _glocal(self) -> GlocalModel:
        check_is_fitted(self)
        assert isinstance(self._classifier.scorer, GlocalModel)
        return self._classifier.scorer


def _examples(
    engine: LocalEngine, features: Features, y: Any, labels: pa.Array | None = None
) -> Matrix:
    if y is None or (isinstance(y, np.ndarray) and y.ndim < 2):
        raise InputError(
            f"y must be a 2-D matrix, rows x labels, not {'None' if y is None else f'{y.ndim}-D'}: "
            "for one class a row, pass pandas.get_dummies(y), and for one label, y[:, None]"
        )
    extra = pa.table({"features": to_vectors(features)})
    try:
        matrix = as_matrix(engine, y, model_columns=labels, extra=extra)
    except InputError as error:
        message = reduce(lambda text, pair: text.replace(*pair), _SAID_OF_Y.items(), str(error))
        raise InputError(f"in y, {message}") from None
    if matrix.n_rows != features.shape[0]:
        raise InputError(f"X has {features.shape[0]} rows, but the labels have {matrix.n_rows}")
    return matrix


def _check_dense_size(n_rows: int, n_columns: int, fix: str) -> None:
    if n_rows * n_columns > MOST_DENSE_CELLS:
        raise InputError(
            f"a dense {n_rows:,} x {n_columns:,} result is above the limit of "
            f"{MOST_DENSE_CELLS:,} cells: {fix}"
        )
