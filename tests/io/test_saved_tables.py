"""Parquet as pandas, Spark and table formats really save it."""

import pandas as pd
import pytest

from sparkbmf.errors import InputError
from sparkbmf.io.sources import InputOptions, open_input
from tests.matrices import content, load, write

CELLS = {"row": [1, 1, 2], "col": ["a", "b", "a"]}


def test_field_names_match_in_any_case(engine, tmp_path):
    cells = write(tmp_path / "cells", {"ROW": [1, 1], "Col": ["a", "b"], "Value": [1, 0]})
    assert content(load(engine, cells)) == {1: ["a"]}
    lists = write(tmp_path / "lists", {"Row": [5], "Labels": [["a"]], "Unknown": [["b"]]})
    assert content(load(engine, lists), "unknown") == {5: ["b"]}


@pytest.mark.parametrize("flags", [[True, False, True], [1, 0, 1], [1, 0, float("nan")]])
def test_a_spare_field_of_0_and_1_needs_a_decision(engine, tmp_path, flags):
    path = write(tmp_path / "cells", CELLS | {"at": [0, 1, 7], "granted": flags})
    with pytest.raises(InputError, match=r"'granted' holds 0 and 1.*--value-field none"):
        load(engine, path)
    assert content(load(engine, path, value_field="granted"))[1] == ["a"]
    assert content(load(engine, path, value_field="none"))[1] == ["a", "b"]


def test_fields_that_are_not_read_may_differ_between_parts(engine, tmp_path):
    frame = pd.DataFrame(CELLS | {"note": list("xyz"), "at": [5, 6, 7]})
    frame.head(1).drop(columns="note").to_parquet(tmp_path / "a.parquet")
    frame.tail(2).set_axis([1, 0]).to_parquet(tmp_path / "b.parquet", index=True)
    assert content(load(engine, tmp_path)) == {1: ["a", "b"], 2: ["a"]}


def test_row_ids_that_pandas_left_out_are_not_replaced_by_numbers(engine, tmp_path):
    frame = pd.DataFrame({"labels": [["a"], ["b"], ["c"]]}).rename_axis("row")
    frame.to_parquet(tmp_path / "whole")
    assert content(load(engine, tmp_path / "whole")) == {0: ["a"], 1: ["b"], 2: ["c"]}
    frame.iloc[2:].to_parquet(tmp_path / "range")
    with pytest.raises(InputError, match=r"index=True"):
        load(engine, tmp_path / "range")
    frame.iloc[2:].to_parquet(tmp_path / "stored", index=True)
    assert content(load(engine, tmp_path / "stored")) == {2: ["c"]}


@pytest.mark.parametrize(
    "ids",
    [[7, -12], ["007", "7", "0x10"], ["é%20", "a+b c", "x/y=z"], ["1d", "2f"], ["2024-01-02"]],
    ids=str,
)
def test_ids_in_folder_names_keep_their_values(engine, tmp_path, ids):
    pd.DataFrame({"row": ids, "col": 0}).to_parquet(tmp_path / "t", partition_cols=["row"])
    assert content(load(engine, tmp_path / "t")) == {id: [0] for id in ids}


def test_values_in_folder_names_count_but_not_folders_above_the_input(engine, tmp_path):
    path = tmp_path / "row=9" / "a table"
    frame = pd.DataFrame(CELLS | {"value": [True, False, True], "_day": 3})
    frame.to_parquet(path, partition_cols=["_day", "value"])
    assert content(load(engine, path)) == {1: ["a"], 2: ["a"]}
    (lists := tmp_path / "row=9" / "lists" / "later").mkdir(parents=True)
    write(lists / "part.parquet", {"cols": [["a"]]})
    assert content(load(engine, lists.parent)) == {0: ["a"]}


def test_the_folder_of_a_delta_table_is_refused(engine, tmp_path):
    write(tmp_path / "part-0.parquet", CELLS)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match=r"Delta table.*--table"):
        open_input(engine, str(tmp_path), InputOptions())


def test_options_name_what_a_field_must_be(engine, tmp_path):
    path = write(tmp_path / "cells", {"row": [1], "labels": ["a"]})
    assert content(load(engine, path, col_field="labels")) == {1: ["a"]}
    lists = write(tmp_path / "named", {"row": [7, 7], "cols": [[1], [2]]})
    assert content(load(engine, lists, row_field="none")) == {0: [1], 1: [2]}
    with pytest.raises(InputError, match="a threshold needs values"):
        load(engine, write(tmp_path / "lists", {"cols": [[1]]}), threshold=0.5)


@pytest.mark.parametrize(
    ("name", "fields", "cause"),
    [("at-10:00.parquet", {}, "colon.*at-10:00.parquet"), ("t", {"Col": [1] * 3}, "ignores case")],
)
def test_what_only_spark_cannot_read_is_named(spark, tmp_path, name, fields, cause):
    from sparkbmf.engine.spark import SparkEngine

    with SparkEngine(spark) as engine, pytest.raises(InputError, match=cause):
        load(engine, write(tmp_path / name, CELLS | fields))
