import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

from sparkbmf.blocks.features import VECTOR_TYPE, to_matrix, to_vectors
from sparkbmf.errors import InputError

IDS = pa.array(["a", "b", "c"])
ROWS = np.array([[1, 0, 2], [0, 0, 0], [0, 3, 4]], np.float32)


def dense_vector(*values):
    return {"type": 1, "values": list(values)}


def sparse_vector(size, indices, values):
    return {"type": 0, "size": size, "indices": indices, "values": values}


def vectors(*rows):
    return pa.array(rows, VECTOR_TYPE)


MIXED = vectors(dense_vector(1, 0, 2), sparse_vector(3, [], []), sparse_vector(3, [2, 1], [4, 3]))


@pytest.mark.parametrize(
    ("column", "is_sparse"),
    [
        (pa.array(ROWS.tolist()), False),
        (pa.array(ROWS.astype(int).tolist(), pa.large_list(pa.int16())), False),
        (pa.array(ROWS.tolist(), pa.list_(pa.float32(), 3)), False),
        (to_vectors(ROWS), False),
        (to_vectors(sparse.coo_matrix(ROWS)), True),
        (MIXED, True),
    ],
)
def test_every_form_gives_the_same_matrix(column, is_sparse):
    chunked = pa.chunked_array([column[:1], column[1:]])
    for source, expected in [(column, ROWS), (chunked, ROWS), (column[1:], ROWS[1:])]:
        matrix = to_matrix(source, IDS)
        assert matrix.dtype == np.float32
        assert sparse.issparse(matrix) == is_sparse
        np.testing.assert_array_equal(matrix.toarray() if is_sparse else matrix, expected)


def test_no_rows_keep_the_expected_width():
    assert to_matrix(MIXED[:0], IDS[:0], width=3).shape == (0, 3)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pa.array([[1.0], None]), "'b' has no features"),
        (vectors(dense_vector(1), None), "'b' has no features"),
        (pa.array([[1, 2], [1, None]]), "'b' has a NaN or null at feature 1"),
        (pa.array([[1.0], [np.nan]]), "'b' has a NaN"),
        (pa.array([[1.0], [1e300]]), "'b' has an infinite"),
        (pa.array([[1.0], [1.0, 2.0]]), "'b' has 2 features, but row 'a' has 1"),
        (vectors(dense_vector(1), sparse_vector(9, [], [])), "'b' has 9 features"),
        (vectors(sparse_vector(9, [], []), sparse_vector(9, [7], [-2])), "'b' .* -2 at feature 7"),
        (vectors(dense_vector(1), sparse_vector(1, [1], [1])), "'b' has the index 1"),
        (vectors(dense_vector(1), sparse_vector(1, [0, 0], [1, 1])), "'b' .* repeats"),
        (vectors(dense_vector(1), sparse_vector(1, [], [1])), "'b' .* pair up"),
        (pa.array(["1 2 3"]), "lists of numbers, not string"),
    ],
)
def test_bad_features_are_refused_by_row(column, message):
    with pytest.raises(InputError, match=message):
        to_matrix(column, IDS, non_negative=True)


def test_another_width_is_refused():
    with pytest.raises(InputError, match="'a' has 3 features, but 4 are expected"):
        to_matrix(MIXED, IDS, width=4)


def test_negative_values_pass_by_default():
    assert to_matrix(pa.array([[-1.5]]), IDS)[0, 0] == -1.5
