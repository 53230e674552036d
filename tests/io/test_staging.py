import json
import time
from contextlib import suppress

import pyarrow as pa
import pytest

from sparkbmf.engine.files import LocalFiles
from sparkbmf.engine.saved import SavedModel
from sparkbmf.errors import InputError, JobError
from sparkbmf.io import lock
from sparkbmf.io.results import load_model
from sparkbmf.io.resume import FileCheckpoint
from sparkbmf.io.staging import Staging, save_model

FILES = LocalFiles()


def model(name):
    return SavedModel({"model": name}, {table: pa.table({"x": [name]}) for table in "ab"})


def loaded(path):
    """The name of the model at `path`, which must be one whole model."""
    found = load_model(FILES, str(path))
    assert {table["x"][0].as_py() for table in found.tables.values()} == {found.manifest["model"]}
    return found.manifest["model"]


class Killed(BaseException):
    pass


class Mortal(LocalFiles):
    """Changes nothing more after so many changes, as if the process had been killed."""

    def __init__(self, changes, renames_atomically):
        self.left, self.renames_atomically = changes, renames_atomically
        for name in ("write", "rename", "copy", "delete"):
            setattr(self, name, self._counted(getattr(self, name)))

    def _counted(self, change):
        def counted(*arguments, **named):
            self.left -= 1
            if self.left < 0:
                raise Killed
            return change(*arguments, **named)

        return counted


@pytest.fixture
def quick_locks(monkeypatch):
    monkeypatch.setattr(lock, "RENEWAL_SECONDS", 0.05)
    monkeypatch.setattr(lock, "EXPIRY_SECONDS", 1.0)


@pytest.mark.parametrize("atomic", [True, False], ids=["renames", "object store"])
def test_a_kill_at_any_step_leaves_the_old_result_or_the_new(tmp_path, monkeypatch, atomic):
    monkeypatch.setattr(lock, "_is_dead", lambda holder: True)
    outcomes = []
    for changes in range(40):
        path = tmp_path / str(changes) / "out"
        save_model(FILES, str(path), model("old"))
        for left in (changes, changes // 2):  # the recovery dies too
            with suppress(Killed):
                save_model(Mortal(left, atomic), str(path), model("new"), overwrite=True)
            outcomes.append(loaded(path))
        assert outcomes[-2:] != ["new", "old"]
        save_model(Mortal(999, atomic), str(path), model("last"), overwrite=True)
        assert loaded(path) == "last"
        assert [entry.name for entry in path.parent.iterdir()] == ["out"]
    assert (outcomes[0], outcomes[-2]) == ("old", "new")


def test_what_we_did_not_write_is_never_replaced(tmp_path):
    (tmp_path / "file").write_text("mine")
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "manifest.json").write_text('{"format_version": 1}')
    save_model(FILES, str(tmp_path / "model"), model("old"))
    (tmp_path / "model" / "notes.txt").write_text("mine")
    save_model(FILES, str(tmp_path / "deep"), model("old"))
    (tmp_path / "deep" / "a" / "notes.txt").write_text("mine")
    before = sorted(tmp_path.rglob("*"))
    for name, message in (
        ("file", "not a sparkbmf"),
        ("site", "not a sparkbmf"),
        ("model", "notes"),
        ("deep", "a/notes"),
    ):
        with pytest.raises(InputError, match=message):
            save_model(FILES, str(tmp_path / name), model("new"), overwrite=True)
    assert sorted(tmp_path.rglob("*")) == before


def test_a_result_without_its_manifest_or_from_the_future_does_not_load(tmp_path):
    save_model(FILES, str(tmp_path / "model"), model("old"))
    manifest = tmp_path / "model" / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match="upgrade"):
        loaded(tmp_path / "model")
    manifest.unlink()
    with pytest.raises(InputError, match="no valid manifest"):
        loaded(tmp_path / "model")


def test_a_second_run_is_refused_while_the_first_lives(tmp_path, quick_locks):
    with Staging(FILES, str(tmp_path / "out")) as first:
        with pytest.raises(InputError, match="another run"):
            save_model(FILES, str(tmp_path / "out"), model("second"))
        first.publish(model("first"))
    assert loaded(tmp_path / "out") == "first"


def test_a_stalled_run_loses_its_lock_and_cannot_publish(tmp_path, quick_locks):
    with Staging(FILES, str(tmp_path / "out")) as stalled:
        stalled._lock._released.set()  # its renewals stop
        started = time.monotonic()
        save_model(FILES, str(tmp_path / "out"), model("second"))
        assert time.monotonic() - started >= lock.EXPIRY_SECONDS
        with pytest.raises(JobError, match="took over"):
            stalled.publish(model("first"))
    assert loaded(tmp_path / "out") == "second"


def test_saved_state_serves_only_the_same_job(tmp_path):
    for value in (1, 2):
        FileCheckpoint(FILES, str(tmp_path), "job").save("step", {"x": [value]})
    assert FileCheckpoint(FILES, str(tmp_path), "job").load("step")["x"].tolist() == [2]
    assert FileCheckpoint(FILES, str(tmp_path), "other").load("step") is None
    assert FileCheckpoint(FILES, str(tmp_path), "job").load("step") is None
