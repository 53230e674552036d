"""Default options on the kinds of data that tables hold."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_iris, load_wine

from sparkbmf import FactorClassifier, Glocal
from sparkbmf.engine.local import LocalEngine
from sparkbmf.multilabel import moments, repeats
from sparkbmf.multilabel.saving import from_saved
from sparkbmf.multilabel.scaling import fit_scaler
from sparkbmf.multilabel.training import train
from tests.multilabel.examples import as_blocks, planted

ROWS, TRAINED = 3000, 2000
RNG = np.random.default_rng(0)
Z = RNG.normal(size=(ROWS, 4))
Y = (np.c_[Z, -Z] > 0.8).astype(float)
NUMBERS = Z * [0.05, 0.05, 5, 3e6] + [40.7, -74, 2010, 1.7e9]
COUNTS = RNG.poisson(3, (ROWS, 8)) * (RNG.random((ROWS, 8)) < 0.42)
WORDS = sparse.csr_array(RNG.poisson(2 / np.arange(1, 501), (ROWS, 500)))


@pytest.fixture(params=[FactorClassifier, Glocal])
def kind(request):
    return request.param


def one_hot(width):
    return sparse.eye_array(width, format="csr")[
        np.random.default_rng(1).integers(width, size=ROWS)
    ]


def beside(*parts):
    return sparse.hstack([sparse.csr_array(part) for part in parts], "csr")


def on_new_rows(model, X, Y=Y):
    return model.fit(X[:TRAINED], Y[:TRAINED]).evaluate(X[TRAINED:], Y[TRAINED:])


def scaler_of(X, blocks=1):
    matrix = as_blocks(LocalEngine(blocks=blocks), X, Y)
    return fit_scaler(matrix, moments.measure_features(matrix), "auto")[0]


@pytest.mark.parametrize(
    ("X", "Y", "scaling"),
    [
        (NUMBERS, Y, "standard"),
        (beside(NUMBERS, one_hot(12)).toarray(), Y, "mixed"),
        (beside(one_hot(5000), NUMBERS), Y, "mixed"),
        (beside(NUMBERS, WORDS), Y, "mixed"),
        (COUNTS, COUNTS > 2, "standard"),
        (beside(COUNTS, one_hot(3000)), COUNTS > 2, "mixed"),
        (beside(Y, one_hot(100)), Y, "tfidf"),
    ],
)
def test_measurements_are_learned_beside_any_terms(kind, X, Y, scaling):
    model = kind()
    metrics = on_new_rows(model, X, Y)
    assert metrics["lrap"] > 0.98
    assert metrics["micro_f1"] > 0.88
    assert model.manifest_["scaling"] == scaling


def test_mixed_rows_stay_sparse_and_have_unit_length_on_average():
    X = beside(one_hot(5000), NUMBERS)
    scaled = scaler_of(X).apply(X)
    assert scaled.nnz == 5 * ROWS
    expected = (Z - Z.mean(axis=0)) / Z.std(axis=0) / np.sqrt(5)
    np.testing.assert_allclose(scaled[:, :4].toarray(), expected, atol=1e-5)
    np.testing.assert_allclose(scaled[:, 4:].sum(axis=1), 1 / np.sqrt(5), rtol=1e-6)


def test_a_feature_that_the_sample_misses_is_still_scaled(monkeypatch):
    monkeypatch.setattr(moments, "_MOST_SAMPLED", 200)
    X = np.c_[NUMBERS, 7.0 * np.eye(ROWS, 3)]
    scaled = scaler_of(X).apply(X)
    np.testing.assert_allclose(scaled[:3, 4:], 5 / np.sqrt(7) * np.eye(3), atol=1e-6)


def test_samples_engines_blocks_and_storage_give_the_same_model(engine, kind, monkeypatch):
    monkeypatch.setattr(moments, "_MOST_SAMPLED", 300)
    monkeypatch.setattr(repeats, "_SAMPLED_ROWS", 500)
    rows = np.r_[np.tile(np.arange(300), 3), np.zeros(100, int)]
    X, options = beside(NUMBERS, one_hot(12))[rows], kind(max_rounds=2)
    engine.fixed_blocks = 3
    found, expected = (
        kind.from_saved(train(as_blocks(where, features, Y[rows]), options))
        for where, features in ((engine, X), (LocalEngine(blocks=1), X.toarray()))
    )
    np.testing.assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("offset", [20240315, 1.7e9, 1.7e12])
def test_a_large_offset_changes_nothing(offset):
    X = np.c_[Z[:, :3], np.round(5 * Z[:, 3])]
    shifted = X + np.array([0, 0, 0, offset])
    model = Glocal().fit(shifted, Y)
    scaled = from_saved(model._to_saved()).scaler.apply(shifted)
    np.testing.assert_allclose(scaled, (X - X.mean(axis=0)) / X.std(axis=0) / 2, atol=1e-3)
    assert model.score(shifted, Y) > 0.995


@pytest.mark.parametrize("X", [NUMBERS, beside(NUMBERS, one_hot(12)).toarray()])
def test_wild_values_in_training_do_little_harm(kind, X):
    one_row, some_cells = X.copy(), X.copy()
    one_row[5] = 1e6
    some_cells[:TRAINED][np.random.default_rng(0).random(X[:TRAINED].shape) < 0.002] = -9999
    for wild in (one_row, some_cells):
        metrics = on_new_rows(kind(), wild)
        assert metrics["lrap"] > 0.99
        assert metrics["micro_f1"] > 0.9


@pytest.mark.parametrize("learner", ["neural", "linear"])
@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_each_of_three_classes_can_come_first(load, learner):
    X, classes = load(return_X_y=True)
    labels, is_new = np.eye(3)[classes], np.arange(len(X)) % 3 == 0
    model = FactorClassifier(learner=learner).fit(X[~is_new], labels[~is_new])
    assert model.evaluate(X[is_new], labels[is_new])["precision_at_1"] > 0.9
    assert model.rank_ == model.predict_factors(X).shape[1] == 1


@pytest.mark.parametrize("n_labels", [2, 3, 5])
def test_few_labels_are_learned_as_well_as_at_full_rank(n_labels):
    models = FactorClassifier(), FactorClassifier(rank=n_labels)
    default, full = (on_new_rows(model, Z, Y[:, :n_labels])["micro_f1"] for model in models)
    assert default > max(full - 0.03, 0.92)


def test_a_given_rank_is_a_bottleneck():
    scores = FactorClassifier(rank=1).fit(Z, Y).decision_function(Z)
    # One output, and its positive part.
    assert np.linalg.matrix_rank(scores - scores[0], tol=1e-2) == 2


@pytest.mark.parametrize("copies", [3, 8])
def test_copies_of_rows_do_not_flatter_or_mislead_tuning(kind, copies):
    X, Y = planted(ROWS, n_features=300)
    Y = np.where(np.random.default_rng(0).random(Y.shape) < 0.15, 1 - Y, Y)
    rows, new = np.tile(np.arange(400), copies), (X[400:], Y[400:])
    once, repeated = kind().fit(X[:400], Y[:400]), kind().fit(X[rows], Y[rows])
    assert repeated.metrics_["rows"] == copies * once.metrics_["rows"]
    assert repeated.metrics_["lrap"] == pytest.approx(once.metrics_["lrap"], abs=0.03)
    assert repeated.score(*new) > once.score(*new) - 0.02


@pytest.mark.parametrize(
    "X", [one_hot(2), one_hot(6), one_hot(400), one_hot(20) @ RNG.normal(size=(20, 30))]
)
def test_categories_are_on_both_sides_of_the_hold_out(kind, X):
    rng = np.random.default_rng(0)
    _, category = np.unique(moments.as_dense(X), axis=0, return_inverse=True)
    chances = np.where(rng.random((400, 8)) < 0.3, 0.9, 0.05)[category]
    labels = rng.random(chances.shape) < chances
    best = 2 * (labels & (chances > 0.5)).sum() / (labels.sum() + (chances > 0.5).sum())
    model = kind()
    assert on_new_rows(model, X, labels)["micro_f1"] > best - 0.04
    assert model.metrics_["rows"] == pytest.approx(0.2 * TRAINED, rel=0.15)
    assert model.metrics_["micro_f1"] > best - 0.1
