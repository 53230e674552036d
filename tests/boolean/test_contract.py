"""What every Boolean method promises, on both engines."""

import numpy as np
import pytest

from sparkbmf.blocks.rows import Csr
from sparkbmf.boolean import BooleanOptions, factorize
from sparkbmf.boolean.changes import keep_numbers
from sparkbmf.boolean.search import sample
from sparkbmf.engine.checkpoint import Checkpoint
from sparkbmf.engine.local import LocalEngine
from tests.matrices import cells_table, fit, load, planted, write

METHODS = ["search", "asso", "mebf"]
X = planted(150, 30, 4, noise=0.08, unknown=0.02)


@pytest.mark.parametrize("blocks", [1, 2, 7])
@pytest.mark.parametrize("method", METHODS)
def test_factors_are_identical_for_any_engine_blocks_and_order(engine, tmp_path, method, blocks):
    expected = fit(
        LocalEngine(1), write(tmp_path / "sorted", cells_table(X)), rank=3, method=method
    )
    shuffled = cells_table(X, shuffle=blocks)
    engine.fixed_blocks = blocks
    path = write(tmp_path / "shuffled", shuffled[:500], shuffled[500:])
    assert fit(engine, path, rank=3, method=method) == expected
    assert len(expected[2]) == len(X)


def test_a_sampled_search_is_identical_too(engine, tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "_WHOLE_ROWS", 0)
    path = write(tmp_path / "cells", cells_table(planted(12_000, 25, 5, noise=0.1), shuffle=0))
    expected = fit(LocalEngine(1), path, rank=4, effort="low")
    engine.fixed_blocks, engine.result_limit = 3, 400_000  # so the sample comes in parts
    assert fit(engine, path, rank=4, effort="low") == expected


@pytest.mark.parametrize("method", METHODS)
def test_more_blocks_than_rows(engine, tmp_path, method):
    engine.fixed_blocks = 5
    path = write(tmp_path / "lists", {"row": ["b", "a"], "cols": [["x", "y"], []]})
    assert fit(engine, path, rank=2, method=method) == (0, [["x", "y"]], {"a": [], "b": [0]})


class Interrupted(Exception):
    pass


class Fragile(Checkpoint):
    """Saves at every chance, and fails right after."""

    def __init__(self):
        self.saved = {}

    def due(self):
        return True

    def load(self, name):
        return self.saved.get(name)

    def save(self, name, arrays):
        self.saved[name] = {key: np.array(value) for key, value in arrays.items()}
        raise Interrupted


@pytest.mark.parametrize("method", METHODS)
def test_a_run_that_is_always_interrupted_ends_as_an_unbroken_one(tmp_path, method):
    path, options = write(tmp_path / "cells", cells_table(X)), BooleanOptions(6, method)
    checkpoint, result, runs = Fragile(), None, 0
    while result is None and runs < 20:
        runs += 1
        try:
            result = factorize(load(LocalEngine(2), path), options, checkpoint)
        except Interrupted:
            continue
    unbroken = factorize(load(LocalEngine(2), path), options)
    assert runs > 2
    assert result.patterns.to_arrow() == unbroken.patterns.to_arrow()
    assert result.errors.tolist() == unbroken.errors.tolist()


def test_numbers_stay_with_their_patterns():
    before = Csr.from_sets([[0, 1], [2, 3], [4, 5], [6, 7]])
    after = Csr.from_sets([[6, 7], [8], [0, 1, 2]])
    assert keep_numbers(after, before, 9, 4).to_arrow().to_pylist() == [[0, 1, 2], [8], [], [6, 7]]
