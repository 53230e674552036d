import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from sparkbmf import BooleanMF, InputError
from sparkbmf.boolean import BooleanOptions, asso, asso_gains, association, factorize
from sparkbmf.engine.local import LocalEngine
from sparkbmf.estimators.inputs import as_matrix
from tests.boolean import oracles
from tests.matrices import cost, matrices, planted

WEIGHTS = st.sampled_from([(1, 1), (1, 1), (3, 1), (2, 5)])
TAUS = st.sampled_from([0.0, 0.1, 0.3, 0.5, 0.7, 0.85, 0.99])


def factors(X, blocks=1, **options):
    with LocalEngine(blocks) as engine:
        result = factorize(as_matrix(engine, X), BooleanOptions(**options))
        parts = result.matrix.blocks.collect(lambda b, rule: rule.row_factors(b), result.rule)
    U = np.vstack([part.to_scipy(result.rank).toarray() for part in parts])
    V = result.patterns.to_scipy(X.shape[1]).toarray()
    assert result.error == cost(X, U, V)
    return U, V


def assert_same(found, expected):
    for ours, oracles_own in zip(found, expected, strict=True):
        assert_array_equal(ours, oracles_own)


@settings(max_examples=200)
@given(matrices(), TAUS, WEIGHTS, st.integers(1, 3))
@pytest.mark.parametrize("method", ["asso", "mebf"])
def test_equals_the_oracle(method, X, tau, weights, blocks):
    one, zero = weights
    found = factors(X, blocks, rank=8, method=method, tau=tau, one_weight=one, zero_weight=zero)
    assert_same(found, getattr(oracles, method)(X, 8, tau, one, zero))


@pytest.mark.parametrize(("density", "noise"), [(0.4, 0.1), (0.04, 0.002), (0.1, 0.02)])
@pytest.mark.parametrize("method", ["asso", "mebf"])
def test_equals_the_oracle_over_many_words_and_factors(method, density, noise):
    X = planted(400, 300, 12, density=density, noise=noise, unknown=0.01)
    found = factors(X, 2, rank=70, method=method, tau=0.6)
    assert_same(found, getattr(oracles, method)(X, 70, 0.6))


@pytest.mark.parametrize("head", [0, 16, 256])
def test_asso_is_the_same_whichever_columns_are_packed(monkeypatch, head):
    monkeypatch.setattr(asso_gains, "_HEAD_SIZES", (head,))
    X = planted(200, 150, 8, density=0.15, noise=0.03, unknown=0.02)
    found = factors(X, 2, rank=20, method="asso", tau=0.4, one_weight=2, zero_weight=3)
    assert_same(found, oracles.asso(X, 20, 0.4, 2, 3))


def test_association_counts_may_come_in_many_waves(monkeypatch):
    monkeypatch.setattr(association, "_PAIRS_PER_CORE", 200)
    X = planted(90, 60, 5)
    assert_same(factors(X, 3, rank=6, method="asso", tau=0.4), oracles.asso(X, 6, 0.4))


def test_asso_without_tau_keeps_the_best_of_its_grid():
    X = planted(80, 50, 6, noise=0.1)
    model = BooleanMF(5, "asso").fit(X)
    errors = {tau: cost(X, *oracles.asso(X, 5, tau)) for tau in asso.TAU_GRID}
    assert model.error_ == min(errors.values()) == errors[model.manifest_["tau"]]


def test_asso_refuses_candidates_that_would_not_fit():
    X = sparse.csr_array(np.ones((1, 20_000)))
    with pytest.raises(InputError, match="very long rows"):
        BooleanMF(2, "asso").fit(X)


def test_mebf_on_the_example_of_its_paper():
    lines = (
        "11011000000 01111000000 11010110000 11111111110 00010000000 11111110100 "
        "11111111100 01000000000 11011110101 11111111111 11011101000"
    )
    X = np.array([[int(cell) for cell in line] for line in lines.split()])
    assert BooleanMF(6, "mebf", tau=0.85).fit(X).errors_[1:].tolist() == [37, 25, 16, 12, 10]


def test_mebf_says_that_an_identity_matrix_has_no_seed():
    model = BooleanMF(15, "mebf").fit(np.eye(10))
    assert (model.rank_, model.error_) == (0, 10)
    assert "no seed" in model.manifest_["stopped"]
