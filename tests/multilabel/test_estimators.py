"""The contract that both models keep, through the Python estimators."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, label_ranking_average_precision_score
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier

import sparkbmf
from sparkbmf import FactorClassifier, Glocal, InputError
from sparkbmf.estimators import multilabel
from sparkbmf.multilabel import descent
from sparkbmf.report.classifier import sections
from tests.multilabel.examples import hide, planted, write

X, Y = planted()
X_NEW, Y_NEW = planted(seed=1)


def lrap_of(scores):
    labelled = Y_NEW.any(axis=1)
    return label_ranking_average_precision_score(Y_NEW[labelled], scores[labelled])


@pytest.fixture(scope="module", params=[FactorClassifier, Glocal])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def model(kind):
    return kind().fit(X, Y)


def test_it_learns_with_no_tuning(model):
    metrics = model.evaluate(X_NEW, Y_NEW)
    logistic = OneVsRestClassifier(LogisticRegression()).fit(X, Y).decision_function(X_NEW)
    assert metrics["lrap"] > lrap_of(logistic) - 0.005
    assert metrics["micro_f1"] > 0.72
    assert model.metrics_["lrap"] > model.manifest_["baseline_metrics"]["lrap"] + 0.3


@pytest.mark.parametrize("decoder", ["learned", "or"])
@pytest.mark.parametrize("learner", ["neural", "linear"])
def test_each_learner_and_decoder_finds_the_planted_factors(learner, decoder):
    model = FactorClassifier(rank=4, learner=learner, decoder=decoder).fit(X, Y)
    patterns = sorted(np.flatnonzero(line).tolist() for line in model.components_.toarray())
    assert patterns == [[topic, topic + 4, topic + 8] for topic in range(4)]
    assert model.evaluate(X_NEW, Y_NEW)["micro_f1"] > 0.72
    first_labels = model.components_.toarray().argmax(axis=1)
    assert ((model.predict_factors(X_NEW) > 0.5) == Y_NEW[:, first_labels]).mean() > 0.8


def test_the_neural_learner_finds_what_no_linear_model_can():
    features = np.random.default_rng(0).normal(size=(1500, 6))
    labels = features[:, [0, 0, 2, 2]] * features[:, [1, 1, 3, 3]] > 0
    model = FactorClassifier().fit(features[:1000], labels[:1000])
    assert model.evaluate(features[1000:], labels[1000:])["micro_f1"] > 0.9


def test_the_default_rank_is_at_most_half_the_labels():
    assert FactorClassifier(max_rounds=1).fit(X, Y).rank_ == 6


def test_sampling_the_labels_loses_little(monkeypatch):
    monkeypatch.setattr(descent, "_SAMPLED_LABELS", 8)
    rare = np.random.default_rng(0).random((len(Y), 200)) < 0.002
    model = FactorClassifier(rank=4).fit(X, np.c_[Y, rare])
    assert model.score(X_NEW, np.c_[Y_NEW, 0 * rare]) > 0.83


def test_the_outputs_agree_with_each_other(model):
    probabilities, scores = model.predict_proba(X_NEW), model.decision_function(X_NEW)
    chosen, (ranked, best) = model.predict(X_NEW), model.predict_top(X_NEW, 3)
    np.testing.assert_array_equal(chosen.toarray(), probabilities >= model.threshold_)
    np.testing.assert_array_equal(model.predict(X_NEW, 0.9).toarray(), probabilities >= 0.9)
    np.testing.assert_array_equal(ranked, np.argsort(-scores, kind="stable")[:, :3])
    np.testing.assert_allclose(best.clip(0, 1), np.take_along_axis(probabilities, ranked, 1))
    assert model.score(X_NEW, Y_NEW) == pytest.approx(lrap_of(scores))
    f1 = f1_score(Y_NEW, chosen, average="micro")
    assert model.evaluate(X_NEW, Y_NEW)["micro_f1"] == pytest.approx(f1)
    assert model.predict(X_NEW[:0]).shape == (0, 12)


def test_unknown_labels_are_not_negatives(kind):
    X, Y = planted(1200)
    hidden = hide(Y, 0.7)
    as_unknown, as_zeros = (kind().fit(X, y).predict_proba(X) for y in (hidden, hidden == 1))
    assert as_unknown.mean() == pytest.approx(Y.mean(), abs=0.04)
    assert as_zeros.mean() < 0.5 * Y.mean()


def test_labels_that_are_never_on_always_on_or_never_known_keep_their_place(kind):
    odd = np.c_[np.zeros(len(Y)), Y, np.ones(len(Y)), np.full(len(Y), np.nan)]
    model = kind().fit(X, odd)
    chosen = model.predict(X_NEW).toarray()
    assert not chosen[:, [0, -1]].any()
    assert chosen[:, -2].all()
    assert np.isfinite([*model.metrics_.values(), *model.evaluate(X, odd).values()]).all()
    assert np.isfinite(model.manifest_["correlations"]["matrix"]).all()


@pytest.mark.parametrize(("n_rows", "n_labels"), [(2, 2), (9, 3), (200, 1)])
def test_tiny_problems_are_learned(kind, n_rows, n_labels):
    classes = np.arange(n_rows) % max(n_labels, 2)
    features, labels = np.eye(3)[classes], np.eye(3)[classes, :n_labels]
    model = kind(rank=n_labels).fit(features, labels)
    np.testing.assert_array_equal(model.predict(features).toarray(), labels)
    assert model.manifest_["held_out"] == (n_rows > 100)


@pytest.mark.parametrize("scaling", ["tfidf", "standard", "unit"])
def test_sparse_and_dense_features_give_the_same_model(kind, scaling):
    ours, theirs = (kind(scaling=scaling, max_rounds=3).fit(x, Y) for x in (X, X.toarray()))
    np.testing.assert_allclose(ours.predict_proba(X.toarray()), theirs.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("offset", [0, 50])
def test_the_units_of_the_features_do_not_matter(kind, offset):
    units = 10.0 ** np.random.default_rng(0).integers(-6, 7, X.shape[1])
    model = kind().fit((X.toarray() + offset) * units, Y)
    assert model.score((X_NEW.toarray() + offset) * units, Y_NEW) > 0.83


def test_features_that_never_occur_cost_nothing(kind, model):
    wide = sparse.hstack([X, sparse.csr_array((len(Y), 2**20))], "csr")
    np.testing.assert_array_equal(kind().fit(wide, Y).predict_proba(wide), model.predict_proba(X))


def test_the_seed_decides_the_model(kind, model):
    same, other = (kind(seed=seed).fit(X, Y).decision_function(X) for seed in (0, 2**63 - 1))
    np.testing.assert_array_equal(same, model.decision_function(X))
    assert not np.array_equal(same, other)


def test_saving_and_pickling_keep_the_model(model, tmp_path):
    model.save(tmp_path / "model")
    for copy in (sparkbmf.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert (type(copy), copy.get_params()) == (type(model), model.get_params())
        np.testing.assert_array_equal(copy.decision_function(X), model.decision_function(X))


@pytest.mark.parametrize(("scoring", "labels"), [(None, hide(Y, 0.2)), ("roc_auc", Y)])
def test_grid_search(kind, scoring, labels):
    grid = GridSearchCV(kind(), {"rank": [1, 4]}, cv=2, scoring=scoring, error_score="raise")
    assert grid.fit(X, labels).best_params_ == {"rank": 4}


def test_a_clone_is_not_fitted(model):
    with pytest.raises(NotFittedError):
        clone(model).predict(X)


def test_data_frames_keep_their_label_names(kind):
    names = list("zyxwvutsrqpo")
    labels = pd.DataFrame(Y, columns=names)
    model = kind().fit(pd.DataFrame(X.toarray()), labels)
    assert model.classes_.tolist() == names
    assert model.score(X, labels[names[::-1]]) == model.score(X, Y) > 0.83


def test_named_features_must_keep_their_order():
    features = pd.DataFrame(X.toarray()).add_prefix("f")
    model = Glocal().fit(features, Y)
    assert (model.predict(features) != model.predict(X)).nnz == 0
    with pytest.raises(InputError, match="feature 0 is 'f39', but in training it was 'f0'"):
        model.predict_proba(features.iloc[:, ::-1])


def with_value(value):
    changed = X.toarray().astype(float)
    changed[7, 3] = value
    return changed


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (X[:, :39], "X has 39 features, but the model has 40"),
        (with_value(np.nan), "row 7 has a NaN or null at feature 3"),
        (sparse.coo_array(with_value(1e300)), "row 7 has an infinite value"),
        (np.ones(40), "must be a 2-D matrix of numbers"),
        ([["a"] * 40], "must be a 2-D matrix of numbers"),
    ],
)
def test_bad_features_are_refused(model, features, message):
    with pytest.raises(InputError, match=message):
        model.predict(features)


def test_a_wild_feature_value_gives_finite_scores(kind):
    for scaling in ("tfidf", "standard"):
        model = kind(scaling=scaling, max_rounds=1).fit(X * 1e-20, Y)
        assert np.isfinite(model.decision_function(with_value(3e38))).all()


@pytest.mark.parametrize(
    ("features", "labels", "message"),
    [
        (X, 0 * Y, "no row has a label that is on"),
        (np.ones(X.shape), Y, "every row has the same features"),
        (X[:10], Y, "X has 10 rows, but the labels have 400"),
        (X, Y / 2, "cells must be 0, 1 or unknown"),
        (X, 2 * Y - 1, "in y, .* the value -1, .*: pass y > 0"),
        (X, pd.DataFrame(2 * Y - 1), "in y, .* the value -1, .*: pass y > 0"),
        (X, None, "y must be a 2-D matrix, rows x labels, not None"),
        (X, Y[:, 0], "y must be a 2-D matrix, rows x labels, not 1-D"),
        (X, Y[:, 0].tolist(), "in y, .* 2-D matrix"),
        (with_value(np.nan), Y, "row 7 has a NaN"),
        (sparse.eye_array(400, 2**23), Y, "at most 4,194,304 are supported"),
    ],
)
def test_bad_training_data_is_refused(kind, features, labels, message):
    with pytest.raises(InputError, match=message):
        kind().fit(features, labels)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (pd.date_range("2024-01-01", periods=3), "field 'odd' holds something else"),
        (["a", "b", "c"], "field 'odd' holds something else"),
        (pd.array([1, pd.NA, 3], "Int64"), "'odd'"),
        (pd.array([True, pd.NA, False], "boolean"), "'odd'"),
        ([1, np.nan, 3], r"row 1 has a NaN or null at feature 1 \('odd'\)"),
    ],
)
def test_a_field_that_is_not_all_numbers_is_named(values, message):
    with pytest.raises(InputError, match=message):
        Glocal().fit(pd.DataFrame({"age": [1.5, 2, 3], "odd": values}), np.eye(3))


def test_labels_that_training_never_saw_are_counted_and_left_out():
    labels = pd.DataFrame(Y).add_prefix("label")
    model = Glocal().fit(X, labels)
    expected = model.evaluate(X, labels) | {"ignored_ones": len(Y)}
    assert model.evaluate(X, labels.assign(new=1)) == expected
    with pytest.raises(InputError, match="the model knows none"):
        model.evaluate(X, labels.add_prefix("other"))
    with pytest.raises(InputError, match="in y, it has 11 columns, but the model has 12"):
        model.evaluate(X, Y[:, 1:])


def test_a_metric_that_no_row_defines_is_none(cli, tmp_path):
    model = Glocal().fit(X, pd.DataFrame({"label00": Y[:, 0]}))
    assert model.metrics_["auc"] is None
    assert model.evaluate(X, 0 * Y[:, :1])["lrap"] is None
    model.save(tmp_path / "model")
    printed = cli("evaluate", tmp_path / "model", write(tmp_path / "rows.parquet", X, Y[:, :1]))[1]
    assert re.search(r"auc +n/a", printed)
    page = "".join(map(str, sections(model._to_saved())))
    assert re.search(r"outranks a false one(<[^>]*>)+n/a", page)


def test_models_beyond_the_size_limits_are_refused():
    wide = sparse.random_array((400, 60_000), density=0.01, rng=0)
    with pytest.raises(InputError, match="lower hidden or rank"):
        FactorClassifier(hidden=8192).fit(wide, Y)
    with pytest.raises(InputError, match="dense 20,000 x 20,000 matrix: use tfidf"):
        Glocal(scaling="standard").fit(sparse.eye_array(20_000), np.tile(Y, (50, 1)))
    with pytest.raises(InputError, match="lower rank"):
        Glocal(rank=1000).fit(X, hide(np.tile(Y, 50), 0.1))


def test_dense_scores_have_a_size_limit(model, monkeypatch):
    monkeypatch.setattr(multilabel, "MOST_DENSE_CELLS", 100)
    with pytest.raises(InputError, match="use predict or predict_top"):
        model.predict_proba(X)
