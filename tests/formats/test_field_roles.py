"""Which field of a delimited file holds the values, the ids and the features."""

import re

import pytest

from sparkbmf.errors import InputError

GRANTS = [("ann", "read"), ("ann", "write"), ("bob", "read")]
ALL = {"ann": {"read", "write"}, "bob": {"read"}}
FIRST_ONLY = {"ann": {"read"}, "bob": set()}


def grants(header, line, spare="   "):
    """Three grants, with each line's number as {n} and its cell of `spare` as {x}."""
    cells = enumerate(zip(GRANTS, spare, strict=True))
    lines = [line.format(n=n, u=u, p=p, x=x) for n, ((u, p), x) in cells]
    return "\n".join([header, *lines, ""])


def first_option(error):
    return re.search(r"--[a-z-]+", str(error.value))[0]


@pytest.mark.parametrize("ids", ["user,permission", "row,col", "wer,was"])
@pytest.mark.parametrize("name", ["is_deleted", "not_granted"])
@pytest.mark.parametrize("spare", [("true", "false", "false"), "100", "ynn"])
def test_a_flag_of_unknown_meaning_is_asked_about(read, ids, name, spare):
    text = grants(f"{ids},{name}", "{u},{p},{x}", spare)
    with pytest.raises(InputError, match=f"--value-field '{name}'.*--value-field none"):
        read(text)
    assert read(text, value_field="none").ones == ALL
    assert read(text, value_field=name).ones == FIRST_ONLY


@pytest.mark.parametrize("spare", [("yes", "no", "maybe"), ("yes", "", ""), "000"])
def test_an_untidy_flag_is_asked_about(read, spare):
    with pytest.raises(InputError, match="--value-field none"):
        read(grants("user,item,flag", "{u},{p},{x}", spare))


@pytest.mark.parametrize("name", ["value", "Rating", "play_count", "granted", "has_access"])
def test_a_fitting_name_gives_the_values_unless_there_are_to_be_none(read, name):
    text = grants(f"user,item,is_new,{name}", "{u},{p},0,{x}", "100")
    assert read(text).ones == FIRST_ONLY
    assert read(text, value_field="none").ones == ALL


def test_no_values_without_a_header(read):
    assert read("1,5,0\n1,6,3\n", value_field="none").ones == {"1": {"5", "6"}}


@pytest.mark.parametrize("spare", [("", "n/a", ""), "111", ("n/a", "seen", ""), "372"])
def test_a_spare_field_that_is_no_flag_is_ignored(read, spare):
    content = read(grants("user,item,notes", "{u},{p},{x}", spare))
    assert (content.ones, content.unknown) == (ALL, {})


@pytest.mark.parametrize("top", ["1", ""])
def test_a_flag_that_shows_only_below_the_top(read, top):
    text = "user,item,flag\n" + "".join(f"u{i},a,{top}\n" for i in range(1200)) + "z,a,0\n"
    with pytest.raises(InputError, match="--value-field none"):
        read(text, chunk=2000)


def test_values_that_are_all_unknown_are_refused(read):
    with pytest.raises(InputError, match=r"only unknowns.*--value-field none"):
        read(grants("user,item,rating", "{u},{p},{x}", ("", "n/a", "")))


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("id,post_id,tag_id", "{n},{u},{p}"),
        ("id,user,permission", "{n},{u},{p}"),
        ("user_id,item_id,ID", "{u},{p},{n}"),
        ("id,user_id,item_id,created_at", "k{n},{u},{p},2024-01-0{n}"),
        ("index,user,item", "{n},{u},{p}"),
        ("user_id,item_id,item_name", "{u},{p},The {p}"),
        ("User Name,User ID,Item", "Dr {u},{u},{p}"),
        ("id,name,permission", "{u},Dr {u},{p}"),
        (",host,port", "{n},{u},{p}"),
        (",post_id,tag_id", "{n},{u},{p}"),
        (",Unnamed: 0,host,port", "{n},{n},{u},{p}"),
        (",host,port,value", "{n},{u},{p},1"),
    ],
)
def test_keys_and_captions_are_not_ids(read, header, line):
    assert read(grants(header, line), need="ones").ones == ALL


@pytest.mark.parametrize("header", [",host,port", "id,post_id,tag_id", "id,user,item"])
def test_numbers_beside_a_key_are_ids(read, header):
    text = f"{header}\n0,7,80\n1,7,443\n2,8,80\n"
    assert read(text, need="ones").ones == {"7": {"80", "443"}, "8": {"80"}}


@pytest.mark.parametrize(
    "header",
    ["id,host,port", "id,host,permission", "grant_id,host,role", "order_id,customer_id,product_id"],
)
@pytest.mark.parametrize("col", ["", "p"])
def test_where_the_ids_are_in_doubt_the_first_advice_is_to_name_them(read, header, col):
    text = f"{header}\n1,7,{col}80\n2,7,{col}443\n3,8,{col}80\n"
    with pytest.raises(InputError) as error:
        read(text, need="ones")
    assert first_option(error) == "--row-field"
    _, row_field, col_field = header.split(",")
    content = read(text, need="ones", row_field=row_field, col_field=col_field)
    assert content.ones == {"7": {f"{col}80", f"{col}443"}, "8": {f"{col}80"}}


def test_an_index_that_repeats_is_asked_about(read):
    text = ",host,port\n0,a,80\n1,a,22\n0,b,80\n"
    with pytest.raises(InputError) as error:
        read(text)
    assert first_option(error) == "--row-field"
    assert read(text, row_field="host", col_field="port").ones == {"a": {"80", "22"}, "b": {"80"}}


def test_a_key_may_be_chosen_as_the_row(read):
    content = read(grants("id,host,permission", "{n},{u},{p}"), row_field="id")
    assert content.ones == {"0": {"read"}, "1": {"write"}, "2": {"read"}}


@pytest.mark.parametrize("last", ["labels", "class"])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("body_mass_index", [21.5, 30.25, 19]),
        ("sort_order", [3, 3, 5]),
        ("index", [0.5, 0.25, 2]),
        ("is_member", [1, 0, 1]),
    ],
)
def test_a_feature_named_like_an_id_stays_a_feature(read, name, values, last):
    lines = [f"{30 + i},{value},x\n" for i, value in enumerate(values)]
    text = f"age,{name},{last}\n" + "".join(lines)
    content = read(text, need="features")
    assert content.features == [[30 + i, value] for i, value in enumerate(values)]
    assert list(content.ones) == [0, 1, 2]


@pytest.mark.parametrize(
    ("text", "features"),
    [
        ("age,income_per_person,labels\n30,900,x\n40,750,y\n", [[30, 900], [40, 750]]),
        ("age,income_per_person\n30,900\n40,750\n", [[30, 900], [40, 750]]),
        ("order,age,labels\n2,30,x\n2,40,y\n", [[2, 30], [2, 40]]),
        ("sex,age,labels\nmale,30,x\nmale,40,y\n", [[30], [40]]),
        ("age,labels\n30,x\n40,y\n", [[30], [40]]),
    ],
)
def test_a_field_that_could_be_ids_or_data_is_asked_about(read, text, features):
    with pytest.raises(InputError, match="--row-field none"):
        read(text, need="features")
    assert read(text, need="features", row_field="none").features == features


@pytest.mark.parametrize(
    "text",
    [
        "sample_index,age,labels\n7,30,x\n8,40,y\n",
        "age,Patient No,labels\n30,7,x\n40,8,y\n",
        "id,name,age,labels\n7,ann,30,x\n8,bob,40,y\n",
        ",user,age,labels\n0,7,30,x\n1,8,40,y\n",
        "Unnamed: 0,age,sex,labels,notes\n7,30,male,x,\n8,40,male,y,seen\n",
        ",user,age\n0,7,30\n1,8,40\n",
    ],
)
def test_row_ids_are_not_features(read, text):
    content = read(text, need="features")
    assert (list(content.ones), content.features) == (["7", "8"], [[30], [40]])


@pytest.mark.parametrize("last", ["labels", "class"])
@pytest.mark.parametrize("field", [0, 1])
@pytest.mark.parametrize("stray", ["-", "12 kg", "#DIV/0!"])
def test_a_stray_cell_in_a_feature_is_refused(read, field, stray, last):
    rows = [[str(i + 0.5), str(i % 2), "x"] for i in range(400)]
    rows[200][field] = stray
    text = f"a,b,{last}\n" + "".join(",".join(row) + "\n" for row in rows)
    with pytest.raises(InputError, match=f"Line 202, field '{'ab'[field]}'.*neither a number"):
        read(text, need="features")


@pytest.mark.parametrize("cell", ['"1,200"', "$5", "12%"])
def test_a_feature_of_formatted_numbers_is_refused(read, cell):
    with pytest.raises(InputError, match="Line 2, field 'b'"):
        read(f"a,b,labels\n1.5,{cell},x\n2.5,{cell},y\n", need="features")
