import bz2
import gzip
import io
import lzma
import re
import zipfile

import pyarrow as pa
import pytest

from sparkbmf.errors import InputError

PAIRS = "row,col\nann,read\nann,write\n007,read\n7,NA\n"
PAIRS_ONES = {"ann": {"read", "write"}, "007": {"read"}, "7": {"NA"}}
TABLE = "row,red,green,blue\nann,1,0,1\nbob,0,0,0\n007,0,,1\n"
LISTS = "row,labels\nann,read|write\nbob,\n007,read\n"


def each_line(text, change):
    return "".join(change(line) + "\n" for line in text.splitlines())


def each_cell(text, change, joint=","):
    return each_line(text, lambda line: joint.join(map(change, line.split(","))))


def commas(text):
    return "," * text.splitlines()[0].count(",")


AS_SAVED = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "no last line feed": lambda text: text[:-1],
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "lines of spaces": lambda text: text.replace("\n", "\n  \n"),
    "padded": lambda text: each_cell(text, lambda cell: f" {cell}\xa0 "),
    "quoted": lambda text: each_cell(text, lambda cell: f'"{cell}"'),
    "quoted and padded": lambda text: each_cell(text, lambda cell: f'"{cell}"', ", "),
    "title": lambda text: "Access report\n" + text,
    "title with a comma": lambda text: "Access report, as of last week\n\n" + text,
    "title like a header": lambda text: "Access, all groups\n" + text,
    "padded title": lambda text: f"Access{commas(text)}\n{commas(text)}\n{text}",
    "comments": lambda text: "# Exported: today\n# Source: a, b\n" + text,
    "excel hint": lambda text: "sep=;\n" + text.replace(",", ";"),
    "capital": lambda text: text.replace("row,", "Row,", 1),
    "trailing separator": lambda text: each_line(text, lambda line: line + ","),
    "separator rows": lambda text: text + f"{commas(text)}\n" * 2,
    "reversed": lambda text: each_line(text, lambda line: ",".join(line.split(",")[::-1])),
    "repeated header": lambda text: text + text.splitlines()[0],
}


@pytest.mark.parametrize("chunk", [None, 8])
@pytest.mark.parametrize("text", [PAIRS, TABLE, LISTS], ids=["pairs", "table", "lists"])
@pytest.mark.parametrize("change", AS_SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, text, change, chunk):
    clean, saved = read(text), read(AS_SAVED[change](text), chunk=chunk)
    assert (saved.ones, saved.unknown) == (clean.ones, clean.unknown)
    assert set(saved.columns or []) == set(clean.columns or [])


def test_ids_stay_text(read):
    content = read(PAIRS)
    assert content.ones == PAIRS_ONES
    assert content.description == (
        "pairs (comma-separated, with a header, data from line 2; rows: field 'row'; "
        "columns: field 'col')"
    )


def test_accents_are_one_id_however_they_were_saved(read):
    assert read("row,col\na,caf\xe9\nb,cafe\u0301\n").ones == {"a": {"café"}, "b": {"café"}}


@pytest.mark.parametrize(
    ("text", "ones"),
    [
        ("1,2\n3,4\n", {"1": {"2"}, "3": {"4"}}),
        ("   1     2\n  30     2\n", {"1": {"2"}, "30": {"2"}}),
        ("# a graph\n1\t2\n3\t2\n", {"1": {"2"}, "3": {"2"}}),
        ("% a graph\n1 2\n% more\n3 2\n", {"1": {"2"}, "3": {"2"}}),
        ("NA,5\n007,6\n", {"NA": {"5"}, "007": {"6"}}),
        ("ann,read\nbob,read\n", {"ann": {"read"}, "bob": {"read"}}),
        ("#python,t1\n#rust,t2\n", {"#python": {"t1"}, "#rust": {"t2"}}),
        ("UserID,Product Name\nann,ice tea\n", {"ann": {"ice tea"}}),
        ("item,user\ntea,ann\n", {"ann": {"tea"}}),
        ("kunde,ware\n1,17\n2,17\n", {"1": {"17"}, "2": {"17"}}),
        ("row,col\n0,1\n1,0\n", {"0": {"1"}, "1": {"0"}}),
        ("row,col,Remarks\na,x,seen\n", {"a": {"x"}}),
        ('row,col,Remarks\na,x,"two\nlines"\nb,y,\n', {"a": {"x"}, "b": {"y"}}),
        ('row,col\na,5" disk\nb,"x, y"\n', {"a": {'5" disk'}, "b": {"x, y"}}),
        ("Who,What\nrow,col\na,x\n", {"a": {"x"}}),
        ("row,col,granted\na,x,yes\nb,x,no\n", {"a": {"x"}, "b": set()}),
        (",row,col\n0,a,x\n1,b,x\n", {"a": {"x"}, "b": {"x"}}),
        ("item_id,tag\n4,old\n", {"4": {"old"}}),
        ("5 7 1\n5 8 0\n6 7 1\n", {"5": {"7"}, "6": {"7"}}),
    ],
)
def test_pairs(read, text, ones):
    assert read(text, "data.txt").ones == ones


def test_pairs_keep_their_values(read):
    content = read("row;col;value\na;x;TRUE\na;y;0\nb;x;\nb;y;0,37\n")
    assert content.table["value"].to_pylist() == [1, 0, None, 0.37]


@pytest.mark.parametrize(
    "text",
    [
        'row,labels\n1,"a,b"\n2,b\n3,\n',
        "row,cols\n1,a;b\n2,b\n3,\n",
        "row\ttags\n1\ta b\n2\tb\n3\t\n",
        "1,a|b\n2,b\n3,\n",
        "movieId,title,genres\n1,Up,a|b\n2,It,b\n3,Us,\n",
        ",row,labels\n0,1,a|b\n1,2,b\n2,3,\n",
        "row,labels\n1,a,b\n2,b\n3\n",
        "row,labels\n1,\"['a', 'b']\"\n2,['b']\n3,[]\n",
        'row\tlabels\n1\t["a","b"]\n2\t["b"]\n3\t[]\n',
        'row,labels\n1,"{a,b}"\n2,{b}\n3,{}\n',
    ],
)
def test_lists(read, text):
    content = read(text)
    assert (content.ones, content.features) == ({"1": {"a", "b"}, "2": {"b"}, "3": set()}, None)


def test_a_quoted_label_may_hold_the_separator(read):
    assert read("row;labels\n1;['a, b', 'c']\n").ones == {"1": {"a, b", "c"}}


def test_lists_with_unknown_labels_and_features(read):
    content = read("id,age,height,labels,unknown\na,30,1.5,x|y,z\nb,40,2,,x|z\n")
    assert content.ones == {"a": {"x", "y"}, "b": set()}
    assert content.unknown == {"a": {"z"}, "b": {"x", "z"}}
    assert (content.features, content.feature_names) == ([[30, 1.5], [40, 2]], ["age", "height"])


@pytest.mark.parametrize("chunk", [None, 2])
def test_transactions_keep_empty_rows_but_not_trailing_blank_lines(read, chunk):
    content = read("\n1 2 3 \r\n\n\n007 2\n\n\n", "baskets.dat", chunk=chunk)
    assert content.ones == {0: set(), 1: {"1", "2", "3"}, 2: set(), 3: set(), 4: {"007", "2"}}


@pytest.mark.parametrize("padded", [False, True])
def test_baskets_in_a_csv_file(read, padded):
    baskets = [["milk", "rye bread", "jam"], ["milk"], ["jam", "tea"], ["tea", "a", "b", "c"]]
    text = "".join(",".join(b + [""] * (4 - len(b)) * padded) + "\n" for b in baskets)
    assert read(text).ones == dict(enumerate(map(set, baskets)))


@pytest.mark.parametrize(
    ("one", "zero", "unknown"),
    [("1", "0", ""), ("1.0", "0.0", "nan"), ("TRUE", "FALSE", "NA"), ("yes", "No", "?")],
)
def test_table_values(read, one, zero, unknown):
    content = read(f"{one},{zero},{zero}\n{zero},{zero},{zero}\n{unknown},{one},{zero}\n")
    assert content.ones == {0: {0}, 1: set(), 2: {1}}
    assert (content.unknown, content.columns) == ({2: {0}}, [0, 1, 2])


@pytest.mark.parametrize(
    ("text", "ones"),
    [
        (",0,1,2\n0,1,0,0\n1,0,0,1\n", {"0": {"0"}, "1": {"2"}}),
        ("0,1,2\n1,0,0\n0,0,1\n", {0: {"0"}, 1: {"2"}}),
        ("user,101,205\n8,1,0\n9,0,1\n", {"8": {"101"}, "9": {"205"}}),
        ('"a" "b c"\n"r1" 1 0\n"r2" 0 1\n', {"r1": {"a"}, "r2": {"b c"}}),
        ("row,a,b,Remarks\nr,1,0,seen\ns,0,1,seen\n", {"r": {"a"}, "s": {"b"}}),
        ("x,y\nTRUE,FALSE\nFALSE,TRUE\n", {0: {"x"}, 1: {"y"}}),
        ("name,item,tags\nann,1,0\nbob,0,1\n", {"ann": {"item"}, "bob": {"tags"}}),
    ],
)
def test_table_names(read, text, ones):
    assert read(text).ones == ones


def test_a_table_of_numbers_is_features_or_is_thresholded(read):
    text = "id,a,b,class\nr,0.5,2,cat\ns,0.25,0,dog\n"
    content = read(text, need="features")
    assert (content.features, content.feature_names) == ([[0.5, 2], [0.25, 0]], ["a", "b"])
    assert content.table["class"].to_pylist() == ["cat", "dog"]
    numbers = "a,b,c\n0.5,2,0.1\n0.25,0,0.7\n"
    assert read(numbers, threshold=0.5).ones == {0: {"a", "b"}, 1: {"c"}}


def test_categories_are_one_hot_coded_when_asked(read):
    content = read("left,y,n\nleft,?,y\nright,n,y\n", format="categories")
    assert content.columns == ["1=left", "1=right", "2=n", "2=y", "3=n", "3=y"]
    assert content.ones[1] == {"1=left", "3=y"}
    assert content.unknown == {1: {"2=n", "2=y"}}


@pytest.mark.parametrize(
    ("text", "option", "value", "ones"),
    [
        ("0,1\n1,1\n", "format", "pairs", {"0": {"1"}, "1": {"1"}}),
        ("0,1\n1,1\n", "format", "table", {0: {1}, 1: {0, 1}}),
        ("5,1,1\n6,1,0\n", "format", "pairs", {"5": {"1"}, "6": set()}),
        ("u a b\nv c\n", "format", "lists", {"u": {"a", "b"}, "v": {"c"}}),
        ("u a b\nv c\n", "format", "transactions", {0: {"u", "a", "b"}, 1: {"v", "c"}}),
        ('u1,"Lee, A"\nu2,"Kim, B"\n', "format", "pairs", {"u1": {"Lee, A"}, "u2": {"Kim, B"}}),
        ("wer,was\nann,tea\n", "header", "yes", {"ann": {"tea"}}),
        ("wer,was\nann,tea\n", "header", "no", {"wer": {"was"}, "ann": {"tea"}}),
        ("a,b;1\nc,d;2\n", "delimiter", ";", {"a,b": {"1"}, "c,d": {"2"}}),
        ("row,labels\n1,New York\n", "list_separator", "space", {"1": {"New", "York"}}),
        ("row,labels\n1,New York\n", "list_separator", ",", {"1": {"New York"}}),
        ("a,b,c\n1,,\n,1,1\n", "blank", "zero", {0: {"a"}, 1: {"b", "c"}}),
    ],
)
def test_a_file_with_two_readings_names_the_option_that_decides(read, text, option, value, ones):
    with pytest.raises(InputError, match="--" + option.replace("_", "-")):
        read(text)
    assert read(text, **{option: value}).ones == ones


LONG_TABLE = "a,b,c\n" + "1,0,1\n" * 1500


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "holds no rows"),
        ("row,col\n", "a header, but no rows"),
        ("row,col\na,x\n\nb,\n", "Line 4, field 'col' is blank"),
        ("row,col\na,x\nb,y,z\nc,x\n", "2 fields on line 3 ('b', 'y', 'z'), but has 3"),
        ('row,col\na,"x\nb,y\n', "Line 2 opens a quote that is never closed"),
        ("row,col,value\na,x,maybe\n", "Line 2, field 'value' holds 'maybe'"),
        ("row;col;value\na;x;1,234\n", "Line 2, field 'value' holds '1,234'"),
        (LONG_TABLE + "\n1,2,0\n", "Line 1503, field 'b' holds 2"),
        ("a,b,c\n2,0,1\n" + "1,0,1\n" * 9, "Line 2, field 'a' holds 2"),
        (LONG_TABLE + '1,0,"1\n', "Line 1502 opens a quote"),
        (LONG_TABLE + "1,0\n", "3 fields on line 1502"),
        (TABLE + "ann,0,0,1\n", "'ann' is on several lines"),
        ("row,a,a\nr,1,0\n", "names 2 fields 'a'"),
        ("item,value\ntea,1\nrum,0\n", "no field for the row ids"),
        ("row,a,b,c\n-,-,-,-\nr,1,0,1\ns,0,0,1\n", "Line 2, field 'a' holds '-'"),
        ("left,y,n,y\nleft,n,n,y\n", "--format categories"),
        ("196 242 3 881250949\n186 302 3 891717742\n", "--format pairs"),
        ("row,col\nzoë,x\n".encode("cp1252"), "--encoding"),
        (PAIRS.encode("utf-16"), "--encoding"),
        (PAIRS.encode("utf-16-le"), "--encoding utf-16-le"),
    ],
    ids=lambda value: repr(value[-25:]),
)
def test_refusals_name_the_file_and_the_cause(read, content, cause):
    with pytest.raises(InputError, match=r"data\.csv.*" + re.escape(cause)):
        read(content, need="ones")


@pytest.mark.parametrize("pair", [("tea", "Tea."), ("12", "12.0"), ("o'neil", "o\u2019neil")])
def test_ids_that_look_alike_are_kept_apart_with_a_warning(read, caplog, pair):
    assert read("row,col\na,{}\na,{}\n".format(*pair)).ones == {"a": set(pair)}
    assert "{!r} and {!r} look alike".format(*pair) in caplog.text


@pytest.mark.parametrize("text", ["labels\n\na|b\nb\n", 'Labels\n""\n"a,b"\nb\n', "cols\n\na;b\nb"])
def test_lists_without_row_ids(read, text):
    assert read(text).ones == {0: set(), 1: {"a", "b"}, 2: {"b"}}


def test_baskets_below_what_may_be_a_header(read):
    text = "first,second,third\n" + "a\na,b\nb,c,a\n" * 5
    with pytest.raises(InputError, match="--header"):
        read(text)
    assert read(text, header="yes").ones[1] == {"a", "b"}


def test_the_only_field_of_words_among_features_is_the_class(read):
    content = read("gene,b,species\n0.5,2,cat\n0.25,3,cat\n", need="features")
    assert content.features == [[0.5, 2], [0.25, 3]]
    assert content.table["species"].to_pylist() == ["cat", "cat"]


def test_another_encoding(read):
    assert read(PAIRS.encode("utf-16"), encoding="utf-16").ones == PAIRS_ONES


def zipped(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("data.csv", data)
    return buffer.getvalue()


COMPRESSORS = {
    "gz": gzip.compress,
    "BZ2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "zip": zipped,
}


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_files_are_read_and_truncated_ones_refused(read, suffix):
    data = COMPRESSORS[suffix](PAIRS.encode())
    assert read(data, f"data.csv.{suffix}").ones == PAIRS_ONES
    with pytest.raises(InputError, match="Is the file complete"):
        read(data[:-9], f"data.csv.{suffix}")
