"""Our own parsers give back what was written, and meet damage with an InputError alone."""

import csv
import io
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from sparkbmf.errors import InputError

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)
chunks = st.sampled_from([None, 1, 16])
names = st.text("ab07 ,;|\"'%{}?#\\é\t", min_size=1, max_size=5).filter(lambda t: t == t.strip())
cells = st.sampled_from([0, 1, None])


def matrices(width):
    return st.lists(st.lists(cells, min_size=width, max_size=width), min_size=1, max_size=6)


def where(matrix, value, columns):
    rows = ({c for c, cell in zip(columns, row, strict=True) if cell == value} for row in matrix)
    return dict(enumerate(rows))


def non_empty(sets):
    return {row: found for row, found in sets.items() if found}


def to_csv(records, delimiter, quoting=csv.QUOTE_MINIMAL):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows(records)
    return text.getvalue()


@quick
@given(
    st.lists(st.tuples(names, names), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    chunks,
)
def test_pairs_round_trip(read, pairs, delimiter, quoting, chunk):
    content = read(to_csv([("row", "col"), *pairs], delimiter, quoting), chunk=chunk)
    assert [(line["row"], line["col"]) for line in content.table.to_pylist()] == pairs


@quick
@given(st.data(), st.lists(names, min_size=3, max_size=5, unique=True), chunks)
def test_tables_round_trip(read, data, columns, chunk):
    matrix = data.draw(matrices(len(columns)))
    records = [["row", *columns], *([i, *row] for i, row in enumerate(matrix))]
    content = read(to_csv(records, ","), chunk=chunk, blank="unknown")
    assert content.columns == columns
    assert {int(row): on for row, on in content.ones.items()} == where(matrix, 1, columns)
    unknown = {int(row): hidden for row, hidden in content.unknown.items()}
    assert unknown == non_empty(where(matrix, None, columns))


@quick
@given(st.lists(st.sets(st.text("ab07é", min_size=1, max_size=3)), max_size=6), chunks)
def test_transactions_round_trip(read, baskets, chunk):
    baskets = [*baskets, {"last"}]
    text = "".join(" ".join(basket) + "\n" for basket in baskets)
    assert read(text, "x.dat", format="transactions", chunk=chunk).ones == dict(enumerate(baskets))


def quote(text):
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


@quick
@given(st.data(), st.lists(names.map("x{}".format), min_size=2, max_size=4, unique=True), chunks)
def test_arff_round_trips(read, data, labels, chunk):
    matrix = data.draw(matrices(len(labels)))
    picks = [data.draw(st.sampled_from(labels)) for _ in matrix]
    lines = [f"@relation 'x -C {len(labels)}'"]
    lines += [f"@attribute {quote(label)} {{0,1}}" for label in labels]
    lines += [f"@attribute pick {{{','.join(map(quote, labels))}}}", "@data"]
    for row, pick in zip(matrix, picks, strict=True):
        values = ["?" if cell is None else str(cell) for cell in row] + [quote(pick)]
        stored = [f"{i} {v}" for i, v in enumerate(values) if v not in ("0", quote(labels[0]))]
        lines.append(data.draw(st.sampled_from([",".join(values), f"{{{','.join(stored)}}}"])))
    content = read("\n".join(lines), "x.arff", chunk=chunk)
    assert content.ones == where(matrix, 1, labels)
    assert content.unknown == non_empty(where(matrix, None, labels))
    assert content.features == [[float(label == pick) for label in labels] for pick in picks]


SAMPLES = [
    ("x.csv", "row,col,value\na,x,1\nb,y,0\n"),
    ("x.csv", "Title\n\nrow;a;b\nr;1;0\ns;;1\n"),
    ("x.csv", "id,f,labels\nr,1,\"['a', 'b']\"\ns,2,[]\n"),
    ("x.csv", "labels\na|b\n\nb\n"),
    ("x.csv", "id,a,b,class\n1,0.5,2,x\n2,3,4,y\n"),
    ("x.txt", "1 0 1\n0 0 1\n"),
    ("x.dat", "1 2 3\n\n4 5\n"),
    ("x.txt", "2 3 2\n0,1 0:1 2:1\n 1:1\n"),
    ("x.svm", "0,1 1:1 2:1\n1 1:1\n"),
    ("x.arff", "@relation '-C 1'\n@attribute a {0,1}\n@attribute b {x,y}\n@data\n{0 1}\n0,y\n"),
]
edits = st.tuples(
    st.integers(0, 90), st.integers(0, 6), st.text("019,;: \t\n\"'{}%#?-.e", max_size=3)
)
formats = st.sampled_from(["auto"] * 4 + ["pairs", "lists", "table", "categories", "transactions"])
needs = st.sampled_from(["auto", "ones", "features"])


@settings(quick, max_examples=600)
@given(st.sampled_from(SAMPLES), st.lists(edits, min_size=1, max_size=3), formats, needs)
def test_a_damaged_file_is_read_or_refused(read, sample, damage, format, need):
    name, text = sample
    for position, length, insert in damage:
        position %= len(text) + 1
        text = text[:position] + insert + text[position + length :]
    with suppress(InputError):
        assert read(text, name, need, format=format).table.num_rows > 0
