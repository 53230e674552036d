"""Whether a field holds lists, and the labels in each of its cells."""

import csv
import io
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparkbmf.errors import InputError


def saved(cells, header="user,tags", delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([header.split(","), *enumerate(cells)])
    return text.getvalue()


def labels(content):
    return content.table["cols"].to_pylist()


ROLES = ["Sales Read", "Sales Write", "HR Read", "HR Write"]


@pytest.mark.parametrize(
    "names",
    [ROLES, ["whole milk", "milk", "whole wheat"], [role.replace(" ", ", ") for role in ROLES]],
)
@pytest.mark.parametrize("header", ["user,permission", "who,what"])
def test_ids_of_several_words_are_never_split_unasked(read, names, header):
    with pytest.raises(InputError, match="--format pairs if one"):
        read(saved(names, header))
    content = read(saved(names, header), format="pairs")
    assert content.ones == {str(i): {name} for i, name in enumerate(names)}


def test_words_are_split_when_asked(read):
    assert labels(read(saved(ROLES, "user,item"), list_separator="space"))[0] == ["Sales", "Read"]


def test_names_made_to_a_pattern_are_asked_about_under_a_plural_too(read):
    with pytest.raises(InputError, match="--list-separator"):
        read(saved(ROLES, "user,permissions"))
    with pytest.raises(InputError, match="--list-separator"):
        read("user,items\nann,whole milk\nann,milk\nbob,whole wheat\n")


@pytest.mark.parametrize("chunk", [None, 2])
def test_an_empty_list_on_the_last_line_is_a_row(read, chunk):
    assert labels(read("labels\n['a', 'b']\n\n[]\n\n", chunk=chunk)) == [["a", "b"], [], []]


@pytest.mark.parametrize("chunk", [None, 4000])
def test_a_row_id_that_repeats_below_the_top_shows_pairs(read, chunk):
    text = saved(ROLES * 300, "user,permission") + "0,HR Write\n"
    assert read(text, chunk=chunk).ones["0"] == {"Sales Read", "HR Write"}


@pytest.mark.parametrize(
    "text",
    [
        ",user,item\n0,u,a|b\n1,v,b\n",
        ",who,what\n0,u,a|b\n1,v,b\n",
        "user,item,day\nu,a|b,Mon\nv,b,Tue\n",
    ],
)
def test_lists_under_a_singular_name_beside_other_fields(read, text):
    assert read(text).ones == {"u": {"a", "b"}, "v": {"b"}}


@pytest.mark.parametrize("chunk", [None, 4000])
@pytest.mark.parametrize(
    ("top", "late"), [("a", "a;b"), ("", "['a', 'b']"), ("['a']", "['a' 'b']"), ("[]", "[a|b]")]
)
def test_a_separator_that_shows_only_below_the_top(read, top, late, chunk):
    assert labels(read(saved([top] * 1200 + [late]), chunk=chunk))[-1] == ["a", "b"]


WRITERS = {
    "list": repr,
    "tuple": lambda items: repr(tuple(items)),
    "set": lambda items: repr(set(items)),
    "json": json.dumps,
    "compact json": lambda items: json.dumps(items, ensure_ascii=False, separators=",:"),
    "array": lambda items: str(np.array(items)),
    "numpy scalars": lambda items: repr(list(np.array(items))),
}
words = st.text("ab7 ,;|'\"\\[](){}é😀\n", min_size=1, max_size=6).filter(lambda t: t == t.strip())


@pytest.mark.parametrize("writer", WRITERS)
@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(lists=st.lists(st.lists(words, max_size=4, unique=True), min_size=1, max_size=4))
def test_lists_in_brackets_round_trip(read, writer, lists):
    content = read(saved(map(WRITERS[writer], lists)), delimiter=",")
    assert list(map(sorted, labels(content))) == list(map(sorted, lists))


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("['a|b', 'c;d']", ["a|b", "c;d"]),
        (json.dumps(["café", '12" pizza']), ["café", '12" pizza']),
        (json.dumps(["cafe\u0301"]), ["café"]),
        ("('a',)", ["a"]),
        ("(1, 2)", ["1", "2"]),
        ("[ 1 10\n  7]", ["1", "10", "7"]),
        ("[np.int64(1), np.int64(2)]", ["1", "2"]),
        ("{o'neil,d'arcy,\"a, b\",NA}", ["o'neil", "d'arcy", "a, b", "NA"]),
        ("[whole milk, tea (green)]", ["whole milk", "tea (green)"]),
        ("['null', '...']", ["null", "..."]),
    ],
)
@pytest.mark.parametrize("header", ["user,tags", "user,tag"])
def test_labels_in_brackets(read, cell, expected, header):
    assert labels(read(saved([cell, "[]"], header))) == [expected, []]


@pytest.mark.parametrize("missing", ["null", "NULL", "\\N", "None", "nan", "<NA>", "set()", ""])
@pytest.mark.parametrize("delimiter", ",\t")
def test_a_missing_list_is_empty(read, missing, delimiter):
    text = saved(['["a", "b"]', missing, '["b"]'], delimiter=delimiter)
    assert labels(read(text)) == [["a", "b"], [], ["b"]]


@pytest.mark.parametrize(
    "cell",
    [
        "a",
        "['a', 'b",
        "['a', None]",
        "['a' 'b' ... 'z']",
        "[['a'], ['b']]",
        "[('a', 1)]",
        "{'a': 1}",
        "{1: 0.5}",
        "[b'a']",
        "[Row(a=1, b=2)]",
        "frozenset({'a'})",
        'c("a", "b")',
        '["\\ud800"]',
    ],
)
@pytest.mark.parametrize("n_before", [1, 1200])
def test_other_cells_among_lists_are_refused(read, cell, n_before):
    with pytest.raises(InputError, match=f"Line {n_before + 2}, field 'tags'"):
        read(saved(["['a', 'b']"] * n_before + [cell]))


@pytest.mark.parametrize("cell", ["frozenset({'a'})", "array([1, 2])", "[[1, 2], [3]]", "{'a': 1}"])
def test_a_field_of_other_collections_is_refused(read, cell):
    with pytest.raises(InputError, match="Line 2, field 'tags'"):
        read(saved([cell] * 3))


@pytest.mark.parametrize("cell", ["['a', 'b']", "[1, 2]", "('a', 'b')", '["a", "b"]'])
def test_a_list_that_the_delimiter_cuts_is_refused(read, cell):
    with pytest.raises(InputError, match=r"line 2.*double quotes"):
        read(f"user,tags\nann,{cell}\nbob,{cell}\n")


def test_plain_labels_may_hold_brackets(read):
    cells = ["[a]|[b]", "(no genres listed)", "[draft]", "\\N", "NA"]
    expected = [["[a]", "[b]"], ["(no genres listed)"], ["[draft]"], [], ["NA"]]
    assert labels(read(saved(cells))) == expected
    assert read("user,item\nu,[dbo].[a]\n").ones == {"u": {"[dbo].[a]"}}
    assert read("user,item\nu,{A-1}\nu,{B-2}\n").ones == {"u": {"{A-1}", "{B-2}"}}


def test_a_tuple_may_be_one_id(read):
    text = 'user,item\nu,"(1, 2)"\nu,"(1, 3)"\n'
    with pytest.raises(InputError, match="--format pairs"):
        read(text)
    assert read(text, format="pairs").ones == {"u": {"(1, 2)", "(1, 3)"}}
