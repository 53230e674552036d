"""pandas DataFrames and Arrow tables keep their names."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from sparkbmf import BooleanMF, load
from sparkbmf.errors import InputError

WIDE = pd.DataFrame({"tea": [1, 1, 0, 0], "beer": [0, 0, 1, 0], "milk": [1, 1, 0, 0]})
LISTS = [["tea", "milk"], ["milk", "tea"], ["beer"], []]
CELLS = {
    "row": ["b", "a", "a", "b", "c", "d"],
    "col": ["tea", "tea", "milk", "milk", "beer", "tea"],
    "value": [1, 1, 1, 1, 1, 0],
}
FORMS = {
    "integers": WIDE,
    "Booleans": WIDE.astype(bool),
    "nullable": WIDE.astype("boolean"),
    "sparse": WIDE.astype(pd.SparseDtype(int, 0)),
    "with row ids": WIDE.assign(row=list("zyxw")),
    "Arrow": pa.table(WIDE),
    "lists": pd.DataFrame({"row": [9, 8, 7, 6], "labels": LISTS}),
    "Series": pd.Series(LISTS),
    "Arrow lists": pa.table({"cols": LISTS}),
    "cells": pd.DataFrame(CELLS).astype({"col": "category"}),
    "cells in capitals": pd.DataFrame(CELLS).rename(columns=str.upper),
    "cells with an index": pd.DataFrame(CELLS).set_index("row"),
    "cells with two indexes": pd.DataFrame(CELLS).set_index(["row", "col"]),
    "categories": WIDE.astype("category"),
    "Arrow with pandas' index": pa.Table.from_pandas(WIDE.set_axis([7, 3, 9, 4])),
    "Arrow cells": pa.table(CELLS),
}


def named_patterns(model):
    return [set(model.columns_[pattern]) for pattern in model.components_.toarray()]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_named_patterns(form):
    model = BooleanMF(rank=2)
    factors = model.fit_transform(FORMS[form])
    assert named_patterns(model) == [{"tea", "milk"}, {"beer"}]
    assert factors.toarray().tolist() == [[1, 0], [1, 0], [0, 1], [0, 0]]


def test_components_line_up_with_the_frame():
    model = BooleanMF(rank=2).fit(WIDE)
    assert list(model.columns_) == list(WIDE.columns)
    assert (model.inverse_transform(model.transform(WIDE)).toarray() == WIDE.to_numpy()).all()


def test_new_columns_are_matched_by_name(cli, tmp_path):
    BooleanMF(rank=2).fit(WIDE).save(tmp_path / "model")
    model = load(tmp_path / "model")
    shuffled = WIDE[["milk", "beer", "tea"]].assign(coffee=1)
    assert (model.transform(shuffled) != model.transform(WIDE)).nnz == 0
    shuffled.to_csv(tmp_path / "new.csv")
    status, summary, _ = cli("transform", tmp_path / "model", tmp_path / "new.csv", tmp_path / "u")
    assert (status, summary.startswith("Error 0 on 5 ones")) == (0, True)


@pytest.mark.parametrize(
    ("names", "expected"),
    [(["row", "boat"], ["row", "boat"]), ([False, True], ["False", "True"]), ([2**63, 1], None)],
)
def test_any_name_may_be_a_column(names, expected):
    model = BooleanMF(rank=2).fit(WIDE[["tea", "beer"]].set_axis(names, axis=1))
    assert model.columns_.tolist() == (expected or names)


def test_there_is_no_score_for_columns_that_the_model_does_not_know():
    with pytest.raises(InputError, match="knows none"):
        BooleanMF(rank=2).fit(WIDE).score(WIDE.rename(columns=str.upper))


def test_masked_cells_are_unknown():
    model = BooleanMF(rank=1).fit(np.ma.masked_equal([[1, 1], [1, 1], [1, 9]], 9))
    assert (model.error_, model.manifest_["input"]["unknown"]) == (0, 1)


@pytest.mark.parametrize("missing", [np.nan, None, pd.NA])
def test_missing_values_are_unknown(missing):
    model = BooleanMF(rank=1).fit(pd.DataFrame({"a": [1, 1, 1], "b": [1, 1, missing]}))
    assert (model.error_, model.manifest_["input"]["unknown"]) == (0, 1)


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (WIDE.assign(name=list("abcd")), "field 'name' holds string"),
        (WIDE.assign(tea=[1, "x", 0, 0]), "field 'tea' holds values of mixed types"),
        (WIDE.assign(tea=[1, 3, 0, 0]), "row 1, column 'tea'"),
        (WIDE.set_axis(["a", "b", "a"], axis=1), "more than one field is named 'a'"),
        (WIDE.head(0), "no rows"),
        (pd.DataFrame(CELLS).rename(columns={"value": "kept"}), "'kept' holds 0 and 1"),
        (pd.DataFrame({"tags": LISTS}), "'labels' if it lists"),
        (pd.Series(["tea", "milk"]), "get_dummies"),
        (LISTS, "pandas.Series"),
    ],
)
def test_refusals(frame, cause):
    with pytest.raises(InputError, match=cause):
        BooleanMF(rank=1).fit(frame)
