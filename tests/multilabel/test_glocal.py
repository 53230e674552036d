"""GLOCAL by blocks, against the objective written out on dense matrices."""

from dataclasses import dataclass

import numpy as np
import pytest

from sparkbmf import Glocal
from sparkbmf.engine.local import LocalEngine
from sparkbmf.multilabel import glocal_rows
from sparkbmf.multilabel import glocal_steps as steps
from sparkbmf.multilabel.examples import ALL_ROWS, Examples
from sparkbmf.multilabel.glocal import Run, Solver
from sparkbmf.multilabel.glocal_model import GlocalModel, Penalties, known_grams
from sparkbmf.multilabel.glocal_rows import FeatureGrams, Grouped, sum_rows
from tests.multilabel.examples import cells, hide, planted

ROWS, FEATURES, LABELS, RANK, GROUPS = 30, 6, 5, 3, 2


@dataclass
class Problem:
    X: np.ndarray
    Y: np.ndarray  # of 0, 1 and NaN
    groups: np.ndarray
    model: GlocalModel
    solver: Solver

    def objective(self, V, model):
        W, U, b, Z, _, (a, rv, ru, rw, rb, cg, cl) = model
        F = self.X @ W @ U.T
        total = np.nansum((2 * self.Y - 1 - V @ U.T - b) ** 2) + a * square(V - self.X @ W)
        total += rv * square(V) + ru * square(U) + rw * square(W) + rb * square(b + 1)
        for group in range(GROUPS):
            inside = self.groups == group
            total += cg * inside.mean() * square(F @ Z[group]) + cl * square(F[inside] @ Z[group])
        return total

    def best_V(self, model):
        return minimum(lambda V: self.objective(V, model), (ROWS, RANK))

    def sums(self):
        return self.solver.blocks.reduce(sum_rows, (self.model, ALL_ROWS))


def square(matrix):
    return np.sum(matrix**2)


def gradient(function, at):
    """Central differences, which are exact for a quadratic."""
    nudges = np.eye(at.size).reshape(-1, *at.shape) * 1e-3
    return np.reshape([(function(at + n) - function(at - n)) / 2e-3 for n in nudges], at.shape)


def minimum(quadratic, shape):
    """By solving the dense system of its differences."""
    units = np.eye(np.prod(shape)).reshape(-1, *shape)
    slope = gradient(quadratic, np.zeros(shape)).ravel()
    hessian = [gradient(quadratic, unit).ravel() - slope for unit in units]
    return np.linalg.solve(hessian, -slope).reshape(shape)


@pytest.fixture(
    params=[("sparse", 0, "held"), ("dense", 0.25, "held"), ("sparse", 0.7, "passes")], ids=str
)
def problem(request, monkeypatch):
    storage, hidden_share, grams = request.param
    if grams == "passes":
        monkeypatch.setattr(glocal_rows, "_MOST_GRAM_VALUES", 0)
    rng = np.random.default_rng(0)
    X, Y = planted(ROWS, FEATURES, LABELS)
    Y, groups = hide(Y, hidden_share), rng.integers(GROUPS, size=ROWS)
    features, draws = X if storage == "sparse" else X.toarray(), np.linspace(0.1, 1, ROWS)
    examples = Examples(features, cells(Y == 1), cells(np.isnan(Y)), draws)
    Z = rng.normal(size=(GROUPS, LABELS, 2))
    model = GlocalModel(
        *(rng.normal(size=shape) for shape in ((FEATURES, RANK), (LABELS, RANK), LABELS)),
        Z / np.linalg.norm(Z, axis=2, keepdims=True),
        np.bincount(groups) / ROWS,
        Penalties(a=1.5, rv=0.2, ru=0.3, rw=0.4, rb=0.05, cg=0.07, cl=0.11),
    )
    with LocalEngine() as engine:
        parts = [Grouped(examples.slice(*ends), groups[slice(*ends)]) for ends in ((0, 9), (9, 30))]
        blocks = engine.distribute(parts)
        solver = Solver(blocks, ALL_ROWS, FeatureGrams(blocks, ALL_ROWS, GROUPS, FEATURES))
        yield Problem(X.toarray().astype(float), Y, groups, model, solver)


def V_of(problem):
    Y, model = problem.Y, problem.model
    return model.latent_labels(problem.X @ model.W, cells(Y == 1), cells(np.isnan(Y)))


def with_Ub(model, Ub):
    return model._replace(U=Ub[:, :-1], b=Ub[:, -1])


def test_latent_labels_are_the_minimum(problem):
    np.testing.assert_allclose(V_of(problem), problem.best_V(problem.model), atol=1e-6)


def test_the_objective_from_sums_is_the_dense_one(problem):
    expected = problem.objective(V_of(problem), problem.model)
    assert steps.objective(problem.model, problem.sums()) == pytest.approx(expected, rel=1e-12)


def test_gradients_match_finite_differences(problem):
    model, sums, V = problem.model, problem.sums(), V_of(problem)
    variables = [
        (model.Z, steps.in_laplacians(model, sums), lambda Z: model._replace(Z=Z)),
        (np.c_[model.U, model.b], steps.in_labels(model, sums), lambda Ub: with_Ub(model, Ub)),
        (
            model.W,
            steps.in_weights(model, sums, problem.solver.grams),
            lambda W: model._replace(W=W),
        ),
    ]
    for at, quadratic, changed in variables:
        expected = gradient(lambda x, changed=changed: problem.objective(V, changed(x)), at)
        np.testing.assert_allclose(2 * (quadratic.H(at) - quadratic.g), expected, atol=1e-3)


def test_the_label_update_is_the_minimum(problem):
    model, V = problem.model, V_of(problem)
    expected = minimum(lambda Ub: problem.objective(V, with_Ub(model, Ub)), (LABELS, RANK + 1))
    found = steps.lower_labels(model, problem.sums())
    np.testing.assert_allclose(np.c_[found.U, found.b], expected, atol=1e-3)


def test_the_weight_update_is_the_minimum(problem, monkeypatch):
    monkeypatch.setattr(steps, "_MOST_PASSES", 30)
    model, V = problem.model, V_of(problem)
    expected = minimum(lambda W: problem.objective(V, model._replace(W=W)), model.W.shape)
    found = steps.lower_weights(model, problem.sums(), problem.solver.grams)
    np.testing.assert_allclose(found.W, expected, atol=1e-3)


def test_the_laplacian_update_descends_and_keeps_unit_rows(problem):
    found, V = steps.lower_laplacians(problem.model, problem.sums()), V_of(problem)
    assert problem.objective(V, found) < problem.objective(V, problem.model) - 1
    np.testing.assert_allclose(np.linalg.norm(found.Z, axis=2), 1)


def test_the_objective_never_rises(problem):
    run = Run(problem.model, np.empty(0))
    for _ in range(40):
        run = problem.solver.round(run)
    assert (np.diff(run.objectives) <= 1e-9).all()
    assert run.objectives[-1] < run.objectives[0] / 2


def test_completion_keeps_known_cells_and_beats_the_features_alone():
    X, Y = planted(800, n_features=8)
    hidden = hide(Y, 0.3)
    model, unknown = Glocal().fit(X, hidden), np.isnan(hidden)
    completed, predicted = model.complete(X, hidden).toarray(), model.predict(X).toarray()
    np.testing.assert_array_equal(completed[~unknown], Y[~unknown])
    assert (completed != Y)[unknown].sum() < 0.9 * (predicted != Y)[unknown].sum()


def test_the_laplacians_learn_which_labels_go_together():
    model = Glocal(n_groups=2, global_weight=1).fit(*planted(n_labels=8))
    same_topic = np.arange(4), np.arange(4, 8)
    for group in (None, 0, 1):
        laplacian = model.laplacian(group)
        np.testing.assert_allclose(laplacian.diagonal(), 1, atol=1e-6)
        assert (laplacian.argmin(axis=1)[same_topic[0]] == same_topic[1]).all()
    np.testing.assert_allclose(model.laplacian(1, [0, 4]), laplacian[::4, ::4])


def test_grams_over_known_lines_whichever_side_is_smaller():
    lines, unknown = np.random.default_rng(0).normal(size=(5, 3)), np.tri(6, 5, -1, bool)[::-1]
    expected = [lines[~mask].T @ lines[~mask] for mask in unknown]
    found = known_grams(cells(unknown), lines, lines.T @ lines)
    np.testing.assert_allclose(found, expected, atol=1e-12)
