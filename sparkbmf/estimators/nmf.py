"""`sparkbmf.GraphNMF`."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from sparkbmf.blocks.features import Matrix
from sparkbmf.engine.base import Table
from sparkbmf.engine.local import LocalEngine
from sparkbmf.engine.saved import SavedModel
from sparkbmf.engine.threads import one_thread
from sparkbmf.errors import InputError
from sparkbmf.estimators.base import Estimator
from sparkbmf.estimators.features import as_features, names_of
from sparkbmf.nmf import evaluation
from sparkbmf.nmf.fit import Fit, fit, smooth
from sparkbmf.nmf.model import NmfModel
from sparkbmf.nmf.options import NmfOptions
from sparkbmf.nmf.rows import Dataset, Preparation, Raw


@dataclass(eq=False, repr=False)
class GraphNMF(NmfOptions, TransformerMixin, Estimator):
    """Robust multi-graph NMF: X is about codes @ `components_`, both non-negative.

    X is SciPy sparse or array-like. The parameters are the options of `sparkbmf nmf`. `edges` is
    your own graph, as a rows x rows SciPy sparse matrix of weights.

    Fitted attributes: `components_` (rank x features, rows of length 1, the most used first),
    `rank_`, `objectives_` (after each pass), `n_iter_` and `manifest_`.
    """

    def fit(self, X: Any, y: None = None, edges: Any = None) -> Self:
        with LocalEngine() as engine:
            self._fit(engine, X, edges)
        return self

    def fit_transform(self, X: Any, y: None = None, edges: Any = None) -> np.ndarray:
        """Fit, and return the codes, which the graphs have smoothed."""
        with LocalEngine() as engine:
            return _in_row_order(self._fit(engine, X, edges).codes_table())

    def transform(self, X: Any) -> np.ndarray:
        """The best codes for each row of X on its own: no graph takes part."""
        with LocalEngine() as engine, one_thread():
            data = self._prepare(engine, X)
            return _in_row_order(self._model.codes_table(data))

    def smooth_transform(self, X: Any, edges: Any = None) -> np.ndarray:
        """Codes that the graphs among the rows of X have smoothed, as in a fit."""
        with LocalEngine() as engine:
            data = self._prepare(engine, X)
            result = smooth(self._model, data, _edge_table(engine, edges, data.n_rows))
            return _in_row_order(result.codes_table())

    def inverse_transform(self, codes: Any) -> np.ndarray:
        check_is_fitted(self)
        codes = np.asarray(codes)
        if codes.ndim != 2 or codes.shape[1] != self.rank_:
            raise InputError(
                f"the codes have the shape {codes.shape}, but the rank is {self.rank_}"
            )
        return codes @ self.components_

    def score(self, X: Any, y: None = None) -> float:
        """1 - the relative error of `transform`, on the scaled rows."""
        with LocalEngine() as engine:
            data = self._prepare(engine, X)
            return 1 - evaluation.reconstruction(self._model, data)["relative_error"]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array([f"factor{factor}" for factor in range(self.rank_)], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _fit(self, engine: LocalEngine, X: Any, edges: Any) -> Fit:
        data = _dataset(engine, as_features(X, non_negative=True), NmfOptions.of(self))
        result = fit(data, _edge_table(engine, edges, data.n_rows))
        self._restore(result.to_saved())
        self._saved.keep_feature_names(names_of(X))
        return result

    def _prepare(self, engine: LocalEngine, X: Any) -> Dataset:
        check_is_fitted(self)
        self._saved.check_feature_names(names_of(X))
        values = as_features(X, width=self.n_features_in_, non_negative=True)
        return _dataset(engine, values, self._model.preparation)

    def _to_saved(self) -> SavedModel:
        return self._saved

    def _restore(self, saved: SavedModel) -> None:
        self._saved, self._model = saved, NmfModel.from_saved(saved)
        self.manifest_ = saved.manifest
        self.components_, self.rank_ = self._model.basis, len(self._model.basis)
        self.n_features_in_ = self._model.preparation.n_inputs
        self.objectives_ = np.array(saved.manifest["metrics"]["objective"])
        self.n_iter_ = len(self.objectives_)


def _dataset(engine: LocalEngine, values: Matrix, how: NmfOptions | Preparation) -> Dataset:
    n_rows = values.shape[0]
    if n_rows == 0:
        raise InputError("the input has no rows")
    bounds = np.unique(np.linspace(0, n_rows, engine.blocks_for(values.size) + 1).astype(int))
    runs = [Raw(pa.array(np.arange(a, b)), values[a:b]) for a, b in pairwise(bounds)]
    return Dataset.of(engine.distribute(runs), how)


def _edge_table(engine: LocalEngine, edges: Any, n_rows: int) -> Table | None:
    if edges is None:
        return None
    if getattr(edges, "shape", None) != (n_rows, n_rows):
        raise InputError(f"edges must be a {n_rows} x {n_rows} matrix of weights, a line per row")
    cells = sparse.coo_array(edges)
    return engine.from_arrow(
        pa.table({"source": cells.row, "target": cells.col, "weight": cells.data})
    )


def _in_row_order(table: Table) -> np.ndarray:
    lines = table.to_arrow()
    values = lines["codes"].combine_chunks().flatten().to_numpy()
    codes = np.empty((len(lines), len(values) // len(lines)), np.float32)
    codes[lines["row"].to_numpy()] = values.reshape(codes.shape)
    return codes
