import numpy as np
import pytest
from scipy import sparse

from sparkbmf.blocks.products import add_squares, add_transposed, times


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("width", [0, 1, 7, 33])
def test_products_match_numpy_for_rows_of_every_length(kind, width):
    random = np.random.default_rng(width)
    X = np.tril(random.random((12, 11), np.float32), -1)
    right, left = (random.random((size, width), np.float32) for size in (11, 12))
    weights = random.random(12, np.float32)
    np.testing.assert_allclose(times(kind(X), right), X @ right, rtol=1e-5)
    total = add_transposed(right.copy(), kind(X), left)
    np.testing.assert_allclose(total, right + X.T @ left, rtol=1e-5)
    squares = add_squares(np.zeros(11, np.float32), kind(X), weights)
    np.testing.assert_allclose(squares, weights @ X**2, rtol=1e-5)
