import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage, sparse
from scipy.optimize import nnls
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import sparkbmf
from sparkbmf import GraphNMF, InputError
from sparkbmf.nmf import pyramid, rows
from sparkbmf.nmf.metrics import clustering_scores, hoyer_sparsity
from tests.nmf.samples import SETTINGS, classed_rows, sparse_rows

X, CLASSES = classed_rows()


@pytest.mark.parametrize("scaling", ["unit", "none"])
@pytest.mark.parametrize("units", [1e-25, 1, 1e25])
def test_codes_rebuild_the_rows_in_their_own_units(scaling, units):
    model = GraphNMF(4, scaling=scaling, alpha=0.1)
    rebuilt = model.inverse_transform(model.fit_transform(X * units)) / units
    assert np.linalg.norm(rebuilt - X) < 0.1 * np.linalg.norm(X)
    expected = GraphNMF(4, scaling=scaling, alpha=0.1).fit(X).objectives_[-1]
    assert model.objectives_[-1] == pytest.approx(expected, rel=2e-3)


def test_transform_gives_each_row_its_own_best_codes():
    model = GraphNMF(4).fit(X)
    expected = [nnls(model.components_.T, x)[0] for x in X]
    np.testing.assert_allclose(model.transform(X), expected, atol=1e-3)
    np.testing.assert_allclose(model.transform(X[5:6]), expected[5:6], atol=1e-3)
    assert 1 - model.score(X) <= model.manifest_["metrics"]["relative_error"]


def test_smooth_transform_of_the_training_rows_gives_the_fitted_codes():
    model = GraphNMF(4, alpha=30, tolerance=1e-6)
    codes = model.fit_transform(X)
    np.testing.assert_allclose(model.smooth_transform(X), codes, atol=0.01)
    assert np.abs(model.transform(X) - codes).max() > 0.05


def test_edges_pull_codes_together_and_a_row_without_any_is_fitted_alone():
    model = GraphNMF(4, alpha=100, tolerance=1e-6)
    codes = model.fit_transform(X, edges=sparse.coo_array(([1], ([0], [1])), (60, 60)))
    scaled = codes / np.linalg.norm(X, axis=1, keepdims=True)
    np.testing.assert_allclose(scaled[0], scaled[1], atol=0.01)
    np.testing.assert_allclose(codes[2:], model.transform(X)[2:], atol=0.02)
    assert model.manifest_["options"]["graphs"] == "edges"


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("solver", ["hals", "multiplicative"])
def test_empty_rows_and_columns_keep_their_place(kind, solver):
    holed = X.copy()
    holed[7], holed[:, 3] = 0, 0
    model = GraphNMF(4, solver=solver)
    codes = model.fit_transform(kind(holed))
    np.testing.assert_array_equal(codes.any(axis=1), holed.any(axis=1))
    np.testing.assert_array_equal(model.components_.any(axis=0), holed.any(axis=0))
    assert np.isfinite(codes).all()


def test_features_that_no_row_has_change_nothing():
    narrow = sparse_rows()
    wide = sparse.csr_array((narrow.data, 50 * narrow.indices, narrow.indptr), (80, 10_000))
    expected, model = GraphNMF(4).fit(narrow), GraphNMF(4).fit(wide)
    np.testing.assert_allclose(model.components_[:, ::50], expected.components_, atol=1e-3)
    assert np.count_nonzero(model.components_) == np.count_nonzero(model.components_[:, ::50])
    np.testing.assert_allclose(model.transform(wide), expected.transform(narrow), atol=1e-3)


@pytest.mark.parametrize("zeros", [np.zeros((5, 3)), sparse.csr_array((20_000, 3))])
def test_all_zeros_give_rank_0(zeros, tmp_path):
    model = GraphNMF(2)
    assert model.fit_transform(zeros).shape == (zeros.shape[0], 0)
    model.save(tmp_path / "model")
    assert sparkbmf.load(tmp_path / "model").transform(np.ones((2, 3))).shape == (2, 0)


def test_a_few_rows_among_many_empty_ones_are_fitted(monkeypatch):
    monkeypatch.setattr(rows, "_SAMPLE_ROWS", 256)
    lonely = sparse.csr_array(([1.0, 2.0], ([5, 6], [0, 1])), (50_000, 3))
    assert GraphNMF(2, alpha=1e-3).fit(lonely).score(lonely) > 0.99


@settings(max_examples=60)
@given(
    arrays(
        np.float32,
        array_shapes(min_dims=2, max_dims=2, max_side=7),
        elements=st.sampled_from([0, 0, 1, 2**-20, 300]),
    ),
    st.integers(1, 9),
    st.sampled_from(list(SETTINGS.values())),
    st.sampled_from(["hals", "multiplicative"]),
)
def test_any_small_matrix_gives_finite_factors(matrix, rank, setting, solver):
    model = GraphNMF(rank, **setting, solver=solver, max_passes=12)
    with np.errstate(invalid="raise", divide="raise", over="raise"):
        codes = model.fit_transform(matrix)
    assert codes.shape == (len(matrix), model.rank_)
    assert (model.rank_ > 0) == matrix.any()
    for part in (codes, model.components_, model.objectives_, model.transform(matrix)):
        assert np.isfinite(part).all()
        assert (part >= 0).all()


def test_the_identity_at_full_rank():
    model = GraphNMF(300, graphs="none").fit(sparse.eye_array(300))
    assert model.rank_ == 300
    assert model.manifest_["metrics"]["relative_error"] < 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rank": 0}, "rank must be from 1"),
        ({"graphs": "knn"}, "graphs must be 'none' or name some of"),
        ({"graphs": "heat,heat"}, "each once"),
        ({"graphs": "heat:-1"}, "weight of the heat graph"),
        ({"graphs": "heat:much"}, "weight of the heat graph"),
        ({"pyramid": 1}, "give image_shape"),
        ({"image_shape": "3 by 4"}, "like 32x32"),
        ({"image_shape": "4x4"}, "16 pixels, but the rows have 12"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        GraphNMF(**options).fit(X)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ([[1, 2], [3, -4]], "row 1 has the negative value -4 at feature 1"),
        ([[1, 2], [np.nan, 4]], "row 1 has a NaN"),
        (np.zeros((0, 3)), "no rows"),
        (np.zeros((3, 0)), "no features"),
        (sparse.csr_array((2, 20_000_000)), "lower the rank"),
    ],
)
def test_bad_input_is_refused(bad, message):
    with pytest.raises(InputError, match=message):
        GraphNMF().fit(bad)


def test_another_width_is_refused_after_the_fit():
    with pytest.raises(InputError, match="11 features, but the model has 12"):
        GraphNMF(2).fit(X).transform(X[:, 1:])


def test_a_saved_model_transforms_alike(tmp_path):
    model = GraphNMF(3, image_shape="3x4", pyramid=1, scaling="none", l1=0.1).fit(X)
    model.save(tmp_path / "model")
    assert model.components_.shape == (3, 4)
    for copy in (sparkbmf.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert copy.get_params() == model.get_params()
        np.testing.assert_array_equal(copy.transform(X), model.transform(X))


def test_grid_search_in_a_pipeline():
    pipeline = make_pipeline(GraphNMF(max_passes=10), LogisticRegression())
    search = GridSearchCV(pipeline, {"graphnmf__rank": [1, 4]}, cv=2).fit(X, CLASSES)
    assert search.best_params_ == {"graphnmf__rank": 4}


@pytest.mark.parametrize("size", [(8, 8), (7, 5), (1, 3)])
@pytest.mark.parametrize("levels", [1, 2])
def test_the_pyramid_blurs_and_halves(size, levels):
    expected = images = np.random.default_rng(0).random((3, *size), np.float32)
    taps = np.array([1, 4, 6, 4, 1]) / 16
    for _ in range(levels):
        expected = ndimage.convolve(expected, np.outer(taps, taps)[None], mode="nearest")[
            :, ::2, ::2
        ]
    assert pyramid.shrunk_size(size, levels) == list(expected.shape[1:])
    dense, stored = (
        pyramid.shrink(kind(images.reshape(3, -1)), size, levels)
        for kind in (np.asarray, sparse.csr_array)
    )
    np.testing.assert_allclose([dense, stored.toarray()], [expected.reshape(3, -1)] * 2, atol=1e-6)


def test_hoyer_sparsity():
    vectors = np.array([[2, 2, 2, 2], [0, 0, 5, 0], [1, 1, 0, 0]], np.float32)
    np.testing.assert_allclose(hoyer_sparsity(vectors), [0, 1, 2 - np.sqrt(2)], atol=1e-6)


def test_clustering_ignores_the_codes_lengths_and_the_classes_names():
    codes = np.array([[1, 0], [90, 0], [0, 1], [0, 90], [0, 3]], np.float32)
    assert clustering_scores(codes, np.array([7, 7, 2, 2, 2])) == {"accuracy": 1, "nmi": 1}
    assert clustering_scores(codes, np.array([7, 7, 2, 2, 7]))["accuracy"] == 0.8


def test_named_features_must_keep_their_order():
    frame = pd.DataFrame(np.random.default_rng(0).random((30, 3)), columns=["a", "b", "c"])
    model = GraphNMF(rank=2, max_passes=3).fit(frame)
    assert model.transform(frame).shape == (30, 2)
    with pytest.raises(InputError, match="feature 0 is 'b'"):
        model.transform(frame[["b", "a", "c"]])
