import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import nnls

from sparkbmf import GraphNMF
from sparkbmf.engine.local import LocalEngine
from sparkbmf.nmf.fit import fit
from sparkbmf.nmf.options import NmfOptions
from sparkbmf.nmf.updates import hals
from tests.nmf import oracle
from tests.nmf.samples import SETTINGS, classed_rows, codes_of, dataset, sparse_rows

every_setting = pytest.mark.parametrize("setting", SETTINGS.values(), ids=SETTINGS)
both_solvers = pytest.mark.parametrize("solver", ["hals", "multiplicative"])


def solve(X, blocks=2, **options):
    """The codes of the scaled rows and the basis, in the solver's order, and the objectives."""
    with LocalEngine() as engine:
        result = fit(dataset(engine, X, blocks, **options))
        codes = codes_of(result.codes_table().to_arrow())
    options, X = result.model.options, X if isinstance(X, np.ndarray) else X.toarray()
    codes *= (oracle.scaled(X, options).sum(axis=1) / X.sum(axis=1))[:, None]
    order = np.argsort(result.factors)
    return codes[:, order], result.model.basis[order], result.solution.course.objectives


@every_setting
@both_solvers
def test_a_pass_matches_the_oracle(setting, solver):
    X, _ = classed_rows()
    chosen = {"rank": 4, "solver": solver, **setting}
    options = NmfOptions(**chosen)
    rows = oracle.scaled(X, options)
    before, after = (solve(X, 3, **chosen, max_passes=passes) for passes in (1, 2))
    S, H = oracle.plain_pass(rows, *before[:2], oracle.affinity(rows, options), options)
    np.testing.assert_allclose(after[0], S, atol=2e-4)
    np.testing.assert_allclose(after[1], H, atol=2e-4)


@every_setting
@both_solvers
def test_the_objective_never_rises_and_is_that_of_the_result(setting, solver):
    X, _ = classed_rows()
    chosen = {"rank": 4, "solver": solver, "max_passes": 40, "tolerance": 0, **setting}
    options = NmfOptions(**chosen)
    rows = oracle.scaled(X, options)
    S, H, objectives = solve(X, **chosen)
    assert (np.diff(objectives) <= 0).all()
    assert objectives[-1] < objectives[0]
    expected = oracle.objective(rows, S, H, oracle.affinity(rows, options), options)
    assert objectives[-1] == pytest.approx(expected, rel=1e-3)
    assert min(S.min(), H.min()) >= 0
    np.testing.assert_allclose(np.linalg.norm(H, axis=1), 1, atol=1e-5)


@settings(max_examples=40)
@given(
    seed=st.integers(0, 1000),
    loss=st.sampled_from(["l21", "squared"]),
    solver=st.sampled_from(["hals", "multiplicative"]),
    alpha=st.sampled_from([0, 0.1, 3, 1000]),
    l1=st.sampled_from([0, 0.02]),
)
def test_plain_passes_descend_with_none_dropped(seed, loss, solver, alpha, l1):
    """The solver drops a pass that rises, so this is shown on the oracle that it matches."""
    random = np.random.default_rng(seed)
    options = NmfOptions(rank=3, loss=loss, solver=solver, alpha=alpha, l1=l1, graphs="heat")
    X, S, H = oracle.unit(random.random((20, 8))), random.random((20, 3)), random.random((3, 8))
    A, H = oracle.affinity(X, options), oracle.unit(H)
    objectives = []
    for _ in range(8):
        objectives.append(oracle.objective(X, S, H, A, options))
        S, H = oracle.plain_pass(X, S, H, A, options)
    assert (np.diff(objectives) <= 1e-9).all()


@pytest.mark.parametrize(("n_lines", "rank"), [(1, 1), (127, 3), (129, 4), (300, 9)])
def test_sweeps_converge_to_non_negative_least_squares(n_lines, rank):
    random = np.random.default_rng(rank)
    X, H = random.normal(size=(n_lines, 20)), random.normal(size=(rank, 20))
    found = hals(np.zeros((n_lines, rank)), X @ H.T, H @ H.T, 200)
    np.testing.assert_allclose(found, [nnls(H.T, x)[0] for x in X], atol=1e-4)


@every_setting
def test_sparse_and_dense_input_agree(setting):
    X = sparse_rows()
    first, second = (solve(M, rank=5, max_passes=15, **setting) for M in (X, X.toarray()))
    for ours, theirs in zip(first, second, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-3, rtol=1e-4)


@pytest.mark.parametrize("blocks", [2, 7, 100])
def test_the_blocks_do_not_matter(blocks):
    X, _ = classed_rows()
    first, second = (solve(X, count, rank=4, max_passes=15) for count in (1, blocks))
    for ours, theirs in zip(first, second, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3, rtol=1e-4)


def test_hals_passes_what_ten_times_as_many_multiplicative_steps_reach():
    X, _ = classed_rows(200, 40, 8)
    slow = solve(X, 1, rank=8, solver="multiplicative", max_passes=300, tolerance=0)[2]
    assert solve(X, 1, rank=8, max_passes=30, tolerance=0)[2][-1] <= slow[-1]


def test_the_l21_loss_resists_corrupted_rows():
    X, _ = classed_rows(200, 40, noise=0.01)
    spoilt = X.copy()
    spoilt[:30] = np.random.default_rng(0).random((30, 40)) < 0.1
    models = (GraphNMF(4, loss=loss, graphs="none").fit(spoilt) for loss in ("l21", "squared"))
    robust, squared = (1 - model.score(X[30:]) for model in models)
    assert robust < squared / 2


def test_the_l1_penalty_gives_fewer_codes_in_the_fit_and_after():
    X, _ = classed_rows()
    plain, penalised = (GraphNMF(6, loss="squared", graphs="none", l1=l1) for l1 in (0, 0.2))
    assert (penalised.fit_transform(X) > 0).sum() < (plain.fit_transform(X) > 0).sum()
    fitted, later = penalised.fit_transform(X), penalised.transform(X)
    np.testing.assert_allclose(*map(penalised.inverse_transform, (later, fitted)), atol=0.05)
