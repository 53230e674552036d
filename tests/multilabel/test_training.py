"""Training in rounds: on both engines, with any blocks, and after a kill."""

import numpy as np
import pytest

from sparkbmf import FactorClassifier, Glocal
from sparkbmf.blocks.rows import Csr
from sparkbmf.engine.checkpoint import Checkpoint
from sparkbmf.engine.local import LocalEngine
from sparkbmf.multilabel import descent, factors, glocal_rows, training
from sparkbmf.multilabel.training import train
from tests.multilabel.examples import as_blocks, hide, planted

X, Y = planted(600)
X_NEW, Y_NEW = planted(seed=1)
HIDDEN = hide(Y, 0.2)
PATTERNS = Csr.from_sets([[topic, topic + 4, topic + 8] for topic in range(4)])


def fit(engine, options, **how):
    saved = train(as_blocks(engine, X, HIDDEN), options, patterns=PATTERNS, **how)
    return type(options).from_saved(saved)


@pytest.mark.parametrize("in_rounds", [False, True])
@pytest.mark.parametrize("kind", [FactorClassifier, Glocal])
def test_engines_and_blocks_give_the_same_model(engine, kind, in_rounds, monkeypatch):
    if in_rounds:  # as for large data
        monkeypatch.setattr(training, "_SMALL_ROWS", 0)
        monkeypatch.setattr(factors, "_ROWS_PER_BLOCK", 300)
    options = kind(max_rounds=2 if in_rounds else 200)
    expected = fit(LocalEngine(blocks=1), options)
    engine.fixed_blocks = 2
    found = fit(engine, options)
    np.testing.assert_allclose(found.predict_proba(X_NEW), expected.predict_proba(X_NEW), atol=1e-4)
    assert found.metrics_ == pytest.approx(expected.metrics_, abs=1e-4)


def test_averaging_over_blocks_is_as_accurate_as_one_block(monkeypatch):
    alone = fit(LocalEngine(), FactorClassifier()).score(X_NEW, Y_NEW)
    monkeypatch.setattr(factors, "_ROWS_PER_BLOCK", 150)
    monkeypatch.setattr(descent, "_MOST_ROWS", 100)
    assert fit(LocalEngine(), FactorClassifier()).score(X_NEW, Y_NEW) > alone - 0.01


def test_passes_are_as_accurate_as_held_grams(monkeypatch):
    held = fit(LocalEngine(), Glocal()).score(X_NEW, Y_NEW)
    monkeypatch.setattr(glocal_rows, "_MOST_GRAM_VALUES", 0)
    assert fit(LocalEngine(3), Glocal()).score(X_NEW, Y_NEW) == pytest.approx(held, abs=0.005)


class Killing(Checkpoint):
    """Saves after every round, and ends the run after so many saves."""

    def __init__(self, saves_left):
        self.saves_left, self.saved = saves_left, {}

    def due(self):
        return True

    def load(self, name):
        return self.saved.get(name)

    def save(self, name, arrays):
        self.saved[name] = {key: np.array(array) for key, array in arrays.items()}
        self.saves_left -= 1
        if self.saves_left == 0:
            raise KeyboardInterrupt


@pytest.mark.parametrize("kind", [FactorClassifier, Glocal])
def test_a_killed_run_goes_on_to_the_same_model(kind):
    counter = Killing(-1)
    unbroken = fit(LocalEngine(), kind(), checkpoint=counter)
    n_rounds = -1 - counter.saves_left
    for killed_after in (1, n_rounds // 2, n_rounds - 1):
        checkpoint = Killing(killed_after)
        with pytest.raises(KeyboardInterrupt):
            fit(LocalEngine(), kind(), checkpoint=checkpoint)
        resumed = fit(LocalEngine(), kind(), checkpoint=checkpoint)
        assert -checkpoint.saves_left == n_rounds - killed_after
        assert resumed.manifest_ == unbroken.manifest_
        np.testing.assert_array_equal(resumed.decision_function(X), unbroken.decision_function(X))
