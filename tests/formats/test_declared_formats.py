"""The formats that say what they are: Matrix Market, .npz, LIBSVM, XC and ARFF."""

import bz2
import gzip
import io
import re

import numpy as np
import pytest
from scipy import sparse

from sparkbmf.errors import InputError

MARKET = "%%MatrixMarket matrix coordinate {} general\n"


def npz(matrix):
    buffer = io.BytesIO()
    sparse.save_npz(buffer, matrix)
    return buffer.getvalue()


def arrays_as_npz(**arrays):
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


@pytest.mark.parametrize("name", ["m.mtx", "m.txt", "m.mtx.gz"])
def test_matrix_market_keeps_empty_rows_and_columns(read, name):
    text = (MARKET.format("pattern") + "3 4 3\r\n1 2\r\n3 1\r\n3 1").encode()
    content = read(gzip.compress(text) if name.endswith("gz") else text, name)
    assert (content.ones, content.columns) == ({0: {1}, 1: set(), 2: {0}}, [0, 1, 2, 3])


def test_a_symmetric_matrix_is_filled_in(read):
    text = "%%MatrixMarket matrix coordinate pattern symmetric\n2 2 1\n2 1\n"
    assert read(text, "m.mtx").ones == {0: {1}, 1: {0}}


def test_real_values_are_features_or_need_a_threshold(read):
    text = MARKET.format("real") + "2 3 2\n1 1 0.25\n2 3 4\n"
    assert read(text, "m.mtx").features == [[0.25, 0, 0], [0, 0, 4]]
    assert read(text, "m.mtx", threshold=1).ones == {0: set(), 1: {2}}
    with pytest.raises(InputError, match=r"row 0, column 0.* 0\.25.*threshold"):
        read(text, "m.mtx", need="ones")


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_npz_with_a_stored_zero_and_an_unknown(read, kind):
    matrix = kind(sparse.coo_array(([1, 0, np.nan], ([0, 0, 2], [1, 2, 0])), shape=(4, 3)))
    content = read(npz(matrix), "m.npz")
    assert content.ones == {0: {1}, 1: set(), 2: set(), 3: set()}
    assert content.unknown == {2: {0}}


def test_xc_keeps_rows_without_labels_and_the_declared_width(read):
    content = read("4 5 3\n0,2 0:1 2:0.5\n 1:2\n\n1\n\n", "data.txt")
    assert content.ones == {0: {0, 2}, 1: set(), 2: set(), 3: {1}}
    assert content.features == [[1, 0, 0.5, 0, 0], [0, 2, 0, 0, 0], [0] * 5, [0] * 5]
    assert content.columns == [0, 1, 2]


@pytest.mark.parametrize("chunk", [None, 4])
def test_libsvm_has_one_width_for_all_rows(read, chunk):
    content = read("# note\n1,2 1:0.5\n 3:2 # none\n\n7 2:1\n", "data.svm", chunk=chunk)
    assert content.ones == {0: {1, 2}, 1: set(), 2: {7}}
    assert content.features == [[0.5, 0, 0], [0, 0, 2], [0, 1, 0]]


def test_libsvm_indices_never_shift_in_silence(read):
    assert read("1 0:5 1:6\n", "data.svm").features == [[5, 6]]
    with pytest.raises(InputError, match="--first-index"):
        read("1 1:6\n", "data.svm", feature_count=3)
    assert read("1 1:6\n", "data.svm", feature_count=3, first_index=0).features == [[0, 6, 0]]


ARFF = """% A comment, with an apostrophe's quote
@RELATION 'toy: -C 2'
@attribute a {0,1}
@attribute 'b c' {0,1}
@attribute size numeric
@attribute town {Oslo,'New York',"50%, or {so}"}
@attribute note string
@attribute z {0, 1}

@data
"""
XML = '<labels xmlns="http://mulan.sourceforge.net/labels"><label name="z"></label></labels>'


def test_sparse_arff_with_a_quoted_space_and_an_empty_row(read):
    content = read(ARFF + "{1 1, 2 0.5, 3 'New York', 4 'it\\'s, ok'}\n{ }\n{0 ?,5 1}\n", "t.arff")
    assert (content.ones, content.unknown) == ({0: {"b c"}, 1: set(), 2: set()}, {2: {"a"}})
    assert content.feature_names == ["size", "town=Oslo", "town=New York", "town=50%, or {so}", "z"]
    assert content.features == [[0.5, 0, 1, 0, 0], [0, 1, 0, 0, 0], [0, 1, 0, 0, 1]]


def test_dense_compressed_arff_with_labels_last(read):
    text = ARFF.replace("-C 2", "-C -1") + "1,0, 2,'50%, or {so}',x,1 % note\n"
    content = read(bz2.compress(text.encode()), "t.arff.bz2")
    assert (content.ones, content.features) == ({0: {"z"}}, [[1, 0, 2, 0, 0, 1]])


def test_the_xml_file_wins_over_the_relation(read):
    content = read(ARFF + "{0 1,5 1}\n", "toy-train.arff", beside={"toy.xml": XML})
    assert (content.ones, content.columns) == ({0: {"z"}}, ["z"])
    assert "'z' to 'z', as toy.xml says" in content.description


def test_an_omitted_label_has_its_first_value(read):
    assert read(ARFF.replace("a {0,1}", "a {1,0}") + "{}\n{0 0}\n", "t.arff").ones == {
        0: {"a"},
        1: set(),
    }


def test_arff_without_word_of_its_labels(read):
    text = ARFF.replace("-C 2", "") + "{0 1}\n"
    with pytest.raises(InputError, match=r"--label-file.*--label-count"):
        read(text, "t.arff")
    assert read(text, "t.arff", label_count=1).ones == {0: {"a"}}


def test_the_class_of_a_plain_arff_file_is_no_feature(read):
    text = "@relation r\n@attribute x real\n@attribute Class {a,b}\n@data\n2,b\n"
    content = read(text, "t.arff", need="features")
    assert content.features == [[2]]
    assert "ignored: 'Class'" in content.description


HUGE = 10**15
BAD_CSR = {"format": "csr", "shape": [1, 2], "data": [1], "indices": [9], "indptr": [0, 1]}
HUGE_COO = {"format": "coo", "shape": [HUGE, 2], "data": [1], "row": [0], "col": [0]}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("m.mtx", MARKET.format("pattern") + f"{HUGE} 2 1\n1 1\n", f"{HUGE:,} rows"),
        ("m.mtx", MARKET.format("pattern") + f"2 {HUGE} 1\n1 1\n", f"{HUGE:,} columns"),
        ("m.mtx", MARKET.format("pattern") + f"2 2 {HUGE}\n1 1\n", f"{HUGE:,} entries"),
        ("m.mtx", "%%MatrixMarket matrix array real general\n900000 900000\n1\n", "entries"),
        ("m.mtx", MARKET.format("pattern") + "2 2 2\n1 1\n", "not valid Matrix Market"),
        ("m.mtx", MARKET.format("pattern") + "2 2 1\n3 1\n", "not valid Matrix Market"),
        ("m.mtx", MARKET.format("complex") + "1 1 1\n1 1 1 1\n", "complex"),
        ("m.npz", arrays_as_npz(**HUGE_COO), f"{HUGE:,} rows"),
        ("m.npz", arrays_as_npz(**BAD_CSR), "save_npz"),
        ("m.npz", arrays_as_npz(x=np.eye(2)), "save_npz"),
        ("m.npz", "not a zip file", "save_npz"),
        ("x.txt", f"{HUGE} 2 2\n0 0:1\n", f"{HUGE:,} rows"),
        ("x.txt", f"1 {HUGE} 2\n0 0:1\n", f"{HUGE:,} features"),
        ("x.txt", f"1 2 {HUGE}\n0 0:1\n", f"{HUGE:,} labels"),
        ("x.txt", "2 2 2\n0 0:1\n", "declares 2 rows, but holds 1"),
        ("x.txt", "1 2 2\n2 0:1\n", "Line 2 has a label outside"),
        ("x.txt", "1 2 2\n0 2:1\n", "Line 2 has feature 2"),
        ("x.svm", f"0 {HUGE}:1\n", f"{HUGE:,} features"),
        ("x.svm", "0 1:1\n\n1 1:x\n", "Line 3 is not of the form"),
        ("x.svm", "0.5 1:1\n", "Line 1 has the label 0.5"),
        ("t.arff", ARFF.replace("-C 2", f"-C {HUGE}") + "{}\n", "cannot be labels"),
        ("t.arff", ARFF.replace("@data", ""), "no @data line"),
        ("t.arff", ARFF, "holds no rows"),
        ("t.arff", ARFF + "1,0\n", "Line 11 has 2 values"),
        ("t.arff", ARFF + "{}\n{6 1}\n", "Line 12 has the index 6"),
        ("t.arff", ARFF + "{0 1,0 0}\n", "Line 11 repeats the index 0"),
        ("t.arff", ARFF + "{0 1\n", "Line 11 has no closing brace"),
        ("t.arff", ARFF + "{0 2}\n", "Line 11, attribute 'a' holds 2"),
        ("t.arff", ARFF + "{3 Rome}\n", "attribute 'town' holds 'Rome'"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "bytes",
)
def test_refusals(read, name, content, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        read(content, name)
