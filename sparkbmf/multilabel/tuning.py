"""Stages of training: rounds that held-out rows judge, and that resume after a kill."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from sparkbmf.engine.checkpoint import Checkpoint
from sparkbmf.multilabel.examples import TrainingSet
from sparkbmf.multilabel.metrics import tally_block
from sparkbmf.multilabel.scoring import Scorer
from sparkbmf.progress import progress

State = TypeVar("State")  # arrays and numbers, in named tuples
Model = TypeVar("Model", bound=Scorer)

_LEAST_GAIN = 2e-3  # in merit; smaller gains are noise, or not worth their rounds


class Fitted(NamedTuple):
    tuned: Scorer  # has not seen the held-out rows, so they give its metrics and its threshold
    final: Scorer
    history: dict[str, Any]  # for the manifest


class Search(NamedTuple, Generic[State, Model]):
    latest: State
    best: Model
    merits: np.ndarray  # after each round

    @property
    def best_round(self) -> int:
        """The last of equals: on easy data the merit is perfect before the scores are settled."""
        return int(np.flatnonzero(self.merits == self.merits.max())[-1])

    def stalled(self, patience: int) -> bool:
        earlier = self.merits[:-patience]
        return len(earlier) > 0 and self.merits.max() < earlier.max() + _LEAST_GAIN


@dataclass
class Stages:
    data: TrainingSet
    checkpoint: Checkpoint
    max_rounds: int

    def while_improving(
        self,
        name: str,
        start: State,
        step: Callable[[State, np.ndarray], State],
        model_of: Callable[[State], Model],
        patience: int,
    ) -> Search[State, Model]:
        """Call `step(state, merits so far)` until `patience` rounds in a row gain nothing."""
        search = self._resume(name, Search(start, model_of(start), np.empty(0)))
        with progress(name.capitalize(), self.max_rounds) as advance:
            while len(search.merits) < self.max_rounds and not search.stalled(patience):
                state = step(search.latest, search.merits)
                task = model_of(state), self.data.held_out, 0.0
                merit = self.data.blocks.reduce(tally_block, task).merit()
                best = model_of(state) if merit >= search.merits.max(initial=0) else search.best
                search = Search(state, best, np.append(search.merits, merit))
                self._save(name, search)
                advance(f"held-out merit {merit:.4f}")
        return search

    def repeat(
        self, name: str, start: State, step: Callable[[State, int], State], n_rounds: int
    ) -> State:
        """Call `step(state, round)` a set number of times."""
        state, done = self._resume(name, (start, 0))
        with progress(name.capitalize(), n_rounds - done) as advance:
            for round_number in range(done, n_rounds):
                state = step(state, round_number)
                self._save(name, (state, round_number + 1))
                advance()
        return state

    def _save(self, name: str, state: Any) -> None:
        if self.checkpoint.due():
            self.checkpoint.save(name, {f"a{at}": leaf for at, leaf in enumerate(_leaves(state))})

    def _resume(self, name: str, start: State) -> State:
        saved = self.checkpoint.load(name)
        return _refill(start, (saved[f"a{at}"] for at in range(len(saved)))) if saved else start


def _leaves(state: Any) -> list[Any]:
    if isinstance(state, tuple):
        return [leaf for part in state for leaf in _leaves(part)]
    return [state]


def _refill(shape: Any, leaves: Iterator[np.ndarray]) -> Any:
    """A state nested like `shape`, made of `leaves`."""
    if isinstance(shape, tuple):
        parts = [_refill(part, leaves) for part in shape]
        return type(shape)(*parts) if hasattr(shape, "_fields") else tuple(parts)
    return next(leaves) if isinstance(shape, np.ndarray) else next(leaves).item()
