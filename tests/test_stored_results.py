"""Results that released versions wrote must keep opening. Never write `stored/` again.

Each folder there is a format version: a model of each kind, the rows that they were fitted on, and
what that version's `transform` or `predict` made of those rows.
"""

import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import sparkbmf
from sparkbmf.io.results import FORMAT_VERSION

STORED = Path(__file__).parent / "stored"
COMMANDS = {"boolean": "transform", "factors": "predict", "glocal": "predict", "nmf": "transform"}


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("kind", COMMANDS)
def test_a_stored_model_gives_its_stored_answers(cli, tmp_path, version, kind):
    stored, out = STORED / str(version), tmp_path / "out"
    model = shutil.copytree(stored / kind, tmp_path / "model")
    assert sparkbmf.load(model).manifest_["model"] == kind
    assert cli("report", model)[0] == 0
    assert cli(COMMANDS[kind], model, stored / "rows.parquet", out)[0] == 0

    found = pq.read_table(out if COMMANDS[kind] == "predict" else out / "row_factors")
    expected = pq.read_table(stored / f"{kind}-answers.parquet")
    for name in expected.column_names:
        values = expected[name].to_pylist()
        if name in ("scores", "codes"):
            values = [pytest.approx(line, abs=1e-3) for line in values]
        assert found.sort_by("row")[name].to_pylist() == values
