import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as oracle

from sparkbmf.engine.base import add
from sparkbmf.multilabel.metrics import CUTOFFS, tally
from sparkbmf.multilabel.scoring import at_least, best_labels
from tests.multilabel.examples import cells, hide


def tally_of(scores, Y, threshold=0.5):
    return tally(scores.astype(np.float32), cells(Y == 1), cells(np.isnan(Y)), threshold)


def random_case(seed, n_rows=12, n_labels=7):
    """Scores in steps of a quarter, so that there are many ties."""
    rng = np.random.default_rng(seed)
    Y = rng.random((n_rows, n_labels)) < rng.random((n_rows, 1))
    return rng.integers(-3, 6, Y.shape) / 4, Y.astype(float)


@settings(max_examples=25)
@given(st.integers(0, 10**6))
def test_metrics_equal_scikit_learns(seed):
    scores, Y = random_case(seed)
    ranked, mixed = Y.any(axis=1), Y.any(axis=1) & ~Y.all(axis=1)
    ranking, sets = (Y[ranked], scores[ranked]), (Y, scores >= 0.5)
    expected = {
        "lrap": oracle.label_ranking_average_precision_score(*ranking),
        "ranking_loss": oracle.label_ranking_loss(*ranking),
        "coverage": oracle.coverage_error(*ranking),
        "auc": oracle.roc_auc_score(Y[mixed], scores[mixed], average="samples"),
        "hamming_loss": oracle.hamming_loss(*sets),
        "micro_f1": oracle.f1_score(*sets, average="micro"),
        "macro_f1": oracle.f1_score(*sets, average="macro", zero_division=0),
        "ranked_rows": ranked.sum(),
        **{f"ndcg_at_{k}": oracle.ndcg_score(*ranking, k=k) for k in CUTOFFS},
    }
    found = tally_of(scores, Y).metrics()
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("k", CUTOFFS)
def test_precision_counts_the_ones_among_the_best_labels(k):
    _, Y = random_case(1, n_rows=50)
    scores = np.random.default_rng(0).random(Y.shape)
    hits = np.take_along_axis(Y, np.argsort(-scores)[:, :k], axis=1)[Y.any(axis=1)]
    assert tally_of(scores, Y).metrics()[f"precision_at_{k}"] == pytest.approx(hits.mean())


def test_tied_labels_share_their_places():
    found = tally_of(np.zeros((1, 4)), np.array([[1.0, 0, 0, 0]])).metrics()
    assert found["precision_at_1"] == found["precision_at_3"] == pytest.approx(0.25)


@settings(max_examples=25)
@given(st.integers(0, 10**6))
def test_an_unknown_cell_is_as_if_its_label_did_not_exist(seed):
    scores, Y = random_case(seed, n_rows=1)
    hidden = hide(Y, 0.4, seed)
    known = ~np.isnan(hidden[0])
    if known.any():
        found, expected = tally_of(scores, hidden), tally_of(scores[:, known], Y[:, known])
        differs = {"macro_f1": 0}  # it averages over all labels
        assert found.metrics() | differs == pytest.approx(expected.metrics() | differs)


def test_tallies_add_up_over_blocks():
    scores, Y = random_case(2, n_rows=30)
    Y = hide(Y, 0.2)
    parts = add(tally_of(scores[:11], Y[:11]), tally_of(scores[11:], Y[11:]))
    assert parts.metrics() == pytest.approx(tally_of(scores, Y).metrics())


@pytest.mark.parametrize("Y", [np.zeros((3, 2)), np.ones((3, 2)), np.full((3, 2), np.nan)])
def test_metrics_are_finite_or_none(Y):
    found = tally_of(np.zeros(Y.shape), Y)
    defined = [value for value in found.metrics().values() if value is not None]
    assert found.metrics()["auc"] is None
    assert np.isfinite([*defined, found.merit(), found.best_threshold()]).all()


@pytest.mark.parametrize("seed", range(5))
def test_no_threshold_has_a_better_micro_f1(seed):
    scores, Y = random_case(seed, n_rows=40)
    scores += Y / 2
    best = max(oracle.f1_score(Y, scores >= level, average="micro") for level in np.unique(scores))
    chosen = tally_of(scores, Y, tally_of(scores, Y).best_threshold())
    assert chosen.metrics()["micro_f1"] == pytest.approx(best)


@pytest.mark.parametrize("top", [1, 5, 64, 65, 200])
def test_best_labels_are_the_start_of_a_stable_sort(top):
    scores = random_case(top, n_labels=90)[0].astype(np.float32)
    expected = np.argsort(-scores, kind="stable")[:, :top]
    np.testing.assert_array_equal(best_labels(scores, top), expected)


def test_chosen_labels_reach_the_threshold():
    scores = random_case(3)[0].astype(np.float32)
    np.testing.assert_array_equal(at_least(scores, 1.0).to_scipy(7).toarray(), scores >= 1)
