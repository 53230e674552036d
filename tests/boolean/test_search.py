from itertools import combinations_with_replacement, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from sparkbmf import BooleanMF
from sparkbmf.blocks.rows import Csr
from sparkbmf.boolean import BooleanOptions, transform
from sparkbmf.boolean.assign import BestRule
from sparkbmf.boolean.bits import Spread, unpack
from sparkbmf.boolean.options import Weights
from sparkbmf.boolean.planted import Planted, PlantedOptions
from sparkbmf.boolean.search.board import Board
from sparkbmf.boolean.search.sample import draw_sample
from sparkbmf.boolean.search.walk import play
from sparkbmf.engine.local import LocalEngine
from sparkbmf.estimators.inputs import as_matrix
from tests.boolean import oracles
from tests.matrices import cost, matrices, planted

WEIGHTS = st.sampled_from([(1, 1), (3, 1), (2, 5)])


def as_sets(V):
    return {tuple(columns) for columns in Csr.from_scipy(sparse.csr_array(V)).sets()}


def generated(**options):
    model = Planted.draw(PlantedOptions(**options))
    clean, X = model.matrices(range(options["rows"]))
    return X, {tuple(columns) for columns in model.patterns.sets()}, (clean != X).nnz


@settings(max_examples=150)
@given(matrices(most_cols=150), st.integers(0, 9), st.sampled_from([0.05, 0.3]), WEIGHTS)
def test_rows_take_their_best_set_of_patterns(X, rank, density, weights):
    V = np.random.default_rng(rank).random((rank, X.shape[1])) < density
    V[::2] |= np.resize(X == 1, V[::2].shape)
    options = BooleanOptions(1, one_weight=weights[0], zero_weight=weights[1])
    rule = BestRule(Csr.from_scipy(sparse.csr_array(V)), options.weights, len(X))
    result = transform(as_matrix(LocalEngine(), X), rule, options)
    found = weights[0] * (X == 1).sum() - result.tally.gains(options.weights).sum()
    assert found == oracles.lowest_cost(X, V, *weights)


@settings(max_examples=100)
@given(matrices(), st.integers(1, 8), WEIGHTS)
def test_never_worse_than_the_most_frequent_columns(X, rank, weights):
    model = BooleanMF(rank, effort="low", one_weight=weights[0], zero_weight=weights[1])
    U, V = model.fit_transform(X).toarray(), model.components_.toarray()
    assert model.error_ == cost(X, U, V)
    assert cost(X, U, V, *weights) <= weights[0] * np.sort((X == 1).sum(axis=0))[:-rank].sum()
    assert U.any(axis=0).all()


@pytest.mark.parametrize("seed", range(8))
def test_finds_the_optimum_of_a_tiny_matrix(seed):
    X = planted(14, 6, 3, seed, density=0.5, noise=0.2, unknown=0.1)
    patterns = list(product([False, True], repeat=6))
    best = min(
        oracles.lowest_cost(X, np.array(V)) for V in combinations_with_replacement(patterns, 2)
    )
    assert BooleanMF(2).fit(X).error_ == best


@settings(max_examples=60)
@given(matrices(), WEIGHTS, st.integers(0, 99))
def test_a_walk_keeps_true_count_of_its_gain(X, weights, seed):
    X = np.vstack([X, np.ones((1, X.shape[1])), *[X[:1]] * 200])
    sample = draw_sample(as_matrix(LocalEngine(), X), 0, 1000, 4).rows
    board = Board(sample, 4, 10**6, np.empty(0, int))
    game = board.game(board.empty(4), Weights(*weights), [seed])
    gain = play(game, 0.02, 30, 1e7)

    def dense(bitsets, width):
        return unpack(np.ascontiguousarray(bitsets)).to_scipy(width).toarray()

    n_rows, n_columns = len(game.rows.scores), len(game.columns.scores)
    covered = dense(game.rows.members, n_rows).T @ dense(game.columns.members, n_columns)
    ones, zeros = (dense(table.T, n_columns) for table in (game.rows.ones, game.rows.zeros))
    cell_weights = np.outer(
        game.columns.word_weights.repeat(64)[:n_rows], game.rows.word_weights.repeat(64)[:n_columns]
    )
    assert (cell_weights * ones).sum() == (X == 1).sum()
    assert gain == (cell_weights * covered * (weights[0] * ones - weights[1] * zeros)).sum()


@given(st.lists(st.integers(1, 10**6), min_size=1, max_size=200))
def test_spread_bits_add_up_to_the_weights(weights):
    spread = Spread.of(np.array(weights))
    real = spread.items >= 0
    bit_weights = spread.word_weights.repeat(64)[: len(real)]
    assert np.bincount(spread.items[real], bit_weights[real]).tolist() == weights


def test_factors_come_in_order_of_importance():
    X = planted(300, 60, 8, noise=0.05)
    model = BooleanMF(8)
    U, V = model.fit_transform(X).toarray(), model.components_.toarray()
    assert model.errors_.tolist() == [cost(X, U[:, :k], V[:k]) for k in range(9)]
    assert (np.diff(model.errors_, 2) >= 0).all()


def test_a_sample_finds_the_planted_patterns_and_one_of_rare_columns():
    X, patterns, planted_error = generated(
        rows=150_000, cols=3000, rank=6, noise=0.2, factors_per_row=0.5
    )
    rare = sparse.csr_array(np.ones((150, 40), bool))
    X = sparse.block_diag([X, rare], format="csr")
    model = BooleanMF(7).fit(X)
    assert as_sets(model.components_) == patterns | {tuple(range(3000, 3040))}
    assert model.error_ <= planted_error


def test_a_sample_is_bounded_and_unbiased():
    X, _, _ = generated(rows=150_000, cols=500, rank=6)
    sample = draw_sample(as_matrix(LocalEngine(), X), 0, 5000, 6)
    assert not sample.is_whole
    assert 2000 < sample.rows.n_rows <= 5000
    assert sample.rows.column_ones.sum() == pytest.approx(X.nnz, rel=0.05)


def test_very_long_rows_become_patterns():
    X, _, planted_error = generated(rows=5000, cols=200_000, rank=4)
    long_rows = sparse.random_array((3, 200_000), density=0.25, rng=0).astype(bool)
    model = BooleanMF(7).fit(sparse.vstack([X, long_rows]))
    assert model.error_ <= planted_error


@pytest.mark.parametrize(("method", "rank"), [("search", 5), ("search", 20), ("asso", 5)])
def test_rank_auto_finds_the_planted_patterns(method, rank):
    X, patterns, _ = generated(rows=6000, cols=1500, rank=rank)
    assert as_sets(BooleanMF("auto", method).fit(X).components_) == patterns


@pytest.mark.parametrize("method", ["search", "asso"])
def test_rank_auto_looks_past_frequent_columns(method):
    rng = np.random.default_rng(0)
    X = np.hstack(
        [np.repeat(rng.random((5000, 5)) < 0.01, 6, axis=1), rng.random((5000, 30)) < 0.15]
    )
    found = as_sets(BooleanMF("auto", method).fit(X).components_)
    assert {cols for cols in found if len(cols) > 1} == {
        tuple(range(at, at + 6)) for at in range(0, 30, 6)
    }


def test_long_rows_leave_every_pattern_some_in_the_sample():
    X = sparse.kron(sparse.eye(60, dtype=bool), np.ones((60, 900), bool), format="csr")
    assert BooleanMF(60).fit(X).error_ == 0


def test_coverage_takes_one_factor_where_one_will_do():
    assert BooleanMF(coverage=0.8).fit(np.random.default_rng(0).random((300, 40)) < 0.8).rank_ == 1


def test_a_warm_start_on_the_same_data_changes_nothing():
    X = planted(300, 40, 12, density=0.3, noise=0.1)
    cold = BooleanMF(6).fit(X)
    assert (BooleanMF(6).fit(X, init=cold).components_ != cold.components_).nnz == 0


def test_rank_auto_finds_nothing_in_noise():
    X = np.random.default_rng(0).random((2000, 50)) < np.linspace(0.01, 0.4, 50)
    assert BooleanMF("auto").fit(X).rank_ == 0


@pytest.mark.parametrize("coverage", [0.05, 0.5, 0.9, 1.0])
@pytest.mark.parametrize("method", ["search", "asso", "mebf"])
def test_coverage_stops_at_the_factor_that_reaches_it(method, coverage):
    X = planted(200, 40, 6, noise=0.01 * (method == "search"))
    model = BooleanMF(coverage=coverage, method=method, effort="low")
    U, V = model.fit_transform(X).toarray(), model.components_.toarray()
    recalls = [(U[:, :k] @ V[:k])[X == 1].mean() for k in (model.rank_ - 1, model.rank_)]
    assert recalls[0] < coverage
    assert recalls[1] >= coverage or (
        method == "mebf" and "cover" not in model.manifest_["stopped"]
    )


def test_the_seed_decides_the_result():
    X = planted(150, 60, 12, noise=0.2)
    first, again, other = (
        BooleanMF(10, effort="low", seed=s).fit(X).components_ for s in (1, 1, 2)
    )
    assert as_sets(first) == as_sets(again) != as_sets(other)


def test_a_warm_start_keeps_numbers_and_finds_a_new_pattern():
    X, patterns, _ = generated(rows=4000, cols=600, rank=6)
    yesterday = BooleanMF(6).fit(X)
    today = sparse.block_diag([X, np.ones((900, 30), bool)], format="csr")
    model = BooleanMF(7).fit(today, init=yesterday)
    assert (model.components_[:6, :600] != yesterday.components_).nnz == 0
    assert as_sets(model.components_) == patterns | {tuple(range(600, 630))}


@pytest.mark.parametrize("rank", [4, "auto"])
def test_columns_that_are_never_on_change_nothing(rank):
    X = planted(200, 30, 4, unknown=0.05)
    wide = np.zeros((200, 300))
    wide[:, ::10], wide[:9, 1] = X, np.nan
    expected, model = (BooleanMF(rank=rank).fit(cells) for cells in (X, wide))
    assert model.errors_.tolist() == expected.errors_.tolist()
    assert (model.components_[:, ::10] != expected.components_).nnz == 0
    assert model.components_.nnz == expected.components_.nnz
    assert (BooleanMF(rank=rank).fit(wide, init=model).components_ != model.components_).nnz == 0
