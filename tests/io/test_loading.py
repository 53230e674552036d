import pyarrow as pa
import pytest

from sparkbmf.blocks.layout import Layout
from sparkbmf.boolean import BooleanOptions, factorize
from sparkbmf.boolean.model import row_factors_table
from sparkbmf.engine.local import LocalEngine
from sparkbmf.errors import InputError
from sparkbmf.io.loading import load_matrix
from tests.matrices import cells_table, content, load, planted, write


@pytest.mark.parametrize(
    "ids",
    [
        pa.array([1, 4294967297, 10, 10**12, -5]),
        pa.array([2**64 - 1, 2**63, 0], pa.uint64()),
        pa.array([-128, 127], pa.int8()),
        pa.array(["a", "A", "007", "7", "é", ""]),
        pa.array(["x", "y"]).dictionary_encode(),
    ],
    ids=lambda ids: str(ids.type)[:10],
)
def test_ids_keep_their_values(engine, tmp_path, ids):
    engine.fixed_blocks = 2
    matrix = load(engine, write(tmp_path / "cells", {"row": ids, "col": ids}))
    assert content(matrix) == {id: [id] for id in ids.to_pylist()}
    rows = row_factors_table(factorize(matrix, BooleanOptions(1, "mebf"))).to_arrow()["row"]
    assert sorted(rows.to_pylist()) == sorted(ids.to_pylist())
    assert rows.type == ids.type or ids.type == pa.uint64() or pa.types.is_dictionary(ids.type)


def test_large_parts_go_through_the_jvm_to_the_same_matrix(spark, tmp_path, monkeypatch):
    from sparkbmf.engine import spark_parquet
    from sparkbmf.engine.spark import SparkEngine

    monkeypatch.setattr(spark_parquet, "_LARGEST_WHOLE_FILE", 10)
    path = write(tmp_path / "cells", cells_table(planted(50, 20, 3, unknown=0.05)))
    with SparkEngine(spark) as engine:
        assert load(engine, path).fingerprint == load(LocalEngine(), path).fingerprint
        for row in ({"row": [1]}, {}):
            mixed = write(
                tmp_path / f"mixed{len(row)}", row | {"cols": [[2]]}, row | {"labels": [[2]]}
            )
            with pytest.raises(InputError, match=r"part-1.parquet lacks 'cols'"):
                load(engine, mixed)


def test_a_path_is_literal_and_all_parts_below_it_count(engine, tmp_path):
    (tmp_path / "c[1]" / "later").mkdir(parents=True)
    for row, name in enumerate(("c1", "c[1]/a.parquet", "c[1]/later/b.parquet")):
        write(tmp_path / name, {"row": [row], "col": [0]})
    assert content(load(engine, tmp_path / "c[1]")) == {1: [0], 2: [0]}


def test_parts_may_differ_in_how_they_store_text(engine, tmp_path):
    texts = pa.array(["a"]).dictionary_encode(), pa.array(["b"]), pa.array(["c"], pa.large_string())
    parts = ({"row": [row], "col": cols} for row, cols in enumerate(texts))
    matrix = load(engine, write(tmp_path / "parts", *parts))
    assert content(matrix) == {0: ["a"], 1: ["b"], 2: ["c"]}


def test_a_repeated_cell_counts_once(engine, tmp_path):
    part = {"row": [3] * 128, "col": [9] * 128}
    matrix = load(engine, write(tmp_path / "parts", part, part))
    assert (content(matrix), matrix.n_ones) == ({3: [9]}, 1)


def test_ones_zeros_and_unknown_cells(engine, tmp_path):
    cells = {"row": [0, 0, 1, 2], "col": [0, 1, 1, 2], "value": [1, 0, None, float("nan")]}
    matrix = load(engine, write(tmp_path / "cells", cells))
    assert content(matrix) == {0: [0], 1: [], 2: []}
    assert content(matrix, "unknown") == {0: [], 1: [1], 2: [2]}


def test_lists_may_repeat_rows_and_lack_ids(engine, tmp_path):
    lists = {"labels": [["b", "a", "b"], None, []], "unknown": [[], ["c"], None]}
    matrix = load(engine, write(tmp_path / "numbered", lists))
    assert content(matrix) == {0: ["a", "b"], 1: [], 2: []}
    assert content(matrix, "unknown") == {0: [], 1: ["c"], 2: []}
    repeated = write(tmp_path / "repeated", {"a.b": [5, 6, 5], "cols": [[2], [], [1]]})
    assert content(load(engine, repeated, row_field="a.b")) == {5: [1, 2], 6: []}


def test_a_threshold_turns_numbers_into_cells(engine, tmp_path):
    path = write(tmp_path / "cells", {"row": [0, 1], "col": [0, 0], "value": [0.5, 0.37]})
    assert content(load(engine, path, threshold=0.5)) == {0: [0], 1: []}


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([{"row": [1], "col": [0], "value": [0.37]}], r"\(row 1, column 0\) has the value 0.37"),
        ([{"row": [1, None], "col": [0, 0]}], "field 'row' has a null id"),
        ([{"row": [1], "cols": [[0, None]]}], "field 'cols' has a null id"),
        (
            [{"row": ["r"], "col": [4], "value": [value]} for value in (True, False)],
            r"\(row 'r', column 4\) is given both as one and as zero",
        ),
        ([{"row": [1], "cols": [[4]], "unknown": [[4]]}], "both as one and as unknown"),
        ([{"row": [1.5], "col": [0]}], "'row' holds double"),
        ([{"row": [1], "cols": ["a,b"]}], "must hold lists"),
        ([{"row": [1], "col": [0], "value": ["yes"]}], "'value' holds string"),
        (
            [{"user": [1], "item": [0]}],
            "no field 'col' or 'cols' or 'labels'; its fields are 'user'",
        ),
        ([pa.schema({"row": pa.int64(), "col": pa.int64()}).empty_table()], "no rows"),
        ([{"row": [1], "col": [0]}, {"row": ["a"], "col": [0]}], "different types"),
        ([{"row": [1], "col": [0]}, {"row": [2], "col": [0], "value": [1]}], "different fields"),
    ],
)
def test_bad_tables_are_refused_by_name(engine, tmp_path, parts, message):
    with pytest.raises(InputError, match=message):
        load(engine, write(tmp_path / "bad", *parts))


@pytest.mark.parametrize(
    "damage", [lambda whole: whole[:-20], lambda whole: b"row,col\n1,2\n3,4\n"]
)
def test_a_damaged_part_is_named(engine, tmp_path, damage):
    path = write(tmp_path / "parts", *[{"row": [1], "col": [2]}] * 2)
    part = tmp_path / "parts" / "part-1.parquet"
    part.write_bytes(damage(part.read_bytes()))
    with pytest.raises(InputError, match=r"part-1.parquet is not a whole Parquet file"):
        load(engine, path)


def test_a_missing_path_or_field_is_named(engine, tmp_path):
    with pytest.raises(InputError, match="nothing does not exist"):
        load(engine, tmp_path / "nothing")
    with pytest.raises(InputError, match="no field 'score'"):
        load(engine, write(tmp_path / "cells", {"row": [1], "col": [2]}), value_field="score")


def test_columns_can_be_added_or_fixed(engine, tmp_path):
    table = engine.read(write(tmp_path / "lists", {"row": [0, 1], "cols": [[1, 5], [5]]}))
    wider = load_matrix(table, Layout(), all_columns=pa.array([9, 0], pa.int8()))
    assert (wider.columns.to_pylist(), wider.column_ones.tolist()) == ([0, 1, 5, 9], [0, 1, 2, 0])
    fixed = load_matrix(table, Layout(), model_columns=pa.array([1, 2], pa.int32()))
    assert (content(fixed), fixed.ignored_columns, fixed.ignored_ones) == ({0: [1], 1: []}, 1, 2)


def test_the_fingerprint_follows_the_content_alone(engine, tmp_path):
    X = planted(50, 20, 3, unknown=0.05)
    expected = load(LocalEngine(1), write(tmp_path / "sorted", cells_table(X))).fingerprint
    engine.fixed_blocks = 3
    assert load(engine, write(tmp_path / "shuffled", cells_table(X, 1))).fingerprint == expected
    X[[3, 4]] = X[[4, 3]]
    assert load(LocalEngine(), write(tmp_path / "swapped", cells_table(X))).fingerprint != expected
