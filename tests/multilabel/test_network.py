import numpy as np
import pytest
from scipy import sparse

from sparkbmf.blocks.rows import Csr
from sparkbmf.multilabel import descent, factors
from sparkbmf.multilabel.examples import Examples
from sparkbmf.multilabel.network import FACTOR_LOSS_WEIGHT, Network, Targets, Weights, gradients
from tests.multilabel.examples import cells, hide, planted

ROWS, FEATURES, UNITS, RANK, LABELS = 9, 6, 5, 3, 4
PATTERNS = Csr.from_sets([[0, 1], [1], [2]])


def random_weights(neural, learned, free=0):
    width = UNITS if neural else RANK + free
    shapes = [(FEATURES, width), width, (UNITS * neural, RANK + free), RANK]
    shapes += [(LABELS, 2 * (RANK + free) * learned), LABELS]
    return Weights(*map(np.random.default_rng(0).standard_normal, shapes))


def targets(Y):
    return Targets(cells(Y == 1), cells(np.isnan(Y)))


def loss(weights, X, Y, U, kept):
    def log_loss(odds, truth):
        return np.nansum(np.logaddexp(0, odds) - truth * odds)

    evidence = X @ weights.inputs + weights.input_bias
    if weights.is_neural:
        evidence = (evidence.clip(0) * kept) @ weights.factors
    total = FACTOR_LOSS_WEIGHT * log_loss(evidence[:, :RANK] + weights.factor_bias, U)
    if weights.learns_decoder:
        odds = np.c_[evidence, evidence.clip(0)] @ weights.decoder.T + weights.label_bias
        total += log_loss(odds, Y)
    return total


@pytest.mark.parametrize("storage", [sparse.csr_array, np.asarray])
@pytest.mark.parametrize(("learned", "free"), [(True, 0), (True, 2), (False, 0)])
@pytest.mark.parametrize("neural", [True, False])
def test_gradients_match_finite_differences_and_skip_unknown_cells(neural, learned, free, storage):
    X, Y = planted(ROWS, FEATURES, LABELS)
    X, Y, U = X.toarray(), hide(Y, 0.3), hide(Y[:, :RANK], 0.3, seed=1)
    weights = random_weights(neural, learned, free)
    kept = 2.0 * np.random.default_rng(1).integers(2, size=(ROWS, UNITS))
    found = gradients(weights, storage(X), targets(Y), targets(U), kept)
    found = found._replace(inputs=X.T @ found.inputs)
    for array, slopes in zip(weights, found, strict=True):
        for at in np.ndindex(array.shape):
            before = loss(weights, X, Y, U, kept)
            array[at] += 1e-7
            assert (loss(weights, X, Y, U, kept) - before) / 1e-7 == pytest.approx(
                slopes[at], abs=1e-4
            )
            array[at] -= 1e-7


def test_the_or_decoder_is_the_boolean_product():
    network, X = Network(random_weights(True, False), PATTERNS), planted(50, FEATURES)[0]
    product = (network.factor_scores(X) >= 0.5) @ PATTERNS.to_scipy(LABELS).toarray()
    assert 0 < product.mean() < 1
    np.testing.assert_array_equal(network.scores(X) >= 0.5, product)


def test_sampled_labels_stand_for_all_labels(monkeypatch):
    monkeypatch.setattr(descent, "_SAMPLED_LABELS", 5)
    Y = np.zeros((2, 40))
    Y[0, 3], Y[1, 30], Y[0, 10:20] = 1, 1, np.nan
    batch, rng = Examples(np.zeros((2, 1)), *targets(Y)[:2], np.ones(2)), np.random.default_rng(0)
    total = np.zeros(40)
    for _ in range(2000):
        labels, sampled = descent.sample_labels(batch, 40, rng)
        total[labels] += sampled.importance / 2000
    np.testing.assert_allclose(total, 1, atol=0.2)
    np.testing.assert_array_equal(sampled.ones.to_scipy(7).toarray(), Y[:, labels] == 1)
    np.testing.assert_array_equal(sampled.unknown.to_scipy(7).toarray(), np.isnan(Y[:, labels]))


def test_a_factor_is_unknown_only_if_all_its_labels_are():
    Y = np.array([[np.nan, np.nan, 1, 0], [np.nan, 0, np.nan, 0]])
    found = factors.unknown_factors(cells(np.isnan(Y)), PATTERNS, LABELS)
    assert [sorted(row) for row in found.sets()] == [[0, 1], [2]]


def test_dropout_rises_after_setbacks_on_held_out_rows():
    weights = random_weights(False, True)
    rising, falling = np.array([0.1, 0.2, 0.3]), np.array([0.3, 0.2, 0.1])
    assert factors.dropout_for(weights, 100, falling) > factors.dropout_for(weights, 100, rising)
