import numpy as np
import pytest
from scipy import sparse

from sparkbmf.nmf import start
from sparkbmf.nmf.draft import Draft
from tests.nmf.samples import sparse_rows

HEIGHTS = np.arange(20, 8, -1)
TILES = sparse.csr_array(sparse.block_diag([np.ones((n, 5), np.float32) for n in HEIGHTS]))


def draft_of_tiles(numbers):
    vectors = np.repeat(np.eye(len(HEIGHTS), dtype=np.float32), 5, axis=1)[numbers]
    return Draft.empty(TILES).with_vectors(vectors).improved(3)


def test_gains_and_worst_rows_are_those_of_the_residual():
    X = sparse_rows()
    draft = Draft.empty(X).with_vectors(X[:4].toarray()).improved(5)
    errors = np.square(X.toarray() - draft.codes @ draft.basis).sum(axis=1)
    np.testing.assert_allclose(X.power(2).sum(axis=1) - draft.row_gains, errors, atol=1e-4)
    np.testing.assert_array_equal(draft.worst_rows()[:10], np.argsort(-errors)[:10])


def test_the_residual_svd_finds_what_is_left_out():
    left, right = draft_of_tiles(np.arange(1, 11)).residual_svd(2, np.random.default_rng(0))
    np.testing.assert_allclose(
        np.square(right).reshape(2, -1, 5).sum(axis=2)[:, [0, 11]], np.eye(2), atol=0.05
    )
    assert np.square(left[: HEIGHTS[0], 0]).sum() > 0.95 * np.square(left[:, 0]).sum()


def test_repeats_go_first_and_then_the_lightest_factors():
    draft = draft_of_tiles([5, 0, 9, 5, 2])
    first, *others = draft.least_useful(2)
    assert {first, *others} == {0, 2, 3}
    assert first in (0, 3)
    assert draft.pruned(5).rank == 4


@pytest.mark.parametrize("seed", range(3))
def test_swaps_move_factors_to_the_heaviest_tiles_where_passes_cannot(seed):
    stuck = draft_of_tiles([0, 9, 10, 11])
    assert stuck.improved(50).row_gains.sum() == pytest.approx(5 * HEIGHTS[[0, 9, 10, 11]].sum())
    swapped = start._swapped(stuck, np.random.default_rng(seed))
    assert swapped.rank == 4
    assert swapped.row_gains.sum() == pytest.approx(5 * HEIGHTS[:4].sum(), rel=1e-3)
