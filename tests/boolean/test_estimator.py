import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import sparkbmf
from sparkbmf import BooleanMF, InputError
from tests.matrices import cost, planted

METHODS = ["search", "asso", "mebf"]
X = planted(120, 40, 4, unknown=0.02)


@pytest.mark.parametrize("method", METHODS)
def test_transform_on_the_training_rows_is_no_worse_than_the_fit(method):
    model = BooleanMF(4, method).fit(X)
    U = model.transform(X)
    assert (U.dtype, U.shape) == (bool, (120, 4))
    assert cost(X, U.toarray(), model.components_.toarray()) <= model.error_
    assert_array_equal(
        model.inverse_transform(U).toarray(), U.toarray() @ model.components_.toarray()
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(1, 9), (9, 1), (300, 300)])
def test_one_block_of_ones_is_one_factor(method, shape):
    model = BooleanMF(3, method).fit(np.ones(shape, np.int8))
    assert (model.rank_, model.error_) == (1, 0)


@pytest.mark.parametrize("method", ["search", "asso"])
@pytest.mark.parametrize(("size", "rank"), [(10, 15), (300, 300)])
def test_an_identity_matrix_takes_a_factor_per_row(method, size, rank):
    model = BooleanMF(rank, method, tau=0.5 if method == "asso" else None).fit(np.eye(size))
    assert (model.rank_, model.error_) == (size, 0)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(5, 4), (5, 0)])
def test_all_zeros_give_rank_zero(method, shape):
    model = BooleanMF(3, method)
    assert model.fit_transform(np.zeros(shape)).shape == (5, 0)
    assert model.transform(np.zeros(shape)).shape == (5, 0)
    assert model.manifest_["stopped"] == "the matrix has no ones"


@pytest.mark.parametrize("method", METHODS)
def test_a_huge_shape_with_a_stored_zero_and_wide_indices(method):
    cells = np.array([7, 7, 7, 49_999], np.int64), np.array([1, 2, 49_999, 3], np.int64)
    huge = sparse.csr_array((np.array([1, 1, 1, 0], np.int8), cells), shape=(50_000, 50_000))
    model = BooleanMF(2, method)
    assert model.fit_transform(huge).nonzero()[0].tolist() == [7]
    assert model.components_.indices.tolist() == [1, 2, 49_999]


def test_a_repeated_cell_counts_once_and_the_input_is_left_alone():
    repeated = sparse.coo_array((np.ones(256, np.int8), ([0] * 256, [1] * 256)), shape=(2, 2))
    assert BooleanMF(1).fit(repeated).manifest_["ones"] == 1
    assert repeated.nnz == 256


def test_numbers_need_a_threshold():
    scores = np.array([[0.9, 0.37], [0.8, 0.1]])
    with pytest.raises(InputError, match=r"row 0, column 0.* 0.9"):
        BooleanMF(1).fit(scores)
    assert BooleanMF(1, threshold=0.5).fit(scores).components_.toarray().tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give a rank"),
        ({"rank": 0}, "rank must be from 1"),
        ({"rank": 2.5}, "rank must be a whole number or 'auto'"),
        ({"rank": True}, "rank must be a whole number"),
        ({"rank": 2, "method": "nmf"}, "method must be 'search' or"),
        ({"rank": 2, "tau": 0.5}, "tau belongs to"),
        ({"rank": 2, "method": "asso", "tau": float("nan")}, "tau must be a number"),
        ({"rank": "auto", "coverage": 0.5}, "give one of them"),
        ({"rank": 2, "one_weight": 1e9}, "within 1000x"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        BooleanMF(**options).fit(X)


def test_bad_matrices_are_refused():
    with pytest.raises(InputError, match="no rows"):
        BooleanMF(1).fit(np.zeros((0, 3)))
    with pytest.raises(NotFittedError):
        BooleanMF(1).transform(X)
    with pytest.raises(InputError, match="39 columns"):
        BooleanMF(1).fit(X).transform(X[:, 1:])


def test_save_load_and_pickle(tmp_path):
    model = BooleanMF(np.int64(4), one_weight=2, threshold=0.5).fit(X)
    model.save(tmp_path / "model")
    for restored in sparkbmf.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert restored.get_params() == model.get_params()
        assert (restored.transform(X) != model.transform(X)).nnz == 0
    with pytest.raises(InputError, match="overwrite=True"):
        model.save(tmp_path / "model")


def test_works_in_scikit_learn():
    known = np.nan_to_num(X)
    assert clone(BooleanMF(3, seed=5)).get_params()["seed"] == 5
    assert repr(BooleanMF(3)) == "BooleanMF(rank=3)"
    assert GridSearchCV(BooleanMF(), {"rank": [1, 4]}, cv=2).fit(known).best_params_ == {"rank": 4}
    column = known.sum(axis=0).argmax()
    pipeline = make_pipeline(BooleanMF(4), LogisticRegression()).fit(known, known[:, column])
    assert pipeline.score(known, known[:, column]) > 0.9
