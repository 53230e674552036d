"""`sparkbmf.BooleanMF`."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from sparkbmf.blocks.rows import Csr, RowBlock
from sparkbmf.boolean import BooleanOptions, Factorization, factorize, transform
from sparkbmf.boolean.model import BooleanModel, to_saved
from sparkbmf.boolean.rule import Rule
from sparkbmf.engine.local import LocalEngine
from sparkbmf.engine.saved import SavedModel
from sparkbmf.errors import InputError
from sparkbmf.estimators.base import Estimator
from sparkbmf.estimators.inputs import as_matrix
from sparkbmf.options import POSITIVE, option


@dataclass(eq=False, repr=False)
class BooleanMF(BooleanOptions, TransformerMixin, Estimator):
    """Boolean matrix factorization: X is about the Boolean product of U and `components_`.

    X is SciPy sparse or array-like, of 0 and 1, with NaN for unknown cells. The parameters are the
    options of `sparkbmf factorize`.

    Fitted attributes: `components_` (sparse Boolean, rank x columns), `columns_` (the id of each
    column), `rank_`, `error_`, `errors_` (with no factor, and after each) and `manifest_`.
    """

    threshold: float | None = option(
        None, "Values from here up are ones, the others zeros.", POSITIVE
    )

    def fit(self, X: Any, y: None = None, init: "BooleanMF | None" = None) -> Self:
        """With `init`, a fitted model, start from its patterns and keep their numbers."""
        with LocalEngine() as engine:
            self._fit(engine, X, init)
        return self

    def fit_transform(
        self, X: Any, y: None = None, init: "BooleanMF | None" = None
    ) -> sparse.csr_array:
        """Fit, and return U: sparse Boolean, rows x rank."""
        with LocalEngine() as engine:
            return _row_factors(self._fit(engine, X, init))

    def transform(self, X: Any) -> sparse.csr_array:
        """The best factors for each row of X under the fitted patterns."""
        with LocalEngine() as engine:
            return _row_factors(self._apply(engine, X))

    def inverse_transform(self, U: Any) -> sparse.csr_array:
        """The Boolean product of U and the patterns."""
        check_is_fitted(self)
        U = sparse.csr_array(U, dtype=bool)
        if U.ndim != 2 or U.shape[1] != self.rank_:
            raise InputError(f"U has the shape {U.shape}, but the model has {self.rank_} factors")
        return U @ self.components_

    def score(self, X: Any, y: None = None) -> float:
        """1 - error / ones, for the rows of X under the fitted patterns."""
        with LocalEngine() as engine:
            result = self._apply(engine, X)
        result.matrix.require_known_ones()
        return 1 - result.error / max(result.matrix.n_ones, 1)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array([f"factor{factor}" for factor in range(self.rank_)], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _fit(self, engine: LocalEngine, X: Any, init: "BooleanMF | None") -> Factorization:
        options = BooleanMF.of(self)
        matrix = as_matrix(engine, X, threshold=options.threshold)
        if init is not None:
            check_is_fitted(init)
        start = None if init is None else init._model.patterns_under(matrix.columns)
        result = factorize(matrix, options, start=start)
        saved = to_saved(result)
        saved.manifest["options"] = options.as_dict()
        self._restore(saved)
        return result

    def _apply(self, engine: LocalEngine, X: Any) -> Factorization:
        check_is_fitted(self)
        matrix = as_matrix(engine, X, threshold=self.threshold, model_columns=self._model.columns)
        return transform(matrix, self._model.rule, self._model.options)

    def _to_saved(self) -> SavedModel:
        return self._saved

    def _restore(self, saved: SavedModel) -> None:
        self._saved, self._model = saved, BooleanModel.from_saved(saved)
        self.manifest_ = saved.manifest
        self.columns_ = self._model.columns.to_numpy(zero_copy_only=False)
        self.n_features_in_ = len(self.columns_)
        self.components_ = self._model.rule.patterns.to_scipy(self.n_features_in_)
        self.rank_, self.error_ = saved.manifest["rank"], saved.manifest["error"]
        self.errors_ = np.array(saved.manifest["errors"])


def _row_factors(result: Factorization) -> sparse.csr_array:
    return Csr.stack(result.matrix.blocks.collect(_of_block, result.rule)).to_scipy(result.rank)


def _of_block(block: RowBlock, rule: Rule) -> Csr:
    return rule.row_factors(block)
